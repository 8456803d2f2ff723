"""Reads the files that a user names: a vendor's NCCL topology, and a snapshot."""

from pathlib import Path

from agent.core.affinity.nccl import Placement, parse_nccl
from agent.core.errors import InputError

MAX_NCCL_BYTES = 1 << 20  # vendors' files are a few KiB


def read_limited(path: str, limit: int, fix: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", fix) from error
    if len(content) > limit:
        raise InputError(f"{path} is larger than {limit >> 20} MiB", fix)
    return content


def read_nccl(path: str | None) -> dict[str, Placement]:
    if not path:
        return {}
    fix = "give --nccl-topology the XML file that NCCL_TOPO_FILE names"
    try:
        return parse_nccl(read_limited(path, MAX_NCCL_BYTES, fix))
    except ValueError as error:
        raise InputError(f"{path} is not an NCCL topology: {error}", fix) from error
