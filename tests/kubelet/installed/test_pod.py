"""What the container has and may do, with default values and with those that recipes use."""

import json

import pytest

from agent import __version__
from testbed.lab.agent import NRT
from testbed.lab.containerd import NVIDIA_HANDLER
from testbed.lab.lab import NODE
from testbed.lab.release import restarts
from testbed.nrt import attributes

pytestmark = [pytest.mark.kubelet, pytest.mark.full, pytest.mark.timeout(1800)]

CAP_SYS_ADMIN = 1 << 21
LACKING_BYTECODE = """
import importlib.util, os, sys
import agent.updater.daemon
specs = [module.__spec__ for module in sys.modules.values() if getattr(module, "__spec__", None)]
print([spec.name for spec in specs if spec.cached and not os.path.exists(spec.cached)])
"""


def status_of_the_agent(release):
    lines = release.exec("cat", "/proc/1/status").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def wait_for_policy(lab, release, policy):
    release.wait_for(lambda: attributes(lab.client.find(NRT)).get("topologyManagerPolicy") == policy, policy)


def test_the_default_pod_and_its_image(release):
    release.install()
    release.ready_pod()
    status = status_of_the_agent(release)
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    mounts = {
        fields[1]: fields[3] for fields in map(str.split, release.exec("cat", "/proc/mounts").splitlines())
    }
    for path in ("/", "/host-sys", "/host-var/lib/kubelet/pod-resources"):
        assert mounts[path].startswith("ro,")

    assert release.exec("nfd-topology-updater", "-version") == f"nfd-topology-updater {__version__}\n"
    assert "enable: true" in release.exec(
        "topology-agent", "recipe", "--service=eks", "--accelerator=h100", "--intent=training"
    )
    assert release.exec("sh", "-c", "for tool in pip gcc cc make; do command -v $tool; done; true") == ""
    assert release.exec("python", "-c", LACKING_BYTECODE) == "[]\n"


def test_the_policy_from_a_file_and_its_drop_ins(lab, release):
    drop_ins = lab.workdir / "config.json.d"
    drop_ins.mkdir()
    (drop_ins / "40-user.conf").write_text(json.dumps({"topologyManagerPolicy": "best-effort"}))
    files = {"kubeletConfigPath": "/var/lib/kubelet/config.yaml", "kubeletConfigDir": str(drop_ins)}
    release.install({"topologyUpdater": files})
    wait_for_policy(lab, release, "best-effort")
    assert attributes(lab.client.get(NRT))["cpuManagerPolicy"] == "static"


def test_files_that_a_node_may_lack_mean_the_defaults(lab, release):
    files = {"kubeletConfigPath": f"{lab.workdir}/absent.json", "kubeletConfigPathType": "FileOrCreate"}
    files |= {"kubeletConfigDir": f"{lab.workdir}/absent.d", "kubeletConfigDirType": "DirectoryOrCreate"}
    release.install({"topologyUpdater": files})
    wait_for_policy(lab, release, "none")


def test_only_a_gpu_node_gains_access_and_it_still_has_one_agent(lab, release):
    runtime_class = {"metadata": {"name": "nvidia"}, "handler": NVIDIA_HANDLER}
    lab.client.create("/apis/node.k8s.io/v1/runtimeclasses", runtime_class)
    release.install({"topologyUpdater": {"nvml": {"mode": "runtime", "addSysAdmin": True}}})
    plain = release.ready_pod()
    assert "runtimeClassName" not in plain["spec"]
    assert int(status_of_the_agent(release)["CapBnd"], 16) == 0

    lab.client.patch(NODE, {"metadata": {"labels": {"nvidia.com/gpu.present": "true"}}})
    with_runtime = release.ready_pod(other_than=plain)
    assert with_runtime["spec"]["runtimeClassName"] == "nvidia"
    assert int(status_of_the_agent(release)["CapBnd"], 16) == CAP_SYS_ADMIN

    release.install({"topologyUpdater": {"nvml": {"mode": "driverRoot"}}})
    assert restarts(release.ready_pod(other_than=with_runtime)) == 0
    # As the GPU Operator's driver container does, after the agent has started.
    mount = "mount -n -t tmpfs tmpfs /run/nvidia/driver; touch /run/nvidia/driver/late"
    assert lab.popen(["sh", "-ec", mount]).wait() == 0
    assert release.exec("ls", "/driver-root") == "late\n"
