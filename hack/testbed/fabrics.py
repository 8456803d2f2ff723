"""Made-up fabrics in each source's format, and the fabric controller as a process."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from testbed.agent_process import SCRIPTS, AgentProcess
from testbed.client import Json

FABRIC = (SCRIPTS / "topology-agent", "fabric")
NODES = "/api/v1/nodes"


def nfd_path(namespace: str, plural: str) -> str:
    return f"/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/{namespace}/{plural}"


def start_controller(kubeconfig: Path, *args: str | Path) -> AgentProcess:
    return AgentProcess(None, {"kubeconfig": kubeconfig}, args, command=(*FABRIC, "run"))


def eks_labels(leaf: str, spine: str = "s1", core: str = "c1") -> dict[str, str]:
    return {f"topology.k8s.aws/network-node-layer-{n}": id_ for n, id_ in enumerate((core, spine, leaf), 1)}


def node_object(name: str, labels: dict[str, str]) -> Json:
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}}


def ibnetdiscover(adapters: Iterable[tuple[str, str]], trunks: Iterable[tuple[str, str]]) -> str:
    """`adapters` pairs a description with its switch, and `trunks` two switches. Switch `a` is `S-a`."""
    ports = defaultdict(list)
    records = []
    for number, (description, switch) in enumerate(adapters):
        guid = f"{number:016x}"
        ports[switch].append(f'"H-{guid}"[1]({guid}) \t\t# "{description}" lid {number} 4xNDR')
        records.append(
            f'vendid=0x2c9\ndevid=0x1021\ncaguid=0x{guid}\nCa\t1 "H-{guid}"\t\t# "{description}"\n'
            f'[1]({guid}) \t"S-{switch}"[{len(ports[switch])}]\t\t# lid {number} lmc 0 "switch" lid 1 4xNDR\n'
        )
    for one, other in trunks:
        ports[one].append(f'"S-{other}"[1]\t\t# "switch" lid 1 4xNDR')
        ports[other].append(f'"S-{one}"[1]\t\t# "switch" lid 1 4xNDR')
    switches = [
        f'vendid=0x2c9\nSwitch\t65 "S-{switch}"\t\t# "switch" enhanced port 0 lid 1 lmc 0\n'
        + "".join(f"[{port}]\t{peer}\n" for port, peer in enumerate(peers, 1))
        for switch, peers in ports.items()
    ]
    return "\n".join(["#\n# Topology file: made up\n#\n", *switches, *records])
