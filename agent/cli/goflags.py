"""Go's flag syntax, which no Python library speaks: one dash or two, and `-flag=false` for booleans."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from agent.core.errors import InputError


class Flag(NamedTuple):
    parse: Callable[[str], object]  # raises ValueError, saying what it wants
    help: str = ""  # empty: accepted, but not shown


def boolean(text: str) -> bool:
    if text in ("1", "t", "T", "true", "TRUE", "True"):
        return True
    if text in ("0", "f", "F", "false", "FALSE", "False"):
        return False
    raise ValueError("true or false")


def integer(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("a whole number")
    return int(text)


def duration(text: str) -> float:
    import durationpy

    try:
        return max(0.0, float(durationpy.from_str(text).total_seconds()))
    except (ValueError, OverflowError):
        raise ValueError("a duration such as 500ms, 60s or 1m30s") from None


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise ValueError(f"one of {', '.join(choices)}")

    return parse


def parse_flags(arguments: Iterable[str], flags: Mapping[str, Flag]) -> dict[str, object]:
    values = {}
    rest = iter(arguments)
    for argument in rest:
        if argument == "--" and not (argument := next(rest, "")):
            break
        name, has_value, text = argument.removeprefix("-").removeprefix("-").partition("=")
        if not argument.startswith("-"):
            raise InputError(
                f"unexpected argument {argument!r}", "give flags only, and booleans as -flag=false"
            )
        if name not in flags:
            raise InputError(f"unknown flag -{name}", "see -help")
        parse = flags[name].parse
        given = text if has_value else "true" if parse is boolean else next(rest, None)
        if given is None:
            raise InputError(f"flag -{name} has no value", f"write -{name}=VALUE")
        try:
            values[name] = parse(given)
        except ValueError as wanted:
            raise InputError(f"invalid value {given!r} for flag -{name}", f"give {wanted}") from None
    return values
