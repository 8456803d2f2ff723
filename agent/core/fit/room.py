"""What a whole node has left after every pod's request, pinned or not. An NRT does not show that."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

from agent.core.fit.judge import Group, fold, out_of
from agent.core.fit.workloads import Workload, milli_requests
from agent.core.quantity import parse_quantity
from agent.core.types import Json

MOST_NODES = 50  # to read pods for: two requests each, and where more fit, room is not the question

Room = Mapping[str, int]  # thousandths, by resource


def room_on(node: Json, unfinished_pods: Iterable[Json]) -> Room:
    requested = sum((Counter(milli_requests(pod["spec"])) for pod in unfinished_pods), Counter[str]())
    allocatable = (node.get("status") or {}).get("allocatable") or {}
    return {
        name: max(0, math.floor(parse_quantity(amount) * 1000) - requested[name])
        for name, amount in allocatable.items()
    }


def candidates(workload: Workload, groups: Iterable[Group]) -> set[str]:
    """The nodes where it fits so far. Its own node counts its request already."""
    return {name for group in groups if group.verdict.fits for name in group.nodes} - {workload.bound_to}


def within_room(workload: Workload, groups: list[Group], rooms: Mapping[str, Room]) -> list[Group]:
    verdicts = {name: verdict for verdict, names in groups for name in names}
    for name in candidates(workload, groups) & rooms.keys():
        free = {each: rooms[name][each] for each in workload.milli if each in rooms[name]}
        verdicts[name] = out_of(verdicts[name], workload, free)
    return fold(verdicts, workload.bound_to)
