"""Learns the kubelet's policy at start, and again whenever the kubelet restarts."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from agent.core.errors import InputError, Refused
from agent.core.policy import Policy, parse_policy
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.credentials import trusting
from agent.kube.tokens import BorrowedToken
from agent.kubelet.config import read_config_files, read_configz
from agent.service.retry import Retry
from agent.service.status import Status
from agent.service.wakeup import Wakeup
from agent.updater.settings import Settings

log = logging.getLogger(__name__)


class PolicySource:
    def __init__(
        self, settings: Settings, status: Status, client: Client, on_change: Callable[[], None]
    ) -> None:
        self._settings = settings
        self._status = status
        self._on_change = on_change
        self._uri = settings.config_uri
        ca_file = settings.kubelet_ca_file or client.credentials.ca_file
        try:
            self._tls = trusting(ca_file)
        except OSError as error:
            raise InputError(
                f"cannot load {ca_file}: {error.strerror}", "correct --kubelet-ca-file"
            ) from error
        account = settings.configz_service_account
        namespace = client.credentials.namespace or settings.namespace or "default"
        self._narrow_token = BorrowedToken(client, namespace, account) if account else None
        stated = {
            "topologyManagerPolicy": settings.topology_manager_policy,
            "topologyManagerScope": settings.topology_manager_scope,
            "cpuManagerPolicy": settings.cpu_manager_policy,
            "memoryManagerPolicy": settings.memory_manager_policy,
        }
        self._stated = {key: value for key, value in stated.items() if value}
        self._read_policy: Policy | None = None
        self.refresh = Wakeup()
        self.tried = asyncio.Event()

    def policy(self, published: Policy) -> Policy:
        """Until the configuration is read, settings count, and then what the NRT already says."""
        if self._read_policy:
            return self._read_policy
        settings = self._settings
        return replace(
            published,
            topology=settings.topology_manager_policy or published.topology,
            scope=settings.topology_manager_scope or published.scope,
            cpu_manager=settings.cpu_manager_policy or None,
            memory_manager=settings.memory_manager_policy or None,
        )

    async def run(self) -> None:
        if not (self._uri or self._settings.kubelet_config_dir):
            self.tried.set()
            return
        while True:
            await Retry(self._status, "kubelet config", sleep=self.refresh.wait)(self._learn)
            await self.refresh.wait()

    async def _learn(self) -> None:
        source = self._uri or self._settings.kubelet_config_dir
        try:
            policy = parse_policy(await self._read() | self._stated)
        except ValueError as error:
            raise Refused(f"in {source}, {error}", "correct it, or override it with a flag") from error
        finally:
            self.tried.set()
        if policy != self._read_policy:
            self._read_policy = policy
            log.info("read the kubelet config from %s", source)
            self._on_change()

    async def _read(self) -> Json:
        uri, settings = urlsplit(self._uri), self._settings
        if uri.scheme == "https":
            return await read_configz(
                self._uri, self._tls, Path(settings.api_auth_token_file), self._narrow_token
            )
        return read_config_files(
            Path(unquote(uri.path)) if uri.path else None,
            Path(settings.kubelet_config_dir) if settings.kubelet_config_dir else None,
        )
