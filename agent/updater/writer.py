"""Writes the NRT in place, with whichever verbs the role has."""

import logging
from contextlib import suppress
from datetime import UTC, datetime

from agent.core.nrt import PREFIX
from agent.core.types import Json
from agent.kube.client import Client
from agent.kube.crd import crd_missing
from agent.kube.errors import Conflict, Forbidden, NotFound
from agent.kube.resources import NRTS

log = logging.getLogger(__name__)

_TOUCHED = PREFIX + "touched"  # an annotation whose only meaning is that it changes
_BODY = ("attributes", "topologyPolicies", "zones")
# Ours, and what resource-topology-exporter leaves: the scheduler would fall back on its old fingerprint.
_OWN_KEYS = (PREFIX, "topology.node.k8s.io/fingerprint", "k8stopoawareschedwg/")


def content(nrt: Json) -> Json:
    """The part of an NRT that this agent answers for."""
    meta = nrt["metadata"]
    view: Json = {key: nrt.get(key) or [] for key in _BODY}
    for part in ("labels", "annotations"):
        view[part] = {
            key: value for key, value in (meta.get(part) or {}).items() if key.startswith(_OWN_KEYS)
        }
    view["annotations"].pop(_TOUCHED, None)
    return view | {"ownerReferences": meta.get("ownerReferences") or []}


class Writer:
    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self._name = name
        self._can_patch = True
        self._owner_refused: object = None

    async def read(self) -> Json | None:
        """For roles that may not watch. One that may not even get is shown the object by an empty patch."""
        with suppress(NotFound):
            try:
                return await self._client.get(NRTS, self._name)
            except Forbidden:
                return await self._client.merge(NRTS, self._name, {}, {"dryRun": "All"})
        return None

    async def write(self, desired: Json, current: Json | None) -> Json:
        with suppress(Conflict):
            return await self._write_over(desired, current)
        return await self._write_over(desired, await self.read())

    async def _write_over(self, desired: Json, current: Json | None) -> Json:
        if current:
            with suppress(NotFound):
                return await self._update(desired, current)
        try:
            return await self._client.create(NRTS, desired)
        except NotFound:
            raise crd_missing(NRTS) from None

    async def touch(self) -> Json:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        return await self._send({"metadata": {"labels": {}, "annotations": {_TOUCHED: now}}})

    async def _update(self, desired: Json, current: Json) -> Json:
        wanted, held = content(desired), content(current)
        meta: Json = {part: dict.fromkeys(held[part]) | wanted[part] for part in ("labels", "annotations")}
        # So that a write which timed out cannot land on top of a later one.
        meta["resourceVersion"] = current["metadata"]["resourceVersion"]
        patch = {key: wanted[key] for key in _BODY} | {"metadata": meta}
        owners = wanted["ownerReferences"]
        if owners and owners not in (held["ownerReferences"], self._owner_refused):
            try:
                return await self._send(patch | {"metadata": meta | {"ownerReferences": owners}})
            except Forbidden as refusal:
                if "ownerRef" not in refusal.cause:
                    raise
                self._owner_refused = owners
                log.warning(
                    "keeping the NRT's old owner, so it may outlive its Node; fix: grant delete on NRTs"
                )
        return await self._send(patch)

    async def _send(self, patch: Json) -> Json:
        """A merge patch replaces each list whole, whoever wrote it. Apply would keep another's owner."""
        if not self._can_patch:
            try:
                return await self._replace(patch)
            except Forbidden as refusal:
                self._can_patch = "ownerRef" not in refusal.cause  # the role may have changed
                raise
        try:
            return await self._client.merge(NRTS, self._name, patch)
        except Forbidden as refusal:
            if "cannot patch" not in refusal.cause:
                raise
            try:
                stored = await self._replace(patch)
            except Forbidden as second:
                raise (second if "ownerRef" in second.cause else refusal) from None
            self._can_patch = False
            return stored

    async def _replace(self, patch: Json) -> Json:
        """The same change, for nfd-topology-updater's old role, which has update but not patch."""
        current = await self._client.get(NRTS, self._name)
        meta = current["metadata"] | patch["metadata"]
        for part in ("labels", "annotations"):
            merged = (current["metadata"].get(part) or {}) | meta[part]
            meta[part] = {key: value for key, value in merged.items() if value is not None}
        return await self._client.replace(NRTS, current | patch | {"metadata": meta})
