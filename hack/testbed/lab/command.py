"""`hack/lab`: starts a lab, says how to reach it, and keeps it up until interrupted."""

import shlex
import signal
import sys
import time
from contextlib import ExitStack, suppress

import click
import yaml

from agent.core.errors import Problem
from testbed.hardware import HostSpec
from testbed.lab.agent import LabAgent
from testbed.lab.lab import Lab
from testbed.lab.namespaces import NODE_NAME
from testbed.lab.pods import Container, pod
from testbed.lab.spec import POLICIES, SCOPES, KubeletSpec, LabSpec
from testbed.programs import program


@click.command(context_settings={"show_default": True})
@click.option(
    "--zones", type=click.IntRange(1, 8), default=2, help="NUMA nodes, each with 4 GPUs and 4 NICs."
)
@click.option("--policy", type=click.Choice(POLICIES), default=POLICIES[0], help="Topology manager policy.")
@click.option("--scope", type=click.Choice(SCOPES), default=SCOPES[0], help="Topology manager scope.")
@click.option("--cpu-manager/--no-cpu-manager", default=True)
@click.option("--memory-manager/--no-memory-manager", default=True)
@click.option("--agent/--no-agent", default=True, help="Run the agent inside and show its log.")
def main(zones: int, policy: str, scope: str, cpu_manager: bool, memory_manager: bool, agent: bool) -> None:
    """Run a real kubelet on made-up hardware until Ctrl-C. Needs root."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    spec = LabSpec(
        HostSpec(node_ids=tuple(range(zones))), KubeletSpec(policy, scope, cpu_manager, memory_manager)
    )
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            lab = stack.enter_context(Lab(spec))
            click.echo(_directions(lab))
            _stay_up(lab, stack.enter_context(LabAgent(lab)) if agent else None)
    except (Problem, RuntimeError, TimeoutError) as error:
        click.echo(f"hack/lab: {error}", err=True)
        sys.exit(2 if isinstance(error, Problem) else 1)


def _directions(lab: Lab) -> str:
    enter = lab.workdir / "enter"
    enter.write_text(f'#!/bin/sh\nexec {shlex.join(lab.namespaces.prefix)} "$@"\n')
    enter.chmod(0o700)
    example = pod("gpu-pod", Container(cpu=4, memory="8Gi", gpus=2))
    example["spec"]["nodeName"] = NODE_NAME  # no scheduler runs
    (lab.workdir / "gpu-pod.yaml").write_text(yaml.safe_dump(example))
    return f"""Node {NODE_NAME} is Ready. In another root shell:

  export KUBECONFIG={lab.kubeconfig} PATH={shlex.quote(str(program("kubectl").parent))}:$PATH
  kubectl apply -f {lab.workdir}/gpu-pod.yaml
  kubectl get noderesourcetopologies -o yaml

pod-resources socket  {lab.podresources_socket}
made-up sysfs         {lab.sysfs}
kubelet log           {lab.workdir}/kubelet.log
run a command inside  {enter} COMMAND

Ctrl-C ends the lab and removes all of it."""


def _stay_up(lab: Lab, agent: LabAgent | None) -> None:
    shown = 0
    while lab.namespaces.alive:
        if agent:
            log = agent.log
            click.echo(log[shown:], nl=False)
            shown = len(log)
        time.sleep(0.2)
    raise RuntimeError("the lab's first process was killed")


if __name__ == "__main__":
    main(prog_name="hack/lab")
