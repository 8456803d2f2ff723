"""NRTs in a line, and the command run as a user runs it, less the start of a process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from agent.cli.main import main
from testbed.hardware import GIB, GPU_RESOURCE

GPU = GPU_RESOURCE
ZONE = {"cpu": 32, "memory": 64 * GIB, GPU: 4}


def nrt(name, *free, policy="single-numa-node", scope="container", zone=ZONE, attributes=None):
    """One zone for each of `free`, which holds what differs from an empty zone."""
    stated = {"topologyManagerPolicy": policy, "topologyManagerScope": scope} if policy else {}
    stated |= {"topology-agent/threads-per-core": "2", **(attributes or {})}
    return {
        "apiVersion": "topology.node.k8s.io/v1alpha2",
        "kind": "NodeResourceTopology",
        "metadata": {"name": name},
        "attributes": [{"name": key, "value": value} for key, value in stated.items()],
        "zones": [
            {
                "name": f"node-{position}",
                "type": "Node",
                "resources": [
                    {
                        "name": key,
                        "capacity": str(n),
                        "allocatable": str(n),
                        "available": str(left.get(key, n)),
                    }
                    for key, n in zone.items()
                ],
            }
            for position, left in enumerate(free or ({}, {}))
        ],
    }


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def pods(self):
        return json.loads(self.out)["pods"]

    @property
    def groups(self):
        (pod,) = self.pods
        return pod["groups"]

    @property
    def group(self):
        (group,) = self.groups
        return group

    @property
    def fitting(self):
        return sorted(node for group in self.groups if group["fits"] for node in group["nodes"])


class Terminal(io.StringIO):
    def isatty(self):
        return True


def run(*arguments, stdin=b"", terminal=False):
    with (
        patch.object(sys, "argv", ["topology-agent", "explain", *map(str, arguments)]),
        patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(Terminal() if terminal else io.StringIO()) as err,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return Result(ended.value.code, out.getvalue(), err.getvalue())


def assert_error(result, *words):
    assert result.status == 2
    assert result.err.count("\n") == 1
    for word in ("fix:", *words):
        assert word in result.err
