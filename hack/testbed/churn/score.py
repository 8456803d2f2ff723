"""Comparing what is published with what is true, and the table that comes of it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Literal

from testbed.churn.plan import SINGLE, Setup
from testbed.client import Json
from testbed.lab.spec import POLICIES
from testbed.lab.truth import MEMORY_CHECKPOINT, Free

Verdict = Literal["exact", "too full", "too free"]
Tally = Counter[str]


def memory_groups(checkpoints: Json, live_uids: Collection[str]) -> set[tuple[int, ...]]:
    entries = checkpoints.get(MEMORY_CHECKPOINT, {}).get("entries", {})
    blocks = (block for uid in live_uids for held in entries.get(uid, {}).values() for block in held)
    return {tuple(block["numaAffinity"]) for block in blocks if len(block["numaAffinity"]) > 1}


def differences(published: Free, truth: Free, groups: Iterable[tuple[int, ...]] = ()) -> dict[str, int]:
    """Published less true, where they differ. Memory that spans zones is compared as the sum over them."""
    group_of = {node: group for group in groups for node in group}
    gaps: Counter[str] = Counter()
    for node, resources in truth.items():
        for name, amount in resources.items():
            spans = name == "memory" or name.startswith("hugepages-")
            where = group_of.get(node, node) if spans else node
            gaps[f"{name} on {where}"] += published.get(node, {}).get(name, 0) - amount
    return {where: gap for where, gap in gaps.items() if gap}


def verdict(gaps: Mapping[str, int]) -> Verdict:
    return "exact" if not gaps else "too free" if max(gaps.values()) > 0 else "too full"


def devices_aside(gaps: Mapping[str, int]) -> dict[str, int]:
    return {where: gap for where, gap in gaps.items() if "/" not in where}


def table(results: Mapping[Setup, Tally]) -> str:
    groups: dict[str, Callable[[Setup], bool]] = {
        **{policy: partial(_has_init_under, policy) for policy in POLICIES},
        f"{SINGLE}, no init containers": lambda setup: setup.policy == SINGLE and not setup.init,
        "other policies": lambda setup: setup.policy != SINGLE and setup.init,
        "other policies, no init containers": lambda setup: setup.policy != SINGLE and not setup.init,
    }
    rows = {str(setup): tally for setup, tally in results.items()}
    for name, chosen in groups.items():
        rows[f"ALL {name}"] = sum((tally for setup, tally in results.items() if chosen(setup)), Tally())
    lines = [f"{'':<78} states   exact  devices aside  too free   List only: exact  too free"]
    lines += [_row(name, tally) for name, tally in rows.items() if tally["states"]]
    total = sum(results.values(), Tally())
    return "\n".join(
        [
            *lines,
            f"Probe pods: {total['probes']}; refused by the NRT but admitted: {total['false refusal']}; "
            f"fitting by the NRT but refused for alignment: {total['false fit']}",
            f"Kubelet restarts: {total['kubelet restarts']}; writes across them: {total['restart writes']}; "
            f"too free: {total['restart writes too free']}",
            f"Agent restarts: {total['restart_agent']}; drains that the kubelet demanded: {total['drains']}",
        ]
    )


def _has_init_under(policy: str, setup: Setup) -> bool:
    return setup.policy == policy and setup.init


def _row(name: str, tally: Tally) -> str:
    def share(key: str) -> str:
        return f"{100 * tally[key] / tally['states']:.1f}%"

    ours = (
        f"{tally['states']:>6} {share('exact'):>7} {share('exact, devices aside'):>14} {tally['too free']:>9}"
    )
    return f"{name:<78} {ours} {share('List exact'):>18} {share('List too free'):>9}"


def is_safe(tally: Tally) -> bool:
    return not (tally["too free"] or tally["false fit"] or tally["restart writes too free"])
