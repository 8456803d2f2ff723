"""Real Kubernetes programs for tests and the demo, with no root, Docker or conda needed.

Each comes from a pinned conda-forge package, fetched on first use into the user's cache folder.
"""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

KUBERNETES_VERSION = "1.34.3"

_SERVER = ("kubernetes-server", KUBERNETES_VERSION)
_PACKAGES = {
    "etcd": ("etcd", "3.4.16"),
    "helm": ("kubernetes-helm", "4.2.0"),
    "helm3": ("kubernetes-helm", "3.19.0"),
    "kube-apiserver": _SERVER,
    "kube-controller-manager": _SERVER,
    "kube-scheduler": _SERVER,
    "kubectl": ("kubernetes-client", KUBERNETES_VERSION),
    "kubelet": ("kubernetes-node", KUBERNETES_VERSION),
}


class FetchError(RuntimeError):
    """A program could not be fetched. The message names the cause and the fix."""


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "topology-agent"


def program(name: str) -> Path:
    """The path of `name`, fetched first if this user does not have it yet."""
    package, version = _PACKAGES[name]
    prefix = cache_dir() / f"{package}-{version}"
    complete = prefix / ".complete"
    if not complete.exists():
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():
                    _fetch(f"{package}=={version}", prefix)
                    complete.touch()
        except OSError as error:
            raise FetchError(
                f"cannot store {name}: {error}; fix: set XDG_CACHE_HOME to a writable folder with 1 GiB free"
            ) from error
    return prefix / "bin" / name.removesuffix("3")  # helm3 is the older helm


def _fetch(spec: str, prefix: Path) -> None:
    print(f"Fetching {spec} from conda-forge into {prefix} (once)", file=sys.stderr, flush=True)
    if prefix.exists():  # what an interrupted fetch left
        shutil.rmtree(prefix)
    # In a child, so that a caller may have its own event loop and is not left with rattler's threads.
    if subprocess.run([sys.executable, "-P", __file__, spec, prefix], check=False).returncode:
        raise FetchError(f"cannot fetch {spec}; fix: check that conda-forge can be reached, then try again")


async def _install(spec: str, prefix: str) -> None:
    import rattler

    downloads = cache_dir() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", execute_link_scripts=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(*sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
