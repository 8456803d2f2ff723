"""Short-lived tokens of another service account."""

import time

from agent.kube.client import Client
from agent.kube.resources import SERVICE_ACCOUNTS

_LIFETIME = 600  # the shortest that the API server grants


class BorrowedToken:
    """Reused while it lasts, so that retries against the kubelet put no load on the API server."""

    def __init__(self, client: Client, namespace: str, account: str) -> None:
        self._client = client
        self._path = SERVICE_ACCOUNTS.within(namespace).path(account) + "/token"
        self._token = ""
        self._renew_at = 0.0

    async def __call__(self) -> str:
        if time.monotonic() >= self._renew_at:
            answer = await self._client.request(
                "POST", self._path, body={"spec": {"expirationSeconds": _LIFETIME}}
            )
            self._token = answer["status"]["token"]
            self._renew_at = time.monotonic() + _LIFETIME * 0.8
        return self._token
