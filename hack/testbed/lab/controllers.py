"""The real controller manager and scheduler, which a DaemonSet and garbage collection need."""

from testbed.lab.lab import Lab
from testbed.lab.namespaces import LabDaemon
from testbed.programs import program

# Not the node lifecycle controller, which would evict pods while a test holds the kubelet stopped.
_CONTROLLERS = (
    "daemonset,deployment,replicaset,garbagecollector,namespace,serviceaccount,root-ca-cert-publisher"
)


def start_controllers(lab: Lab) -> None:
    """They end with the lab."""
    shared = [f"--kubeconfig={lab.api.inside(lab.kubeconfig)}", "--leader-elect=false", "--secure-port=0"]
    manager = [
        f"--controllers={_CONTROLLERS}",
        f"--root-ca-file={lab.api.ca_file}",
        "--flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins",
    ]
    LabDaemon([program("kube-controller-manager"), *shared, *manager], lab.namespaces)
    LabDaemon([program("kube-scheduler"), *shared], lab.namespaces)
