"""Installs and removes CRDs, returning only when the API server acts on the change."""

from pathlib import Path

import yaml

from testbed.client import Client, Json
from testbed.processes import wait_for

NRT_CRD_FILE = Path(__file__).parents[2] / "helm/topology-agent/files/noderesourcetopologies.yaml"
NRTS = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def install_crd(client: Client, file: Path = NRT_CRD_FILE) -> None:
    """Apply every CRD in `file`: by default, the project's NodeResourceTopology."""
    crds = _read(file)
    for crd in crds:
        client.apply(_path(crd), crd)
    wait_for(lambda: all(client.find(_collection(crd)) for crd in crds), f"{file.name} to be served")


def remove_crd(client: Client, file: Path = NRT_CRD_FILE) -> None:
    """Delete every CRD in `file` that is installed, and with it its objects."""
    crds = [crd for crd in _read(file) if client.find(_path(crd))]
    for crd in crds:
        client.delete(_path(crd))
    paths = [path for crd in crds for path in (_path(crd), _collection(crd))]
    wait_for(lambda: not any(map(client.find, paths)), f"{file.name} to be gone")


def _read(file: Path) -> list[Json]:
    return [document for document in yaml.safe_load_all(file.read_bytes()) if document]


def _path(crd: Json) -> str:
    return f"{CRDS}/{crd['metadata']['name']}"


def _collection(crd: Json) -> str:
    spec = crd["spec"]
    stored = next(version["name"] for version in spec["versions"] if version["storage"])
    return f"/apis/{spec['group']}/{stored}/{spec['names']['plural']}"
