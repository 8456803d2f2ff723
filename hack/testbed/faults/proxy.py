"""A loopback proxy in front of the real API server, which records requests and spoils them on demand.

It never makes up a success: every object that a client gets is the real server's.
"""

import asyncio
import json
import ssl
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import aiohttp
from aiohttp import web

from testbed.apiserver import ApiServer
from testbed.client import Json
from testbed.pki import write_private
from testbed.processes import free_port

_FORWARDED = ("Accept", "Authorization", "Content-Type", "Retry-After", "User-Agent")
_EXPIRED = {"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}


@dataclass(eq=False)
class Exchange:
    at: float  # time.monotonic()
    method: str
    path: str
    is_watch: bool
    status: int | None = None  # None until it is answered

    @property
    def is_write(self) -> bool:
        return self.method != "GET"


@dataclass(eq=False)
class _Watch:
    response: web.StreamResponse
    upstream: aiohttp.ClientResponse
    silent: bool = False


def never(_: Exchange) -> bool:
    return False


class FaultProxy:
    """Use as a context manager. Assign to `holds`, `refuses` and `expires` at any time."""

    def __init__(self, api: ApiServer, on_stored: Callable[[Json], None]) -> None:
        """`on_stored` gets each object as a write has left it."""
        self._api = api
        self._on_stored = on_stored
        self._port = free_port()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._watches: set[_Watch] = set()
        self.exchanges: list[Exchange] = []
        self.holds: Callable[[Exchange], bool] = never  # it goes on later, even if its client has given up
        self.refuses: Callable[[Exchange], int | None] = never  # the status to answer with
        self.expires: Callable[[Exchange], bool] = never  # a watch that opens, then ends with a 410 event
        self.retry_after = 2  # sent with each 429

    def __enter__(self) -> Self:
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self.holds = never
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def write_kubeconfig(self, path: Path, token: str) -> Path:
        direct = self._api.kubeconfig_for(token=token).read_text()
        return write_private(path, direct.replace(self._api.url, f"https://127.0.0.1:{self._port}").encode())

    @property
    def open_watches(self) -> int:
        return sum(not watch.silent for watch in self._watches.copy())

    def silence_watches(self) -> None:
        """The open watches stay open and carry nothing more, as behind a NAT that has forgotten them."""
        for watch in self._watches.copy():
            watch.silent = True

    def end_watches(self, *, expired: bool = False) -> None:
        async def end() -> None:
            for watch in self._watches.copy():
                self._watches.discard(watch)
                if expired:
                    await _expire(watch.response)
                watch.upstream.close()

        self._run(end())

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self) -> None:
        pair = self._api.authority.issue("fault-proxy", hosts=["127.0.0.1"])
        serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        serving.load_cert_chain(pair.cert_file, pair.key_file)
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=self._api.ca_file), limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=serving).start()

    async def _stop(self) -> None:
        await self._session.close()
        await self._runner.cleanup()
        handlers = asyncio.all_tasks() - {asyncio.current_task()}
        for handler in handlers:
            handler.cancel()
        await asyncio.gather(*handlers, return_exceptions=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        exchange = Exchange(time.monotonic(), request.method, request.path, "watch" in request.query)
        self.exchanges.append(exchange)
        try:
            body = await request.read()
            while self.holds(exchange):  # noqa: ASYNC110 - another thread decides
                await asyncio.sleep(0.02)
            if status := self.refuses(exchange):
                exchange.status = status
                wait = {"Retry-After": str(self.retry_after)} if status == 429 else {}
                return web.json_response({"message": "refused by the proxy"}, status=status, headers=wait)
            return await self._forward(request, body, exchange)
        except (aiohttp.ClientError, OSError, RuntimeError):
            # The server or the client has gone. The other must see a broken connection, not an answer.
            if request.transport:
                request.transport.abort()
            return web.Response()

    async def _forward(self, request: web.BaseRequest, body: bytes, exchange: Exchange) -> web.StreamResponse:
        sent = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        url = self._api.url + request.raw_path
        async with self._session.request(request.method, url, data=body or None, headers=sent) as upstream:
            headers = {name: upstream.headers[name] for name in _FORWARDED if name in upstream.headers}
            if not exchange.is_watch or upstream.status != 200:
                answer = await upstream.read()
                if exchange.is_write and upstream.ok and "dryRun" not in request.query:
                    self._on_stored(json.loads(answer))
                exchange.status = upstream.status
                return web.Response(status=upstream.status, body=answer, headers=headers)
            watch = _Watch(web.StreamResponse(headers=headers), upstream)
            await watch.response.prepare(request)
            exchange.status = upstream.status
            if self.expires(exchange):
                await _expire(watch.response)
            else:
                await self._relay(watch)
            return watch.response

    async def _relay(self, watch: _Watch) -> None:
        self._watches.add(watch)
        try:
            async for line in watch.upstream.content:
                if not watch.silent:
                    await watch.response.write(line)
        finally:
            self._watches.discard(watch)


async def _expire(response: web.StreamResponse) -> None:
    with suppress(OSError):
        await response.write(json.dumps({"type": "ERROR", "object": _EXPIRED}).encode() + b"\n")
        await response.write_eof()
