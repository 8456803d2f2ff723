"""Turns a bare Python into the checkout's `.venv`, for the scripts in this folder.

Standard library only, in syntax that an older Python can read far enough to be told it is too old.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
_REQUIREMENTS = ROOT / "hack/requirements"
_OLDEST_PYTHON = (3, 11)


def prepare(pins: str) -> None:
    """Install `requirements/<pins>.txt` and the project into `.venv`, unless that is done, and activate it.

    An existing environment is updated in place, so programs that run from it carry on.
    """
    _require_recent_python()
    try:
        VENV.mkdir(exist_ok=True)
        with (VENV / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            _create_if_missing()
            pinned = "".join(file.read_text() for file in sorted(_REQUIREMENTS.glob("*.txt")))
            _install_if_changed(f"{pins} packages", pinned, "-r", str(_REQUIREMENTS / f"{pins}.txt"))
            _install_if_changed(
                "project", _project_metadata(), "--no-deps", "--no-build-isolation", "-e", str(ROOT)
            )
    except OSError as error:
        _fail(f"cannot set up {VENV}: {error}", "use a checkout that you can write to")
    except KeyboardInterrupt:
        sys.exit(130)
    _prepend("PATH", VENV / "bin")
    _prepend("PYTHONPATH", ROOT / "hack")


def run_module(module: str, pins: str) -> NoReturn:
    """Become `python -m module` in `.venv`, with this script's arguments."""
    prepare(pins)
    os.execv(PYTHON, [str(PYTHON), "-P", "-m", module, *sys.argv[1:]])


def _require_recent_python() -> None:
    if sys.version_info >= _OLDEST_PYTHON:
        return
    # Long-term distributions install newer Pythons beside an old `python3`.
    for minor in range(_OLDEST_PYTHON[1], 20):
        newer = shutil.which(f"python3.{minor}")
        if newer:
            os.execv(newer, [newer, *sys.argv])
    _fail(f"Python {sys.version.split()[0]} is too old", "install Python 3.11 or later")


def _create_if_missing() -> None:
    if PYTHON.exists() and (VENV / "bin/pip").exists():
        return
    print(f"Creating {VENV}", file=sys.stderr)
    for stamp in VENV.glob("*.stamp"):
        stamp.unlink()
    for link in VENV.glob("bin/python*"):  # left dangling if that Python has been removed
        if link.is_symlink():
            link.unlink()
    fix = "install Python's venv module (Debian and Ubuntu: apt install python3-venv)"
    # Debian ships Python without ensurepip; a pip of the system's can stand in for it.
    if find_spec("ensurepip"):
        _run([sys.executable, "-m", "venv", str(VENV)], "cannot create a virtual environment", fix)
    elif find_spec("pip"):
        _run([sys.executable, "-m", "venv", "--without-pip", str(VENV)], "cannot create an environment", fix)
        seed = [sys.executable, "-m", "pip", "--python", str(PYTHON), "install", "--quiet", "pip"]
        _run(seed, "cannot install pip", fix)
    else:
        _fail("this Python has neither ensurepip nor pip", fix)


def _install_if_changed(what: str, inputs: str, *arguments: str) -> None:
    stamp = VENV / f"{what.split(maxsplit=1)[0]}.stamp"
    digest = hashlib.sha256(inputs.encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing the {what} into {VENV} (once)", file=sys.stderr)
    pip = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check"]
    quiet = [] if sys.stderr.isatty() and "-r" in arguments else ["--quiet"]
    _run([*pip, *quiet, *arguments], f"pip could not install the {what}", "see its message above")
    stamp.write_text(digest)


def _project_metadata() -> str:
    """What an editable install bakes in."""
    import tomllib

    return repr((ROOT, tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]))


def _prepend(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))


def _run(command: list[str], cause: str, fix: str) -> None:
    if subprocess.run(command, check=False).returncode:
        _fail(cause, fix)


def _fail(cause: str, fix: str) -> NoReturn:
    print(f"{sys.argv[0]}: {cause}; fix: {fix}", file=sys.stderr)
    sys.exit(2)
