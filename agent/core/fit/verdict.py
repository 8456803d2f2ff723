"""The answer for one pod on one node."""

from dataclasses import dataclass
from typing import NamedTuple

Wants = tuple[tuple[str, int], ...]


class Shortage(NamedTuple):
    zones: tuple[str, ...]  # empty: the whole node
    resource: str
    wanted: int
    free: int


@dataclass(frozen=True, slots=True)
class Verdict:
    fits: bool | None  # None: it cannot be told
    policy: str | None = None
    scope: str | None = None
    placements: tuple[tuple[str, tuple[str, ...]], ...] = ()  # each aligned container's zones
    reason: str | None = None  # as the kubelet would put it in the pod's status
    container: str | None = None  # the one that is refused; None: the pod as a whole
    shortages: tuple[Shortage, ...] = ()
    largest: Wants = ()  # the refused request, cut down until it fits
    remarks: tuple[str, ...] = ()
    not_aligned: tuple[tuple[str, str], ...] = ()  # resources that the pod wants pinned, and why they are not
