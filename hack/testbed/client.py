"""A small synchronous API client that speaks raw JSON. It shares no code with the agent that it checks."""

import json
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import urllib3
import yaml

from testbed.pki import KeyPair

Json = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"


class ApiError(Exception):
    """The API server refused a request."""

    def __init__(self, status: int, request: str, body: str) -> None:
        super().__init__(f"{request}: {status} {body}")
        self.status = status
        self.body = body


class Client:
    """Keeps its connections alive, and may be used from several threads. Paths are whole URL paths."""

    def __init__(
        self, url: str, ca_file: Path, *, certificate: KeyPair | None = None, token: str | None = None
    ) -> None:
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._pool = urllib3.connection_from_url(
            url,
            ca_certs=str(ca_file),
            cert_file=str(certificate.cert_file) if certificate else None,
            key_file=str(certificate.key_file) if certificate else None,
            maxsize=16,
            retries=False,
        )

    @classmethod
    def from_kubeconfig(cls, kubeconfig: Path) -> Self:
        """A client for a kubeconfig that `ApiServer` wrote, perhaps in another process."""
        config = yaml.safe_load(kubeconfig.read_bytes())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        url, ca_file = cluster["server"], Path(cluster["certificate-authority"])
        if "token" in user:
            return cls(url, ca_file, token=user["token"])
        pair = KeyPair(Path(user["client-certificate"]), Path(user["client-key"]))
        return cls(url, ca_file, certificate=pair)

    def get(self, path: str, **query: str) -> Json:
        return self.request("GET", path, query=query)

    def find(self, path: str) -> Json | None:
        """Like `get`, but None for an object that does not exist."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def text(self, path: str, **query: str) -> str:
        """For answers that are not JSON, such as logs and probes."""
        return self._send("GET", path, query).data.decode()

    def create(self, collection: str, body: Json, **query: str) -> Json:
        return self.request("POST", collection, body, query=query)

    def replace(self, path: str, body: Json, **query: str) -> Json:
        return self.request("PUT", path, body, query=query)

    def apply(self, path: str, body: Json, manager: str = "testbed", **query: str) -> Json:
        """Server-side apply, forced, to the object at `path`."""
        return self.patch(
            path, body, "application/apply-patch+yaml", fieldManager=manager, force="true", **query
        )

    def patch(
        self, path: str, body: Json | list[Json], content_type: str = MERGE_PATCH, **query: str
    ) -> Json:
        return self.request("PATCH", path, body, content_type, query)

    def delete(self, path: str, **query: str) -> Json:
        return self.request("DELETE", path, query=query)

    def watch(self, collection: str, timeout: int = 60, **query: str) -> Generator[Json, None, None]:
        """Events (`type`, `object`) until `timeout` seconds are over. The watch is open on return.

        Unless a `resourceVersion` is given, it begins with an ADDED event for each existing object.
        """
        query = {"watch": "true", "timeoutSeconds": str(timeout), "resourceVersion": "0"} | query
        return _events(self._send("GET", collection, query, timeout=timeout + 30))

    def request(
        self,
        method: str,
        path: str,
        body: Json | list[Json] | None = None,
        content_type: str = "application/json",
        query: Mapping[str, str] | None = None,
    ) -> Json:
        payload = None if body is None else json.dumps(body)
        answer: Json = json.loads(self._send(method, path, query, payload, content_type).data)
        return answer

    def close(self) -> None:
        self._pool.close()

    def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        payload: str | None = None,
        content_type: str = "application/json",
        timeout: float = 60,
    ) -> urllib3.BaseHTTPResponse:
        response = self._pool.urlopen(
            method,
            f"{path}?{urlencode(query)}" if query else path,
            body=payload,
            headers=self._headers | {"Content-Type": content_type},
            timeout=timeout,
            preload_content=False,
        )
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}", response.data.decode(errors="replace"))
        return response


def _events(response: urllib3.BaseHTTPResponse) -> Generator[Json, None, None]:
    try:
        yield from map(json.loads, response)
    finally:
        response.close()
