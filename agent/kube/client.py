"""Raw JSON requests to the API server. Every failure leaves here as a Problem."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress

import aiohttp

from agent import __version__
from agent.core.errors import InputError, Problem
from agent.core.types import Json
from agent.kube.credentials import Credentials, load_credentials
from agent.kube.errors import Unavailable, error_for
from agent.kube.resources import Resource

MANAGER = "topology-agent"
_WRITE = {"fieldManager": MANAGER}
# The limit is on silence, not on the whole, so that a long list can take its time.
_TIMEOUT = aiohttp.ClientTimeout(connect=4, sock_read=30)
_WRITE_TIMEOUT = aiohttp.ClientTimeout(total=8, connect=4)
_CREDENTIALS_LAST = 300.0  # a projected token is rotated with at least twice this left
_PAGE = 500

Query = Mapping[str, str]


def accept(kind: str, *, metadata_only: bool) -> str:
    return f"application/json;as={kind};g=meta.k8s.io;v=v1" if metadata_only else "application/json"


def _is_stored_object(part: Json) -> bool:
    """Lists and embedded templates have metadata too, but no UID."""
    return isinstance(metadata := part.get("metadata"), dict) and "uid" in metadata


class Client:
    def __init__(
        self, session: aiohttp.ClientSession, credentials: Credentials, source: tuple[str | None, str | None]
    ):
        self._session = session
        self._source = source
        self._renew_at = time.monotonic() + _CREDENTIALS_LAST
        self.credentials = credentials

    async def get(self, resource: Resource, name: str) -> Json:
        return await self.request("GET", resource.path(name))

    async def pages(
        self,
        resource: Resource,
        query: Query | None = None,
        *,
        metadata_only: bool = False,
        keep: Callable[[Json], object] | None = None,
    ) -> AsyncIterator[Json]:
        """A list, page by page, so that a large one is never in memory whole.

        `keep` replaces each item as soon as it is decoded: the server's cache may send them all in one page.
        """
        query = {"limit": str(_PAGE), **(query or {})}
        wanted = accept("PartialObjectMetadataList", metadata_only=metadata_only)

        def ask() -> asyncio.Task[Json]:
            headers = {"Accept": wanted}
            return asyncio.create_task(self.request("GET", resource.path(), query, None, headers, keep))

        coming = ask()
        try:
            while True:
                page = await coming
                page["items"] = page.get("items") or []
                if token := page["metadata"].get("continue"):
                    query.pop("resourceVersion", None)
                    query["continue"] = token
                    coming = ask()
                    await asyncio.sleep(0)  # sends it, so that the server works while the caller does
                yield page
                if not token:
                    return
        finally:
            coming.cancel()

    async def create(self, resource: Resource, body: Json) -> Json:
        return await self.request("POST", resource.path(), _WRITE, body)

    async def replace(self, resource: Resource, body: Json) -> Json:
        return await self.request("PUT", resource.path(body["metadata"]["name"]), _WRITE, body)

    async def merge(self, resource: Resource, name: str, patch: Json, query: Query | None = None) -> Json:
        """A JSON merge patch: lists are replaced whole, and None removes a key."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return await self.request("PATCH", resource.path(name), {**_WRITE, **(query or {})}, patch, headers)

    async def delete(self, resource: Resource, name: str, uid: str) -> Json:
        """Raises Conflict if the name has passed to another object."""
        return await self.request("DELETE", resource.path(name), body={"preconditions": {"uid": uid}})

    async def request(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
        keep: Callable[[Json], object] | None = None,
    ) -> Json:
        hook = keep and (lambda part: keep(part) if _is_stored_object(part) else part)
        limit = _TIMEOUT if method == "GET" else _WRITE_TIMEOUT
        async with await self.open(method, path, query, body, headers, limit) as response:
            with self.translating_errors():
                answer: Json = json.loads(await response.read(), object_hook=hook)
        return answer

    async def open(
        self,
        method: str,
        path: str,
        query: Query | None,
        body: Json | None,
        headers: Mapping[str, str] | None,
        limit: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        """A successful response whose body is still to be read."""
        if time.monotonic() >= self._renew_at:
            await self._renew()
        renewed = False
        while True:
            used = self.credentials
            sent = {"Content-Type": "application/json", **(headers or {})}
            if used.authorization:
                sent["Authorization"] = used.authorization
            with self.translating_errors():
                response = await self._session.request(
                    method,
                    used.server + path,
                    params=query,
                    data=None if body is None else json.dumps(body, separators=(",", ":")).encode(),
                    headers=sent,
                    timeout=limit,
                    ssl=used.tls,
                    server_hostname=used.server_name,
                    proxy=used.proxy,
                    allow_redirects=False,
                )
                if response.status < 300:
                    return response
                async with response:
                    problem = await _problem_in(response)
            if response.status != 401 or renewed:
                raise problem
            await self._renew()
            renewed = True

    async def _renew(self) -> None:
        self._renew_at = time.monotonic() + _CREDENTIALS_LAST
        # A file that is being rewritten must not end a daemon; the old credentials may still work.
        with suppress(InputError):
            self.credentials = await load_credentials(*self._source)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Not repr(): aiohttp's errors carry the request's headers.
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise Unavailable(
                f"no answer from the API server at {self.credentials.server}: {reason}",
                "check that it is up, and that no network policy blocks the way to it",
            ) from None


async def _problem_in(response: aiohttp.ClientResponse) -> Problem:
    message = (await response.text(errors="replace")).strip()
    with suppress(ValueError, KeyError, TypeError):
        message = json.loads(message)["message"]
    wait = response.headers.get("Retry-After", "")
    return error_for(response.status, message[:500], min(int(wait), 60) if wait.isdecimal() else 0)


@asynccontextmanager
async def connect(kubeconfig: str | None = None, context: str | None = None) -> AsyncIterator[Client]:
    credentials = await load_credentials(kubeconfig, context)
    # An idle connection is kept, so that a write after a quiet spell pays for no handshake.
    connector = aiohttp.TCPConnector(keepalive_timeout=80)
    agent = {"User-Agent": f"{MANAGER}/{__version__}"}
    async with aiohttp.ClientSession(connector=connector, headers=agent) as session:
        yield Client(session, credentials, (kubeconfig, context))
