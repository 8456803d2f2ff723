"""Installed as a user would, away from the checkout, both commands publish a right NRT."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.agent_process import AgentProcess
from testbed.nrt import amounts

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

CHECKOUT = Path(__file__).parents[1]
PINS = CHECKOUT / "hack/requirements/runtime.txt"
GPU = "nvidia.com/gpu"


def run(*command, cwd):
    # Nothing may lead back to the checkout, or to the caller's git settings.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a new git repository, so that what is not yet committed is tested too."""
    copy = tmp_path_factory.mktemp("source") / "topology-agent"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".git", ".venv", "__pycache__", ".*cache"))
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Copy", cwd=copy)
    return copy


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, repository, tmp_path_factory):
    """A new environment's bin folder. It holds only what the package declares."""
    folder = tmp_path_factory.mktemp(request.param)
    source = f"git+{repository.as_uri()}"
    if request.param == "wheel":  # by way of the sdist
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository, cwd=folder)
        (source,) = folder.glob("*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    run(folder / "venv/bin/pip", "install", "--no-compile", "--constraint", PINS, source, cwd=folder)
    return folder / "venv/bin"


def test_the_package_is_the_installed_one(installed):
    location = run(installed / "python", "-c", "import agent; print(agent.__file__)", cwd=installed)
    assert Path(location.strip()).is_relative_to(installed.parent)


def test_the_pins_cover_exactly_what_gets_installed(installed):
    def names(lines):
        return {line.split("==")[0].lower().replace("_", "-") for line in lines if not line.startswith("#")}

    frozen = run(installed / "pip", "freeze", "--exclude", "topology-agent", cwd=installed)
    assert names(frozen.splitlines()) == names(PINS.read_text().splitlines())


@pytest.mark.parametrize("command", ["topology-agent run", "nfd-topology-updater"])
def test_it_follows_pods_and_stops_cleanly(installed, command, node, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    script, *words = command.split()
    with AgentProcess(node.name, node.agent_flags(), command=[installed / script, *words]) as agent:
        agent.wait_for(lambda: amounts(node.nrt(), GPU) == [4, 4], "the first NRT", timeout=120)
        node.add_pod("train", numa=1, gpus=3)
        agent.wait_for(lambda: amounts(node.nrt(), GPU) == [4, 1], "the pod's GPUs to be taken")
        assert agent.status("/readyz") == 200
        assert agent.stop() == 0
