"""Finds the PCI functions that are GPUs or NICs. A NUMA node with one is a zone even without CPUs."""

from agent.hardware.sysfs import Sysfs

_DEVICES = "bus/pci/devices"

_NETWORK, _DISPLAY, _ACCELERATOR = 0x02, 0x03, 0x12  # base classes
_INFINIBAND = 0x0C06  # some RDMA cards call themselves a serial bus
# A BMC's VGA function has the same class as a workstation GPU, so the vendor decides.
_GPU_VENDORS = {0x10DE, 0x1002, 0x8086}  # NVIDIA, AMD, Intel


def read_device_nodes(sysfs: Sysfs) -> frozenset[int]:
    """The NUMA ids that GPUs and NICs name. A device of unknown locality (-1) names none."""
    functions = (f"{_DEVICES}/{address}" for address in sysfs.names(_DEVICES))
    nodes = (sysfs.read(f"{path}/numa_node", int) for path in functions if _is_gpu_or_nic(sysfs, path))
    return frozenset(node for node in nodes if node is not None and node >= 0)


def _is_gpu_or_nic(sysfs: Sysfs, function: str) -> bool:
    class_code = (sysfs.read(f"{function}/class", _hex) or 0) >> 8
    if class_code >> 8 == _DISPLAY:
        return sysfs.read(f"{function}/vendor", _hex) in _GPU_VENDORS
    return class_code >> 8 in (_NETWORK, _ACCELERATOR) or class_code == _INFINIBAND


def _hex(text: str) -> int:
    return int(text, 16)
