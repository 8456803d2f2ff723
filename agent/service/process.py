"""The life of a daemon: answer probes first, load the rest afterwards, leave at once on a signal."""

import asyncio
import gc
import importlib
import os
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from agent.core.errors import InputError
from agent.service.status import Status


def listen(addresses: str, port: int) -> list[socket.socket]:
    """Listen on the addresses, which commas separate, or with none on every IPv4 and IPv6 address."""
    try:
        if addresses:
            return [
                socket.create_server(
                    (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
                )
                for address in (part.strip("[] ") for part in addresses.split(","))
            ]
        if socket.has_dualstack_ipv6():
            return [socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)]
        return [socket.create_server(("", port))]
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on port {port}: {error}", "choose another port or address"
        ) from error


@contextmanager
def _without_system_certificates() -> Iterator[None]:
    """aiohttp parses them twice on import, a third of its start-up time, for contexts that we never use."""
    before = {name: os.environ.get(name) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR")}
    os.environ.update(dict.fromkeys(before, os.devnull))
    try:
        yield
    finally:
        for name, value in before.items():
            del os.environ[name]
            os.environ.update({} if value is None else {name: value})


def run_daemon(module: str, settings: object, sockets: Sequence[socket.socket]) -> None:
    """Serve the probes, then import `module` and run its `main(settings, status)` until a signal."""
    # Collecting while modules load only costs time, and what they define lives for good.
    gc.disable()
    with _without_system_certificates():
        from agent.service.endpoints import serve

    async def supervise() -> None:
        task = asyncio.current_task()
        assert task
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        status = Status()
        with suppress(asyncio.CancelledError):
            async with serve(sockets, status):
                # In a thread, so that probes are answered during the heavy imports.
                program = await asyncio.to_thread(importlib.import_module, module)
                gc.freeze()
                gc.enable()
                status.loaded.set()
                await program.main(settings, status)

    try:
        asyncio.run(supervise())
    except* InputError as group:
        raise group.exceptions[0] from None
