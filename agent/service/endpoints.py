"""`/healthz`, `/readyz`, `/metrics`, and debug pages for callers on loopback."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web

from agent.service.status import Status

_LOOPBACK = ("127.0.0.1", "::1", "::ffff:127.0.0.1")


def _application(status: Status) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        # Every wait has a time limit and a failed task ends the process. So the only fault that a
        # restart cures is a blocked event loop, and then this answer does not come.
        return web.Response(text=f"{status.state}\n")

    async def readyz(_: web.Request) -> web.Response:
        stale = status.stale()
        lines = ["stale" if stale else status.state]
        lines += [f"{subject}: {problem}" for subject, problem in (stale or status.troubles()).items()]
        return web.Response(status=503 if stale else 200, text="\n".join(lines) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        # First, because importing a package that another thread is importing can fail in both.
        await status.loaded.wait()
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def debug(request: web.Request) -> web.Response:
        # These pages name pods, which the rest of the cluster has no business reading.
        page = status.debug_pages.get(request.match_info["name"])
        if page is None or request.remote not in _LOOPBACK:
            raise web.HTTPNotFound
        return web.json_response(page())

    app = web.Application()
    pages = {"/healthz": healthz, "/readyz": readyz, "/metrics": metrics, "/debug/{name}": debug}
    app.add_routes(web.get(path, page) for path, page in pages.items())
    return app


@asynccontextmanager
async def serve(sockets: Iterable[socket.socket], status: Status) -> AsyncIterator[None]:
    runner = web.AppRunner(_application(status), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        for listener in sockets:
            await web.SockSite(runner, listener).start()
        yield
    finally:
        await runner.cleanup()
