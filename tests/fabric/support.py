"""Looks at the fabric commands from outside, and evaluates groups as NFD does."""

import subprocess
from dataclasses import dataclass

import yaml

from testbed.apiserver import ApiServer
from testbed.crds import NRTS
from testbed.fabrics import FABRIC, NODES, nfd_path, node_object

CLIQUE = "nvidia.com/gpu.clique"


def fabric(*args):
    return subprocess.run([*FABRIC, *args], capture_output=True, encoding="utf-8", check=False)


def attributes(objects):
    """What each node's NodeFeature says."""
    features = [obj["spec"]["features"]["attributes"] for obj in objects if obj["kind"] == "NodeFeature"]
    return {f["system.name"]["elements"]["nodename"]: f["topograph.network"]["elements"] for f in features}


def members(objects):
    """The nodes that each group's rule selects, by (attribute, value)."""
    nodes, found = attributes(objects), {}
    for group in (obj for obj in objects if obj["kind"] == "NodeFeatureGroup"):
        [rule] = group["spec"]["featureGroupRules"]
        [term] = rule["matchFeatures"]
        [(name, match)] = term["matchExpressions"].items()
        assert (term["feature"], match["op"]) == ("topograph.network", "In")
        found[name, *match["value"]] = {
            node for node, has in nodes.items() if has.get(name) in match["value"]
        }
    return found


def load(text):
    return list(yaml.load_all(text, yaml.CSafeLoader))


@dataclass
class Cluster:
    api: ApiServer
    namespace: str

    def path(self, plural="nodefeatures"):
        return nfd_path(self.namespace, plural)

    def objects(self, instance="topology-agent"):
        selector = f"topology-agent/fabric={instance}"
        lists = [
            self.api.client.get(self.path(p), labelSelector=selector)
            for p in ("nodefeatures", "nodefeaturegroups")
        ]
        return [obj for each in lists for obj in each["items"]]

    def attributes(self):
        return attributes(self.objects())

    def members(self):
        return members(self.objects())

    def add(self, name, labels=None):
        self.api.client.create(NODES, node_object(name, labels or {}))

    def relabel(self, name, labels):
        self.api.client.patch(f"{NODES}/{name}", {"metadata": {"labels": labels}})

    def labels(self, name):
        return self.api.client.get(f"{NODES}/{name}")["metadata"].get("labels", {})

    def remove(self, name):
        self.api.client.delete(f"{NODES}/{name}")

    def report(self, name, state, clique=None):
        labels = {"topology-agent/fabric-state": state} | (
            {"topology-agent/clique": clique} if clique else {}
        )
        kind = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
        self.api.client.apply(
            f"{NRTS}/{name}", kind | {"metadata": {"name": name, "labels": labels}, "zones": []}
        )

    def writes(self):
        requests = self.api.requests_by(f"system:serviceaccount:{self.namespace}:fabric")
        return [(r.verb, r.resource) for r in requests if r.is_write]
