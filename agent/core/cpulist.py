"""The kernel's two spellings of a set of CPU or node ids: `0-3,8` and `00000000,0000010f`."""

import re
from collections.abc import Iterable
from itertools import groupby

MAX_ID = 65535  # eight times the most CPUs that Linux can be built for
_RANGE = re.compile(r"([0-9]+)(?:-([0-9]+))?")


def parse_cpulist(text: str) -> frozenset[int]:
    """Reads `0-3,8`. Raises ValueError; the caller knows which file to blame."""
    if not text.strip():
        return frozenset()
    ids: set[int] = set()
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match:
            raise ValueError(f"{part[:40]!r} is not an id or a range of ids")
        first, last = int(match[1]), int(match[2] or match[1])
        if not first <= last <= MAX_ID:
            raise ValueError(f"{part[:40]!r} is not a rising range within 0-{MAX_ID}")
        ids.update(range(first, last + 1))
    return frozenset(ids)


def parse_cpumap(text: str) -> frozenset[int]:
    """Reads a hexadecimal mask, whose commas separate 32-bit words. Raises ValueError."""
    mask = int("".join(word.zfill(8) for word in text.strip().split(",")), 16)
    return frozenset(id_ for id_, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")


def format_cpulist(ids: Iterable[int]) -> str:
    """The shortest list that the kernel would print for these ids."""
    parts = []
    # Within a run of consecutive ids, id minus position is constant.
    for _, pairs in groupby(enumerate(sorted(set(ids))), key=lambda pair: pair[1] - pair[0]):
        run = [id_ for _, id_ in pairs]
        parts.append(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]))
    return ",".join(parts)
