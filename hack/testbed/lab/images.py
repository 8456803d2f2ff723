"""Container images for the lab, built with buildah and no registry, and kept in the user's cache folder.

The Dockerfile's base is a stand-in: Debian's minimal system and Python, laid out as the official image is.
"""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from testbed.lab.pods import FOREVER
from testbed.lab.pods import IMAGE as BUSYBOX
from testbed.programs import cache_dir

CHECKOUT = Path(__file__).parents[3]
AGENT_REPOSITORY, AGENT_TAG = "localhost/topology-agent", "lab"
_PINS = CHECKOUT / "hack/requirements/runtime.txt"
_SUITE, _PYTHON = "bookworm", "3.11"

Buildah = Callable[..., str]


def busybox_image() -> Path:
    """An archive of the image that `pods.pod` names. It is also the sandbox image."""

    def build(archive: Path) -> None:
        with _buildah() as buildah:
            container = buildah("from", "scratch")
            root = Path(buildah("mount", container))
            (root / "bin").mkdir()
            shutil.copy("/bin/busybox", root / "bin")
            for applet in ("sh", "sleep"):
                (root / "bin" / applet).symlink_to("busybox")
            buildah("config", "--env=PATH=/bin", f"--cmd=sleep {FOREVER}", container)
            buildah("commit", container, f"docker-archive:{archive}:{BUSYBOX}")

    return _cached("busybox", [], build)


def agent_image() -> Path:
    """An archive of what the checkout's Dockerfile builds, built again when its sources have changed."""
    dockerfile = CHECKOUT / "Dockerfile"
    (base,) = re.findall(r"^ARG BASE=(\S+)", dockerfile.read_text(), re.MULTILINE)
    if base != f"python:{_PYTHON}-slim-{_SUITE}":
        raise ValueError(f"the stand-in base does not resemble {base}; fix: update {__file__}")

    def build(archive: Path) -> None:
        name = f"{AGENT_REPOSITORY}:{AGENT_TAG}"
        wheels = f"--volume={_cached('wheels', [_PINS], _download_wheels)}:/wheels:ro"
        with _buildah() as buildah:
            container = buildah("from", "scratch")
            buildah("add", container, _cached(f"base-{_SUITE}", [], _bootstrap), "/")
            buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", container)
            buildah("commit", "--rm", container, base)
            buildah("bud", "--pull-never", "--isolation=chroot", wheels, f"--tag={name}", CHECKOUT)
            buildah("push", name, f"docker-archive:{archive}:{name}")

    code = [file for file in (CHECKOUT / "agent").rglob("*") if file.is_file() and file.suffix != ".pyc"]
    recipe = [dockerfile, CHECKOUT / ".dockerignore", CHECKOUT / "pyproject.toml", _PINS]
    return _cached("agent", [*recipe, *sorted(code)], build)


def _bootstrap(archive: Path) -> None:
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        root = Path(folder, "root")
        # In a mount namespace, so that an interrupted run leaves no /proc mounted.
        _run("unshare", "--mount", "debootstrap", "--variant=minbase", "--include=python3-venv", _SUITE, root)
        _run("chroot", root, "/usr/bin/python3", "-m", "venv", "/usr/local")
        (root / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /wheels\n")
        unwanted = ("__pycache__", "./var/cache/apt", "./var/lib/apt", "./usr/share/doc", "./dev/*")
        _run("tar", "-cf", archive, "-C", root, *(f"--exclude={name}" for name in unwanted), ".")


def _download_wheels(folder: Path) -> None:
    """With this machine's pip settings, so that the build itself needs no network."""
    wanted = ("--only-binary=:all:", f"--python-version={_PYTHON}", "-r", _PINS, "hatchling")
    _run(sys.executable, "-m", "pip", "download", f"--dest={folder}", *wanted)


def _cached(name: str, sources: Iterable[Path], build: Callable[[Path], None]) -> Path:
    """Only the newest build of each name is kept."""
    digest = hashlib.sha256(b"".join(bytes(file) + file.read_bytes() for file in sources)).hexdigest()
    folder = cache_dir() / "images" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    result = folder / digest[:16]
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            print(f"Building {name} in {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder / "partial")
            (folder / "partial").rename(result)
    return result


@contextmanager
def _buildah() -> Iterator[Buildah]:
    """With a store of its own, so that the stand-in never passes for the real base elsewhere."""
    with tempfile.TemporaryDirectory(prefix="buildah-") as store:
        options = (f"--root={store}/root", f"--runroot={store}/run", "--storage-driver=vfs")
        yield lambda *arguments: _run("buildah", *options, *arguments)


def _run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-3000:]}{done.stderr}")
    return done.stdout.strip()
