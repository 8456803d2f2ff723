"""The NodeFeatures and NodeFeatureGroups that tell a fabric to Node Feature Discovery."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from agent.core.fabric.graph import Place
from agent.core.fabric.hostlist import abridge
from agent.core.fabric.memory import write_place
from agent.core.fabric.names import is_label_value, label_value, object_name
from agent.core.fabric.vocabulary import Vocabulary
from agent.core.types import Json

API_VERSION = "nfd.k8s-sigs.io/v1alpha1"
FEATURE, GROUP = "NodeFeature", "NodeFeatureGroup"
NODE_NAME = "nfd.node.kubernetes.io/node-name"
PLACE = "topology-agent/place"
_NETWORK = "topograph.network"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_OWN_KEYS = ("topology-agent/", _MANAGED_BY, NODE_NAME)


def content(obj: Json) -> Json:
    """The part of a stored object that we answer for, in the shape of a wanted one."""
    meta = obj["metadata"]
    kept = {"name": meta["name"], "namespace": meta["namespace"]}
    for part in ("labels", "annotations"):
        if own := {key: value for key, value in (meta.get(part) or {}).items() if key.startswith(_OWN_KEYS)}:
            kept[part] = own
    return {"apiVersion": API_VERSION, "kind": obj["kind"], "metadata": kept, "spec": obj.get("spec") or {}}


def unnameable(hosts: Iterable[str]) -> list[str]:
    """A note on the hosts that get no object."""
    if names := [host for host in hosts if not is_label_value(host)]:
        return [f"no NodeFeature, as NFD needs a node's name to be a valid label value: {abridge(names)}"]
    return []


@dataclass(frozen=True, slots=True)
class Nfd:
    namespace: str
    instance: str
    vocabulary: Vocabulary

    @property
    def owner(self) -> dict[str, str]:
        return {_MANAGED_BY: "topology-agent", "topology-agent/fabric": label_value(self.instance)}

    def objects(self, hosts: Mapping[str, Place]) -> list[Json]:
        """Features, then groups. Objects share their equal parts, so none may be changed."""
        attributes = {place: self.vocabulary.describe(place) for place in set(hosts.values())}
        shown = [(host, hosts[host]) for host in sorted(hosts) if is_label_value(host)]
        values = {pair for place in {place for _, place in shown} for pair in attributes[place].items()}
        features = [
            self._feature(host, place, attributes[place]) for host, place in shown if attributes[place]
        ]
        return features + [self._group(*pair) for pair in sorted(values)]

    def _feature(self, host: str, place: Place, attributes: dict[str, str]) -> Json:
        features = {"system.name": {"elements": {"nodename": host}}, _NETWORK: {"elements": attributes}}
        return {
            "apiVersion": API_VERSION,
            "kind": FEATURE,
            "metadata": self._metadata("node", host, {NODE_NAME: host}, {PLACE: write_place(place)}),
            "spec": {"features": {"attributes": features}},
        }

    def _group(self, attribute: str, value: str) -> Json:
        match = {"feature": _NETWORK, "matchExpressions": {attribute: {"op": "In", "value": [value]}}}
        labels = {"topology-agent/group-type": attribute, "topology-agent/group-value": value}
        return {
            "apiVersion": API_VERSION,
            "kind": GROUP,
            "metadata": self._metadata(attribute, value, labels, {}),
            "spec": {
                "featureGroupRules": [{"name": f"{attribute} equals {value}", "matchFeatures": [match]}]
            },
        }

    def _metadata(self, kind: str, value: str, labels: Json, annotations: Json) -> Json:
        return {
            "name": object_name(self.instance, kind, value),
            "namespace": self.namespace,
            "labels": self.owner | labels,
            **({"annotations": annotations} if annotations else {}),
        }
