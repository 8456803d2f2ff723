"""Where each kind of object lives in the API."""

from dataclasses import dataclass, replace
from urllib.parse import quote

from agent.core import nrt


@dataclass(frozen=True, slots=True)
class Resource:
    api_version: str
    plural: str
    namespace: str | None = None
    install_hint: str = ""  # for a custom resource: how to get its CRD

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.api_version.partition('/')[0]}"

    def within(self, namespace: str | None) -> "Resource":
        return replace(self, namespace=namespace)

    def path(self, name: str | None = None) -> str:
        parts = ["/apis" if "/" in self.api_version else "/api", self.api_version]
        parts += ["namespaces", quote(self.namespace, safe="")] if self.namespace else []
        return "/".join([*parts, self.plural, *([quote(name, safe="")] if name else [])])


PODS = Resource("v1", "pods")
NODES = Resource("v1", "nodes")
EVENTS = Resource("v1", "events")
SERVICE_ACCOUNTS = Resource("v1", "serviceaccounts")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
NRTS = Resource(
    nrt.API_VERSION,
    nrt.PLURAL,
    install_hint="set the Helm value topologyUpdater.createCRDs=true, or apply the CRD",
)
