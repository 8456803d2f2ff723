"""containerd and runc as the lab's runtime, so that containers really run, with probes, logs and limits."""

import json
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from testbed.lab import runc
from testbed.lab.namespaces import LabDaemon, Namespaces
from testbed.lab.pods import IMAGE

# A handler for a RuntimeClass to name. It is plain runc, and injects no driver.
NVIDIA_HANDLER = "nvidia"
_CNI_PLUGINS = Path("/usr/lib/cni")
_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "lab",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
        }
    ],
}
_CONFIG = """
version = 2
[grpc]
address = "{folder}/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
"""
_HANDLER = """
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.{name}]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "{folder}/runc" }}
"""


def missing_programs() -> list[str]:
    programs = ("buildah", "busybox", "containerd", "debootstrap", "runc", str(_CNI_PLUGINS / "bridge"))
    return [name for name in programs if not shutil.which(name)]


class Containerd:
    """`images` are archives to load, and must include `images.busybox_image()`."""

    def __init__(self, images: Sequence[Path]) -> None:
        self._images = images
        self._daemon: LabDaemon | None = None

    def start(self, namespaces: Namespaces) -> str:
        folder = namespaces.workdir / "containerd"
        (folder / "cni").mkdir(parents=True)
        (folder / "cni/lab.conflist").write_text(json.dumps(_NETWORK))
        (folder / "runc").write_text(f'#!/bin/sh\nexec {sys.executable} -IS {runc.__file__} "$@"\n')
        (folder / "runc").chmod(0o755)
        config = _CONFIG.format(folder=folder, sandbox=IMAGE, plugins=_CNI_PLUGINS)
        config += "".join(_HANDLER.format(name=name, folder=folder) for name in ("runc", NVIDIA_HANDLER))
        (folder / "config.toml").write_text(config)

        def inside(*argv: str | Path) -> None:
            subprocess.run([*namespaces.prefix, *argv], check=True, stdout=subprocess.DEVNULL)

        # Overlays cannot be stacked on an overlay, which is what /tmp is in a container.
        inside("sh", "-ec", "mkdir /var/lib/containerd; mount -n -t tmpfs tmpfs /var/lib/containerd")
        socket = folder / "containerd.sock"
        self._daemon = daemon = LabDaemon(["containerd", f"--config={folder}/config.toml"], namespaces)
        daemon.wait_until(lambda: daemon.has_logged("containerd successfully booted"))
        for archive in self._images:
            inside("ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", archive)
        return f"unix://{socket}"

    def stop(self) -> None:
        """Its containers end with the lab's namespaces."""
        if self._daemon:
            self._daemon.kill()

    def exit_containers(self, pod_uid: str, code: int, after: float, name: str | None) -> int:
        raise NotImplementedError("a real container exits by itself; give it `run_for`")
