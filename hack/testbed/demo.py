"""The demo: the real agent and a real API server, around a simulated node whose pods come and go.

Every figure that it prints is read back from the API server or from the agent's log.
"""

import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from testbed.agent_process import SCRIPTS, AgentProcess
from testbed.apiserver import ApiServer, rule
from testbed.client import Json
from testbed.crds import install_crd
from testbed.hardware import GIB, GPU_RESOURCE
from testbed.nrt import amounts, attributes
from testbed.programs import KUBERNETES_VERSION, program
from testbed.simulated_node import SimulatedNode

NODE = "gpu-node-1"
IDLE_SECONDS = 3
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_AGENT_RULES = [
    rule("", "nodes pods", "get list watch"),
    rule("apiextensions.k8s.io", "customresourcedefinitions", "get"),
    rule("topology.node.k8s.io", "noderesourcetopologies", "get list watch create update patch delete"),
]
_COLUMNS = {GPU_RESOURCE: ("GPUs", 1), "cpu": ("CPUs", 1), "memory": ("memory, GiB", GIB)}

console = Console(highlight=False, markup=False)


class Show:
    """Changes the node one step at a time, and prints what the agent makes of each."""

    def __init__(self, node: SimulatedNode, agent: AgentProcess, pause: float) -> None:
        self._node = node
        self._agent = agent
        self._pause = pause
        self._nrt: Json | None = None
        self._lines_shown = 0

    def step(self, title: str, change: Callable[[], object], free_gpus: list[int]) -> None:
        console.print(f"\n{title}", style="bold", soft_wrap=True)
        change()

        def published() -> Json | None:
            nrt = self._node.nrt()
            return nrt if amounts(nrt, GPU_RESOURCE) == free_gpus else None

        self._agent.wait_for(published, f"an NRT with {free_gpus} free GPUs", timeout=120)
        self._agent.wait_for(lambda: len(self._agent.lines()) > self._lines_shown, "a line in its log")
        time.sleep(0.2)  # for the log to catch up; a later line is shown with the next step
        self.print_log()
        before, self._nrt = self._nrt, self._node.nrt()
        if not before:
            facts = attributes(self._nrt)
            policy, scope = facts["topologyManagerPolicy"], facts["topologyManagerScope"]
            console.print(f"  NodeResourceTopology {NODE}: policy {policy}, scope {scope}")
        console.print(_table(self._nrt or {}, before))
        time.sleep(self._pause)

    def idle(self, user: str) -> None:
        time.sleep(1)  # the last step may still bring a write for the pod fingerprint
        self.print_log()
        console.print(f"\nNothing changes for {IDLE_SECONDS} s", style="bold")
        before = len(self._node.api.requests_by(user))
        time.sleep(IDLE_SECONDS)
        self.print_log()
        made = len(self._node.api.requests_by(user)) - before
        console.print(f"  The API server's audit log shows {made} requests from the agent.")

    def print_log(self) -> None:
        for line in self._agent.lines()[self._lines_shown :]:
            console.print(Text.assemble(("  agent | ", "dim"), (line, "cyan")), soft_wrap=True)
            self._lines_shown += 1


def _table(nrt: Json, before: Json | None) -> Table:
    """Free out of allocatable, for each zone. What differs from `before` stands out."""

    def cells(source: Json | None, resource: str, unit: int) -> list[str]:
        pairs = zip(amounts(source, resource), amounts(source, resource, "allocatable"), strict=True)
        return [f"{free // unit} of {total // unit}" for free, total in pairs]

    table = Table("zone", box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 2), header_style="dim")
    columns = []
    for resource, (heading, unit) in _COLUMNS.items():
        table.add_column(f"free {heading}", justify="right", min_width=10)
        pairs = zip(cells(nrt, resource, unit), cells(before or nrt, resource, unit), strict=True)
        columns.append([Text(now, "" if now == then else "bold yellow") for now, then in pairs])
    for zone, *row in zip(nrt["zones"], *columns, strict=True):
        table.add_row(zone["name"], *row)
    return table


def _fail_gpu(node: SimulatedNode, gpu: str) -> None:
    offer = node.kubelet.allocatable
    healthy = [entry for entry in offer["devices"] if gpu not in entry["device_ids"]]
    node.kubelet.allocatable = offer | {"devices": healthy}
    node.report_status()


