"""What the fabric commands are told. Light to import, because the first probe waits on it."""

from dataclasses import dataclass, replace

from agent.core.errors import InputError
from agent.core.fabric.labels import Scheme, input_keys
from agent.core.fabric.names import is_dns_label, is_label_key
from agent.core.fabric.nfd import Nfd
from agent.core.fabric.selector import Selector, parse_selector
from agent.core.fabric.vocabulary import ATTRIBUTES, NODE_LABELS, Vocabulary


@dataclass(frozen=True, slots=True)
class Settings:
    model: str | None = None
    ibnetdiscover: str | None = None
    exclude_adapter: tuple[str, ...] = ()
    tier_label: tuple[str, ...] = ()
    domain_label: tuple[str, ...] = ()
    node_selector: str = ""
    names: str = "named"
    nfd_namespace: str = "node-feature-discovery"
    instance: str = "topology-agent"
    node_labels: bool = False
    write_tier_label: tuple[str, ...] = ()
    write_domain_label: str = ""
    cleanup: bool = True
    cleanup_grace: float = 60
    cleanup_limit: int = 100
    group_patience: float = 60
    kubeconfig: str | None = None
    context: str | None = None

    def __post_init__(self) -> None:
        parse_selector(self.node_selector)
        if not is_dns_label(self.nfd_namespace):
            raise InputError(f"{self.nfd_namespace!r} is not a namespace's name", "correct --nfd-namespace")
        written = [*self.write_tier_label, *filter(None, [self.write_domain_label])]
        for key in (*self.tier_label, *self.domain_label, *written):
            if not is_label_key(key):
                raise InputError(f"{key!r} is not a label key", "write it as example.com/rack")
        if written and not self.node_labels:
            raise InputError("keys for Node labels are given, but the labels are off", "add --node-labels")
        if labels := self.label_vocabulary:
            keys = [labels.domain, *labels.tiers]
            if len(set(keys)) < len(keys):
                raise InputError("one Node label would be written twice", "give each tier a key of its own")
            if both := labels.names() & (input_keys(self.scheme) | {term.key for term in self.selector}):
                raise InputError(
                    f"the label {min(both)} would be both read and written",
                    "write other keys, with --write-tier-label and --write-domain-label",
                )

    @property
    def scheme(self) -> Scheme:
        return Scheme(self.tier_label, self.domain_label)

    @property
    def selector(self) -> Selector:
        return parse_selector(self.node_selector)

    @property
    def nfd(self) -> Nfd:
        return Nfd(self.nfd_namespace, self.instance, ATTRIBUTES[self.names])

    @property
    def label_vocabulary(self) -> Vocabulary | None:
        if not self.node_labels:
            return None
        usual = NODE_LABELS[self.names]
        return replace(
            usual, tiers=self.write_tier_label or usual.tiers, domain=self.write_domain_label or usual.domain
        )
