"""The answer for a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from agent.advice.explain.answer import NOT_CONSIDERED, Answer
from agent.core.fabric.hostlist import abridge, compress
from agent.core.fit.judge import Group
from agent.core.fit.verdict import Shortage, Verdict
from agent.core.fit.workloads import Workload
from agent.core.quantity import CPU, format_amount, parse_count
from agent.core.text import one_line

_MOST_GROUPS = 6  # of those that fit, and of the others
_WIDTH = 110


def render(answers: Sequence[Answer], *, everything: bool) -> str:
    lines = [line for each in answers for line in (*_answer(each, everything), "")]
    lines += textwrap.wrap(f"Not considered: {'; '.join(NOT_CONSIDERED)}.", _WIDTH)
    return "\n".join(map(one_line, lines))


def _answer(answer: Answer, everything: bool) -> Iterator[str]:
    fitting, total = answer.count(True), sum(len(group.nodes) for group in answer.groups)
    verb = f"fits on {fitting} of" if fitting else "fits on none of"
    yield f"{answer.workload.name} {verb} {_nodes(total)}"
    yield f"  requests: {_requests(answer.workload) or 'nothing'}"
    yield from (f"  note: {note}" for note in answer.notes)
    for _, alike in groupby(answer.groups, lambda group: bool(group.verdict.fits)):
        groups = list(alike)
        shown = groups if everything else groups[:_MOST_GROUPS]
        for group in shown:
            yield ""
            yield _heading(group, everything)
            yield from (f"  {line}" for line in _details(group.verdict))
        if rest := groups[len(shown) :]:
            outcome = "that fit" if rest[0].verdict.fits else "that come no closer"
            yield ""
            yield f"... and {_nodes(sum(len(group.nodes) for group in rest))} {outcome}; --all shows them"


def _heading(group: Group, everything: bool) -> str:
    word = {True: "FITS", False: "NO", None: "UNKNOWN"}[group.verdict.fits]
    names = (compress if everything else abridge)(group.nodes)
    count = f"{_nodes(len(group.nodes))}: " if len(group.nodes) > 1 else ""
    return f"{word} {count}{names}"


def _details(verdict: Verdict) -> Iterator[str]:
    policy = f" ({verdict.policy}, {verdict.scope} scope)" if verdict.policy else ""
    if verdict.fits is False:
        yield f"{verdict.reason}{f' for container {verdict.container}' if verdict.container else ''}{policy}"
    elif len({zones for _, zones in verdict.placements}) == 1:
        yield f"gets {'+'.join(verdict.placements[0][1])}{policy}"
    elif verdict.placements:
        yield ", ".join(f"{name} gets {'+'.join(zones)}" for name, zones in verdict.placements) + policy
    elif verdict.policy:
        yield f"no zone is chosen: nothing in the pod is aligned here{policy}"
    for zones, shortages in groupby(verdict.shortages, lambda shortage: shortage.zones):
        yield f"{'+'.join(zones) or 'whole node'}: {'; '.join(map(_shortage, shortages))}"
    yield from verdict.remarks
    if verdict.largest:
        yield f"largest that fits: {_amounts(verdict.largest)}"
    yield from (f"{name} is not aligned, and its use is unknown: {why}" for name, why in verdict.not_aligned)


def _shortage(shortage: Shortage) -> str:
    _, name, wanted, free = shortage
    short, has, wants = (format_amount(name, amount) for amount in (wanted - free, free, wanted))
    return f"{name} short by {short} (wants {wants}, has {has})"


def _requests(workload: Workload) -> str:
    cpu = [f"{CPU} {workload.milli[CPU] / 1000:g}"] if CPU in workload.milli else []
    others = _amounts(each for each in workload.requests.items() if each[0] != CPU)
    return ", ".join(filter(None, (*cpu, others)))


def _amounts(amounts: Iterable[tuple[str, int]]) -> str:
    return ", ".join(f"{name} {_typeable(name, amount)}" for name, amount in sorted(amounts))


def _typeable(name: str, amount: int) -> str:
    """Never rounded up, so that a figure copied into a manifest does fit."""
    text = format_amount(name, amount)
    return f"{amount >> 20}Mi" if parse_count(text) != amount and amount >> 20 else text


def _nodes(count: int) -> str:
    return f"{count} node{'s' * (count != 1)}"
