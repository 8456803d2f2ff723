"""Kubernetes quantities (`500m`, `1Gi`, `1e9`) and the names of the resources they measure."""

import math
import re
from fractions import Fraction
from functools import lru_cache

CPU = "cpu"
MEMORY = "memory"
HUGEPAGES = "hugepages-"

_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30}))(?:([KMGTPE]i)|[eE]([+-]?\d{1,2})|([numkMGTPE]))?", re.ASCII
)


@lru_cache(maxsize=1024)
def parse_quantity(text: str | int | float) -> Fraction:
    match = _QUANTITY.fullmatch(str(text).strip())
    if not match:
        raise ValueError(f"{str(text)[:80]!r} is not a quantity such as 2, 500m or 1Gi")
    number, binary, exponent, decimal = match.groups()
    scale = _BINARY[binary] if binary else Fraction(10) ** int(exponent or _DECIMAL.get(decimal, 0))
    return Fraction(number) * scale


def parse_count(text: str | int | float) -> int:
    """A quantity as a whole number, rounded up as Kubernetes does."""
    plain = isinstance(text, str) and len(text) < 20 and text.isdecimal()
    return int(text) if plain else math.ceil(parse_quantity(text))


def format_bytes(size: int) -> str:
    """The shortest exact form: 2097152 is `2Mi`."""
    for suffix, unit in reversed(_BINARY.items()):
        if size and size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


def format_amount(resource: str, amount: int) -> str:
    """An amount for people to read: memory is rounded, counts are not."""
    if is_memory(resource):
        for suffix, unit in reversed(_BINARY.items()):
            if amount >= unit * (1 if suffix != "Ti" else 10):
                return f"{amount / unit:.2f}".rstrip("0").rstrip(".") + suffix
    return str(amount)


def hugepages_name(page_bytes: int) -> str:
    return HUGEPAGES + format_bytes(page_bytes)


def is_memory(resource: str) -> bool:
    return resource == MEMORY or resource.startswith(HUGEPAGES)


def is_device(resource: str) -> bool:
    return "/" in resource