def _play(show: Show, node: SimulatedNode) -> None:
    show.step("The agent starts on a simulated node: 2 sockets, 224 CPUs, 8 GPUs", lambda: None, [4, 4])
    show.step(
        "Pod finetune takes 2 GPUs on the first socket (until the kubelet says where, it may count in both)",
        lambda: node.add_pod("finetune", numa=0, gpus=2, cpus=32, memory=256 * GIB),
        [2, 4],
    )
    show.step(
        "Pod pretrain takes all 4 GPUs on the second socket",
        lambda: node.add_pod("pretrain", numa=1, gpus=4, cpus=96, memory=768 * GIB),
        [2, 0],
    )
    show.step("An idle GPU on the first socket turns unhealthy", lambda: _fail_gpu(node, "GPU-3"), [1, 0])
    show.step("Pod pretrain is deleted", lambda: node.delete_pod("pretrain"), [1, 4])


def _show_affinity(api: ApiServer) -> None:
    arguments = ["show", "--node", NODE]
    console.print(f"\nWhich NIC is next to which GPU: topology-agent {' '.join(arguments)}", style="bold")
    command: list[str | Path] = [SCRIPTS / "topology-agent", *arguments, "--kubeconfig", api.kubeconfig]
    if status := subprocess.run(command, check=False).returncode:
        raise RuntimeError(f"topology-agent show exited with {status}")


def _stay_up(show: Show, api: ApiServer, agent: AgentProcess) -> None:
    hints = [
        f"export KUBECONFIG={shlex.quote(str(api.kubeconfig))}",
        f"{shlex.quote(str(program('kubectl')))} get noderesourcetopology {NODE} -o yaml",
        f"curl http://127.0.0.1:{agent.port}/metrics",
    ]
    with suppress(KeyboardInterrupt):
        console.print("\nStill running until Ctrl-C. In another terminal:", style="bold")
        console.print("\n".join(f"  {hint}" for hint in hints), soft_wrap=True)
        while agent.is_running:
            show.print_log()
            time.sleep(0.2)
        raise RuntimeError(f"the agent exited with {agent.process.returncode}:\n{agent.log}")


def _run(stack: ExitStack, keep: bool, pause: float) -> None:
    for name in ("etcd", "kube-apiserver", *(["kubectl"] if keep else [])):
        program(name)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="topology-agent-demo-")))
    console.print(f"Starting etcd and kube-apiserver {KUBERNETES_VERSION} on loopback", style="bold")
    api = stack.enter_context(ApiServer(folder / "api"))
    install_crd(api.client)
    account = api.service_account("topology-agent", _AGENT_RULES)
    node = stack.enter_context(SimulatedNode(api, NODE, folder / "node"))
    node.report_status()
    agent = stack.enter_context(AgentProcess(NODE, node.agent_flags() | {"kubeconfig": account.kubeconfig}))
    show = Show(node, agent, pause)
    _play(show, node)
    show.idle(account.user)
    _show_affinity(api)
    if keep:
        _stay_up(show, api, agent)


def _ignore_signals() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _interrupt(*_: object) -> None:
    _ignore_signals()  # a second Ctrl-C must not cut the clean-up short
    raise KeyboardInterrupt


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--keep", is_flag=True, help="Stay up afterwards, for kubectl, until Ctrl-C.")
@click.option("--pause", type=click.FloatRange(0, 3600), default=1.5, help="Seconds to rest after each step.")
def main(keep: bool, pause: float) -> None:
    """Run the agent on a simulated 2-socket, 8-GPU node, and show its NodeResourceTopology changing."""
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    status = 0
    with ExitStack() as stack:
        try:
            _run(stack, keep, pause)
        except KeyboardInterrupt:
            status = 130
        except (RuntimeError, OSError) as error:
            raise click.ClickException(str(error)) from error
        finally:
            _ignore_signals()
    console.print("\nStopped the servers and removed their files.")
    if not keep and not status:
        console.print("hack/demo --keep leaves them up for kubectl.")
    sys.exit(status)


if __name__ == "__main__":
    main(prog_name="hack/demo")
