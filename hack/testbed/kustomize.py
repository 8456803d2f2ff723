"""Renders the chart's defaults as a kustomize base, for clusters that are not managed with Helm."""

from pathlib import Path

import yaml

from testbed.client import Json
from testbed.helm import CHART, RELEASE, Helm, of_kind

FOLDER = CHART.parent / "kustomize"

_NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    # The stricter levels forbid hostPath.
    "metadata": {"name": RELEASE, "labels": {"pod-security.kubernetes.io/enforce": "privileged"}},
}


def kustomize_files() -> dict[Path, bytes]:
    """The agent is a base of its own, so that deleting it leaves the CRD and the namespace."""
    rendered = [_without_helm(each) for each in Helm().render()]
    crds = of_kind(rendered, "CustomResourceDefinition")
    files = {
        "kustomization.yaml": [_listing("cluster.yaml", "agent")],
        "cluster.yaml": [_NAMESPACE, *crds],
        "agent/kustomization.yaml": [_listing("agent.yaml")],
        "agent/agent.yaml": [each for each in rendered if each not in crds],
    }
    header = "# Generated from the chart by hack/generate. Do not edit.\n"
    return {FOLDER / name: (header + yaml.safe_dump_all(content)).encode() for name, content in files.items()}


def _listing(*resources: str) -> Json:
    return {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": list(resources),
    }


def _without_helm(manifest: Json) -> Json:
    for holder in (manifest, manifest.get("spec", {}).get("template", {})):
        holder.get("metadata", {}).get("labels", {}).pop("app.kubernetes.io/managed-by", None)
    return manifest
