"""What replays from the fullest and the emptiest state leave open about the states between them.

More room never takes a choice away. So what both ends choose, every state between them chooses too. Where
they differ, the kubelet may have done a third thing, even if List agrees with one of them.
"""

from collections.abc import Sequence

from agent.core.admission.model import Admission
from agent.core.pods import Container
from agent.core.policy import Policy
from agent.core.quantity import CPU, is_device, is_memory


def undecided(containers: Sequence[Container], ends: Sequence[Admission], policy: Policy) -> set[str]:
    """The resources that may have gone elsewhere than in any of the runs."""
    wanted = {name for container in containers for name in container.wants}
    fullest, emptiest = ends[0], ends[-1]
    unordered = len(ends) > 1 and any(run.refusal for run in ends)
    by_chance = chance_steers(policy) and any(map(_steers_an_init, ends))
    if unordered or by_chance or _hints(fullest) != _hints(emptiest):
        # Without hints, the CPU manager does not look at the other resources.
        return wanted - {CPU} if policy.topology == "none" else wanted
    return {name for name in wanted if _share(fullest, name) != _share(emptiest, name)}


def chance_steers(policy: Policy) -> bool:
    """Whether devices that one container gets at random bear on the next one's nodes."""
    return policy.topology != "none" and policy.scope != "pod"


def _steers_an_init(run: Admission) -> bool:
    """Whether devices are picked at random before an init container gets its hint."""
    containers = [placement.container for placement in run.placements]
    last = max((position for position, each in enumerate(containers) if each.role == "init"), default=0)
    return any(name in run.arbitrary for each in containers[:last] for name in each.wants)


def _hints(run: Admission) -> list[object]:
    """A compromise can name a node that lacks room, so it holds only among the very same options."""
    return [(placement.nodes, placement.compromise) for placement in run.placements]


def _share(run: Admission, resource: str) -> object:
    """Where a resource came from. CPUs have ids, which the replay checks by itself."""
    if is_memory(resource):
        return [placement.memory for placement in run.placements]
    if is_device(resource):
        return run.arbitrary.get(resource) or [
            {node: n for (name, node), n in placement.devices.items() if name == resource}
            for placement in run.placements
        ]
    return None
