"""What kind of node this is: its GPU model, cloud service and operating system."""

import re
from collections.abc import Iterable

from agent.core.affinity.devices import Gpu
from agent.core.types import Json

_PRODUCT_LABEL = "nvidia.com/gpu.product"
_SHARING_SUFFIX = re.compile(r"(-MIG-.*|-SHARED)$")

# The last resort, for a node whose driver has never answered.
_MODELS = {
    "NVIDIA P100": "10de:15f7 10de:15f8 10de:15f9",
    "NVIDIA V100": "10de:1db1 10de:1db4 10de:1db5 10de:1db6 10de:1db8",
    "NVIDIA T4": "10de:1eb8",
    "NVIDIA A100": "10de:20b0 10de:20b2 10de:20b5 10de:20f1",
    "NVIDIA A10": "10de:2236",
    "NVIDIA A10G": "10de:2237",
    "NVIDIA H100": "10de:2321 10de:2330 10de:2331",
    "NVIDIA H200": "10de:2335 10de:233b",
    "NVIDIA GH200": "10de:2342 10de:2348",
    "NVIDIA RTX 6000 Ada": "10de:26b1",
    "NVIDIA L40": "10de:26b5",
    "NVIDIA L40S": "10de:26b9",
    "NVIDIA L4": "10de:27b8",
    "NVIDIA B200": "10de:2901",
    "NVIDIA GB200": "10de:2941",
    "AMD Instinct MI300X": "1002:74a1 1002:74b5",
}
_MODEL_BY_ID = {pci_id: model for model, ids in _MODELS.items() for pci_id in ids.split()}

# How its Nodes' providerID starts, and how one of their labels does.
_SERVICES: dict[str, tuple[str | tuple[str, ...], ...]] = {
    "eks": ("aws://", "eks.amazonaws.com/"),
    "gke": ("gce://", "cloud.google.com/gke-"),
    "aks": ("azure://", "kubernetes.azure.com/"),
    "oke": (("oci://", "ocid1."), "oke.oraclecloud.com/"),
    "lke": ("linode://", "lke.linode.com/"),
    "kind": ("kind://", ()),
}
# Systems whose usual short name is not the first word of their osImage.
_SYSTEMS = {
    "container-optimized os": "cos",
    "amazon linux": "amazonlinux",
    "red hat enterprise linux coreos": "rhcos",
    "red hat": "rhel",
    "oracle linux": "ol",
    "azure linux": "azurelinux",
    "cbl-mariner": "azurelinux",
    "suse linux": "sles",
}


def model_of(gpu: Gpu, node: Json | None = None) -> tuple[str | None, str | None]:
    """The model, and where it came from."""
    if gpu.details and gpu.details.model:
        return gpu.details.model, gpu.details.source
    if gpu.is_nvidia and (product := _labels(node).get(_PRODUCT_LABEL)):
        return _SHARING_SUFFIX.sub("", product), "label"
    return (_MODEL_BY_ID[gpu.pci_id], "pci-id") if gpu.pci_id in _MODEL_BY_ID else (None, None)


def joined(values: Iterable[str | None]) -> str:
    return ",".join(sorted({value.replace(",", " ") for value in values if value}))


def service_of(node: Json | None) -> str | None:
    provider = (node or {}).get("spec", {}).get("providerID") or ""
    for service, (scheme, label) in _SERVICES.items():
        if provider.startswith(scheme) or any(key.startswith(label) for key in _labels(node)):
            return service
    return None


def os_of(node: Json | None) -> str | None:
    image = (node or {}).get("status", {}).get("nodeInfo", {}).get("osImage", "").lower()
    first_word = re.match(r"[a-z0-9]+", image)
    known = (name for phrase, name in _SYSTEMS.items() if phrase in image)
    return next(known, first_word[0] if first_word else None)


def _labels(node: Json | None) -> dict[str, str]:
    return (node or {}).get("metadata", {}).get("labels") or {}
