"""Finds the agent in whose container a command runs, to borrow its flags and to ask it questions."""

import http.client
import os
from contextlib import closing, suppress
from pathlib import Path

_PROC = Path("/proc")


def agent_arguments() -> list[str] | None:
    """The flags of the agent that has this process's NODE_NAME; None if there is none."""
    if not (node := os.environ.get("NODE_NAME")):
        return None
    for process in _PROC.glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is someone else's
            arguments = _after_command(_fields(process / "cmdline"))
            if arguments is not None and f"NODE_NAME={node}" in _fields(process / "environ"):
                return arguments
    return None


def _fields(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).split("\0")[:-1]


def _after_command(words: list[str]) -> list[str] | None:
    for position, word in enumerate(words[:3]):  # the interpreter and an option of its own may come first
        name, rest = word.rpartition("/")[2], words[position + 1 :]
        if name == "nfd-topology-updater":
            return rest
        if name == "topology-agent" and rest[:1] == ["run"]:
            return rest[1:]
    return None


def ask_agent(addresses: str, port: int, path: str) -> tuple[int, str] | None:
    """Status and body; None if it does not answer. `addresses` is its --listen-address."""
    listening = [part.strip("[] ") for part in addresses.split(",")]
    wildcards = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
    hosts = [wildcards.get(address, address) for address in listening]
    host = next((host for host in hosts if host in wildcards.values()), hosts[0])
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=10)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")
    except (OSError, http.client.HTTPException):
        return None
