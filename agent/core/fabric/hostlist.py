"""Slurm's notation for many hosts: `gpu[01-04,07]`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby, product

from agent.core.errors import InputError

MAX_HOSTS = 100_000
_MAX_NAME = 253

_ITEM = re.compile(r"(?:[^\[\],\s]|\[[^\[\]]*\])+")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?")
_NUMBERED = re.compile(r"(.*?)([0-9]{1,18})")


def expand(text: str, room: int = MAX_HOSTS) -> list[str]:
    """The names in `text`. They are counted first, so that more than `room` are refused at once."""
    if _ITEM.sub("", text).replace(",", "").strip():
        raise _malformed(text)
    hosts: list[str] = []
    for item in _ITEM.findall(text):
        parts = _BRACKETS.split(item)
        ranges = [[_range(part, text) for part in group.split(",")] for group in parts[1::2]]
        if sum(map(len, parts[::2])) + len(ranges) > _MAX_NAME:
            raise InputError(f"the host name {item[:40]!r}... has over {_MAX_NAME} characters", "shorten it")
        if len(hosts) + math.prod(sum(len(span) for span, _ in group) for group in ranges) > room:
            raise InputError(
                f"with {item[:80]!r} there are more than the limit of {MAX_HOSTS:,} hosts", "narrow the range"
            )
        choices = [[part] for part in parts]
        choices[1::2] = [[f"{n:0{width}}" for span, width in group for n in span] for group in ranges]
        hosts += map("".join, product(*choices))
    return hosts


def _range(part: str, text: str) -> tuple[range, int]:
    match = _RANGE.fullmatch(part)
    if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise _malformed(text)
    return span, len(match[1])


def _malformed(text: str) -> InputError:
    return InputError(f"{text[:80]!r} is not a host range", "write it as gpu[01-04,07], low to high")


def compress(hosts: Iterable[str]) -> str:
    items = []
    numbered = defaultdict(list)
    for host in set(hosts):
        if match := _NUMBERED.fullmatch(host):
            numbered[match[1], len(match[2])].append(int(match[2]))
        else:
            items.append((host, 0, host))
    for (prefix, width), numbers in numbered.items():
        spans = []
        for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
            run = [f"{number:0{width}}" for _, number in pairs]
            spans.append(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}")
        listed = ",".join(spans)
        items.append((prefix, width, f"{prefix}[{listed}]" if len(numbers) > 1 else prefix + listed))
    return ",".join(text for *_, text in sorted(items))


def abridge(hosts: Iterable[str]) -> str:
    """For a message, which must stay one readable line."""
    text = compress(hosts)
    return text if len(text) <= 300 else text[:300] + "..."
