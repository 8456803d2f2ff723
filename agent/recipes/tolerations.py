"""Turns a taint, as `kubectl taint` takes it, into the toleration that matches it."""

import re

from agent.core.errors import InputError
from agent.core.types import Json

_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_PREFIX = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/"
_TAINT = re.compile(rf"((?:{_PREFIX})?{_NAME})(?:=((?:{_NAME})?))?:({'|'.join(_EFFECTS)})")


def parse_toleration(taint: str) -> Json:
    """Without `=`, any value is tolerated."""
    if not (found := _TAINT.fullmatch(taint)):
        raise InputError(
            f"{taint[:400]!r} is not a taint",
            f"write KEY=VALUE:EFFECT or KEY:EFFECT, with one of the effects {', '.join(_EFFECTS)}",
        )
    key, value, effect = found.groups()
    matching = {"operator": "Exists"} if value is None else {"operator": "Equal", "value": value}
    return {"key": key, **matching, "effect": effect}
