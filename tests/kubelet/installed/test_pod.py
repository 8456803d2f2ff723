"""What the container has and may do, with default values and with those that recipes use."""

import json

import pytest

from agent import __version__
from agent.cli.commands import dispatch
from testbed.lab.agent import NRT
from testbed.lab.containerd import NVIDIA_HANDLER
from testbed.lab.lab import NODE
from testbed.lab.release import restarts
from testbed.nrt import attributes
from testbed.nvml import StandInDriver, gpus_of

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


@pytest.mark.parametrize(("kind", "policy"), [("File", "best-effort"), ("FileOrCreate", "restricted")])
def test_the_policy_from_a_file_and_its_drop_ins(lab, release, kind, policy):
    drop_ins = lab.workdir / f"{policy}.d"
    drop_ins.mkdir()
    (drop_ins / "40-user.conf").write_text(json.dumps({"topologyManagerPolicy": policy}))
    files = {"kubeletConfigPath": "/var/lib/kubelet/config.yaml", "kubeletConfigDir": str(drop_ins)}
    release.install({"topologyUpdater": files | {"kubeletConfigPathType": kind}})
    wait_for_policy(lab, release, policy)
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


def test_a_recipe_runs_on_a_cluster_without_nfd(lab, release, capsys):
    # The lab's kubelet has its config file where LKE's does.
    dispatch(["recipe", "--service=lke", "--accelerator=rtx-pro-6000", "--intent=training"])
    release.install(capsys.readouterr().out)
    wait_for_policy(lab, release, "single-numa-node")
    assert restarts(release.ready_pod()) == 0
    release.kubectl("rollout", "status", "deployment/topology-agent-fabric", "--timeout=180s")


def test_nvml_is_loaded_from_the_driver_root(lab, release):
    driver = StandInDriver(lab.workdir / "driver")
    driver.install()
    driver.answer(gpus_of(lab.spec.host))
    release.install(with_stand_in_driver(lab, driver.root))
    release.wait_for(lambda: "describes 8 of 8 GPUs" in release.log(), "NVML to answer")
    release.wait_for(
        lambda: attributes(lab.client.find(NRT)).get("topology-agent/gpu-model-source") == "nvml", "its model"
    )
    assert restarts(release.ready_pod()) == 0


def with_stand_in_driver(lab, root):
    # The library keeps its state at the host's path, and the lab's /sys has the real machine's PCI devices.
    folders = {"state": str(root), "made-up": str(lab.sysfs)}
    every_node = {"key": "kubernetes.io/hostname", "values": []}
    return {
        "topologyUpdater": {
            "nvml": {"mode": "driverRoot", "driverRoot": str(root), "nodeLabel": every_node},
            "extraArgs": [f"--sysfs={lab.sysfs}"],
            "extraVolumes": [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()],
            "extraVolumeMounts": [{"name": name, "mountPath": path} for name, path in folders.items()],
        }
    }
