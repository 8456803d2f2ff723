"""Slurm's `topology.conf`, for its tree plugin and its block plugin."""

from collections import Counter
from collections.abc import Iterator

from agent.core.errors import InputError
from agent.core.fabric.graph import Fabric, domains, switch_tree
from agent.core.fabric.hostlist import abridge, compress
from agent.core.fabric.names import label_value


def tree_conf(fabric: Fabric) -> Iterator[str]:
    fabric = _nameable(fabric)
    root = switch_tree(fabric)
    if not root.switches:
        raise InputError("no node has a switch", "add a source of switches, or use -o slurm-block")
    seen: Counter[str] = Counter()

    def unique(name: str) -> str:
        """Slurm has one name space for all tiers."""
        seen[name] += 1
        return name if seen[name] == 1 else unique(f"{name}_{seen[name]}")

    names = {id(switch): unique(label_value(switch.name)) for switch in root.descendants()}
    for switch in root.descendants():
        name, children = names[id(switch)], [names[id(child)] for child in switch.switches.values()]
        if children:
            # A Slurm switch has switches or nodes, never both.
            own = [unique(f"{name}-nodes")] if switch.hosts else []
            yield f"SwitchName={name} Switches={compress(children + own)}"
            name = "".join(own)
        if switch.hosts:
            yield f"SwitchName={name} Nodes={compress(switch.hosts)}"
    if root.hosts:
        yield f"# On no known switch: {abridge(root.hosts)}"


def block_conf(fabric: Fabric) -> Iterator[str]:
    if not (blocks := domains(_nameable(fabric))):
        raise InputError("no node has an accelerator domain", "add a source of domains, or use -o slurm-tree")
    for number, (domain, hosts) in enumerate(blocks.items(), 1):
        yield f"# block{number:03}={label_value(domain)}"
        yield f"BlockName=block{number:03} Nodes={compress(hosts)}"
    smallest = min(map(len, blocks.values()))
    yield "BlockSizes=" + ",".join(str(smallest << power) for power in range(len(blocks).bit_length()))


def _nameable(fabric: Fabric) -> Fabric:
    """A host's name cannot be mapped, as Slurm must know it; one that would break the file is refused."""
    for host in fabric.hosts:
        if not (host.isascii() and host.replace("-", "").replace(".", "").replace("_", "").isalnum()):
            raise InputError(f"Slurm cannot have a node named {host[:80]!r}", "rename it, or leave it out")
    return fabric
