"""The API server's audit log: the exact record of what a client asked for."""

import json
from dataclasses import dataclass
from pathlib import Path

from testbed.client import Json

POLICY: Json = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}


@dataclass(frozen=True)
class Request:
    verb: str  # as in RBAC: get, list, watch, create, update, patch, delete
    resource: str  # as in RBAC, such as "pods" or "pods/status"; empty for other URLs
    name: str
    uri: str
    status: int | None  # None until the server has answered

    @property
    def is_write(self) -> bool:
        return self.verb not in ("get", "list", "watch")


def requests_by(log_file: Path, user: str) -> list[Request]:
    """Each request that `user` has made, once, in order of arrival."""
    needle = json.dumps(user).encode()
    lines = log_file.read_bytes().split(b"\n")[:-1]  # the last may be half written
    events = [json.loads(line) for line in lines if needle in line]
    latest = {event["auditID"]: event for event in events if event["user"].get("username") == user}
    return [_request(event) for event in latest.values()]


def _request(event: Json) -> Request:
    target = event.get("objectRef", {})
    return Request(
        verb=event["verb"],
        resource="/".join(target[part] for part in ("resource", "subresource") if part in target),
        name=target.get("name", ""),
        uri=event["requestURI"],
        status=event.get("responseStatus", {}).get("code"),
    )
