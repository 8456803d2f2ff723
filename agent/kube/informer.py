"""A local copy of some objects, kept current by a list and then a watch."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

import aiohttp

from agent.core.errors import Problem
from agent.core.types import Json
from agent.kube.client import Client, Query, accept
from agent.kube.crd import crd_missing
from agent.kube.errors import Expired, Forbidden, NotFound, Unavailable
from agent.kube.resources import Resource

T = TypeVar("T")
R = TypeVar("R")

# A live watch gets a bookmark about once a minute. One that is silent for longer is renewed.
SILENCE_LIMIT = 90.0
_FORBIDDEN_RETRY = 60.0
_LIFETIME = 1800  # seconds after which the server is asked to end a watch, at the least
_SHORT_LIVED = 10.0
_LONGEST_PAUSE = 4


class Retrier(Protocol):
    def __call__(self, attempt: Callable[[], Awaitable[R]]) -> Awaitable[R]: ...


def key_of(obj: Json) -> str:
    meta = obj["metadata"]
    return f"{meta['namespace']}/{meta['name']}" if "namespace" in meta else str(meta["name"])


class Informer(Generic[T]):
    """`parse` cuts an object down to what is kept. `on_change` gets its key, or None if any may differ."""

    def __init__(
        self,
        client: Client,
        resource: Resource,
        parse: Callable[[Json], T],
        on_change: Callable[[str | None], None],
        query: Query | None = None,
        *,
        metadata_only: bool = False,
        if_forbidden: str = "",
    ) -> None:
        self._client = client
        self._resource = resource
        self._parse = parse
        self._on_change = on_change
        self._query = dict(query or {})
        self._metadata_only = metadata_only
        self._if_forbidden = if_forbidden
        self._version: str | None = None
        self._refused_since = -_FORBIDDEN_RETRY  # the last attempt that ended in another way
        self._lifetime = random.randint(_LIFETIME, 2 * _LIFETIME)
        self.items: dict[str, T] = {}  # in order of arrival
        self.listed = False  # `items` has been filled at least once
        self.watching = False  # `items` is current
        self.forbidden = False
        self.answered = asyncio.Event()  # the server has given the objects, or said why not

    async def run(self, retry: Retrier) -> None:
        pause = 0
        while True:
            response = await retry(self._connect)
            began = time.monotonic()
            async with response:
                with suppress(Problem), self._client.translating_errors():
                    await self._follow(response)
            self.watching = False
            self._refused_since = time.monotonic()
            lasted = self._refused_since - began
            # A server that goes down drops every agent's watch at once, and a sick one does so repeatedly.
            pause = min(2 * pause or 1, _LONGEST_PAUSE) if lasted < _SHORT_LIVED else 1
            if lasted < self._lifetime:
                await asyncio.sleep(random.uniform(pause // 2, pause))

    async def _connect(self) -> aiohttp.ClientResponse:
        try:
            if self._version is None:
                await self._list()
            response = await self._open_watch()
        except Forbidden as error:
            self._version = None
            self._set_forbidden(True)
            # A server that has just started refuses for a moment; a role that lacks the verb, for good.
            wait = min(time.monotonic() - self._refused_since, _FORBIDDEN_RETRY)
            cause = f"not allowed to watch {self._resource.plural}{self._if_forbidden}"
            raise Forbidden(
                cause, f"grant list and watch on {self._resource.plural}", retry_after=wait
            ) from error
        except NotFound:
            self._version, self.items = None, {}
            self.answered.set()
            self._on_change(None)
            raise crd_missing(self._resource) from None
        except Expired:
            self._version = None
            raise
        except Unavailable:
            self._refused_since = time.monotonic()
            raise
        self.watching = True
        if self.forbidden or not self.answered.is_set():
            self._set_forbidden(False)
        return response

    def _set_forbidden(self, forbidden: bool) -> None:
        self.forbidden = forbidden
        self.answered.set()
        self._on_change(None)

    async def _list(self) -> None:
        items: dict[str, T] = {}
        async for page in self._client.pages(
            self._resource,
            self._query,
            metadata_only=self._metadata_only,
            keep=lambda obj: (key_of(obj), self._parse(obj)),
        ):
            items.update(page["items"])
            version = page["metadata"]["resourceVersion"]
        # Only the first list may come from a lagging cache: a later one must not go back in time.
        self._query.pop("resourceVersion", None)
        self.items, self._version, self.listed = items, version, True
        self._on_change(None)

    async def _open_watch(self) -> aiohttp.ClientResponse:
        query = self._query | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version or "",
            "timeoutSeconds": str(self._lifetime + 1),
        }
        headers = {"Accept": accept("PartialObjectMetadata", metadata_only=self._metadata_only)}
        limit = aiohttp.ClientTimeout(connect=4, sock_read=SILENCE_LIMIT)
        with self._client.translating_errors():
            async with asyncio.timeout(8):
                return await self._client.open("GET", self._resource.path(), query, None, headers, limit)

    async def _follow(self, response: aiohttp.ClientResponse) -> None:
        async for line in _lines(response.content):
            event = json.loads(line)
            kind, obj = event["type"], event["object"]
            if kind == "ERROR":
                self._version = None
                return
            self._version = obj["metadata"]["resourceVersion"]
            if kind == "BOOKMARK":
                continue
            key = key_of(obj)
            if kind == "DELETED":
                self.items.pop(key, None)
            else:
                self.items[key] = self._parse(obj)
            self._on_change(key)


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """aiohttp's own line reader refuses lines as long as a large pod."""
    rest = b""
    async for chunk in stream.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
