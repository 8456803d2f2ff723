"""The demo shows the right figures, and however it ends it leaves nothing behind."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import yaml

from testbed.nrt import amounts
from testbed.processes import spawn, wait_for

HACK = Path(__file__).parents[1] / "hack"


class Demo:
    """What hack/demo runs once .venv is ready, with a temporary folder of its own."""

    def __init__(self, scratch, output_file, *args):
        self.scratch = scratch
        self.output_file = output_file
        env = os.environ | {"PYTHONPATH": str(HACK), "TMPDIR": str(scratch), "PYTHONUNBUFFERED": "1"}
        env = {name: value for name, value in env.items() if name not in ("COLUMNS", "FORCE_COLOR")}
        with output_file.open("wb") as output:
            command = [sys.executable, "-m", "testbed.demo", *args]
            self.process = spawn(command, env=env, stdout=output, stderr=output)

    @property
    def output(self):
        return self.output_file.read_text(encoding="utf-8")

    def wait_for_text(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None, text, timeout=240)
        assert text in self.output

    def servers(self):
        children = psutil.Process(self.process.pid).children()
        assert {"etcd", "kube-apiserver"} <= {child.name() for child in children}
        return children

    def assert_ends_cleanly(self, status, servers):
        assert self.process.wait(120) == status, self.output
        assert "Traceback" not in self.output
        assert not any(map(is_alive, servers))
        assert list(self.scratch.iterdir()) == []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def start_demo(tmp_path, cleanup):
    def start(*args):
        # Not under tmp_path, which may be too long for a socket.
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        demo = Demo(scratch, tmp_path / "output", *args)
        cleanup.callback(demo.process.wait)
        cleanup.callback(demo.process.kill)
        return demo

    return start


def test_it_shows_each_change_and_ends_by_itself(start_demo):
    demo = start_demo("--pause=0")
    demo.wait_for_text("Pod finetune")
    demo.assert_ends_cleanly(0, demo.servers())

    def rows(zone):
        return re.findall(rf"^ +{zone} +(\d+ of \d+) +(\d+) of \d+ +(\d+) of", demo.output, re.MULTILINE)

    free, held, degraded = ("4 of 4", "110", "1017"), ("2 of 4", "78", "761"), ("1 of 3", "78", "761")
    assert rows("node-0") == [free, held, held, degraded, degraded]
    free, held = ("4 of 4", "112", "1019"), ("0 of 4", "16", "251")
    assert rows("node-1") == [free, free, held, held, free]
    assert re.search(r"agent \|.*nvidia.com/gpu 4→2", demo.output)
    assert "shows 0 requests from the agent" in demo.output
    assert re.search(r"^NIC0 +PIX( +NODE){3}( +SYS){4} +0$", demo.output, re.MULTILINE)


def test_keep_serves_kubectl_until_ctrl_c(start_demo):
    demo = start_demo("--pause=0", "--keep")
    demo.wait_for_text("/metrics\n")
    export, kubectl = re.search(r"(export KUBECONFIG=.*)\n(.*)\n", demo.output).groups()
    env = {"HOME": str(demo.output_file.parent)} | dict([shlex.split(export)[1].split("=", 1)])
    printed = subprocess.run(shlex.split(kubectl), env=env, capture_output=True, check=True).stdout
    assert amounts(yaml.safe_load(printed), "nvidia.com/gpu") == [1, 4]
    servers = demo.servers()
    demo.process.send_signal(signal.SIGINT)
    demo.assert_ends_cleanly(0, servers)


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.full)])
def test_an_interruption_cleans_up(start_demo, number):
    demo = start_demo("--pause=600")
    demo.wait_for_text("The agent starts")
    servers = demo.servers()
    demo.process.send_signal(number)
    demo.assert_ends_cleanly(130, servers)


def test_no_server_outlives_a_killed_demo(start_demo):
    demo = start_demo("--pause=600")
    demo.wait_for_text("The agent starts")
    servers = demo.servers()
    demo.process.kill()
    wait_for(lambda: not any(map(is_alive, servers)), "the servers to die")
