"""The kubelet's configuration, from its file and drop-ins or from its `/configz` endpoint."""

import json
import ssl
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp

from agent.core.errors import Problem, Refused
from agent.core.types import Json

OTHER_SOURCES = (
    "give the kubelet's config file (Helm value topologyUpdater.kubeletConfigPath), "
    "or set --topology-manager-policy and --topology-manager-scope"
)
_RIGHT_FILE = "point -kubelet-config-uri at the file that the kubelet's --config names"
_TIMEOUT = aiohttp.ClientTimeout(total=3)


def read_config_files(main: Path | None, drop_ins: Path | None) -> Json:
    """Drop-ins override the main file in the order of their names. Mappings merge; the rest is replaced."""
    if drop_ins and not drop_ins.is_dir():
        raise Refused(
            f"the kubelet's drop-in folder {drop_ins} does not exist", "correct --kubelet-config-dir"
        )
    config = _read_file(main) if main else {}
    if main and not config:
        # All defaults would switch the scheduler's filter off, and no kubelet starts on an empty file.
        raise Refused(f"{main} is empty", _RIGHT_FILE)
    for path in sorted(drop_ins.rglob("*.conf") if drop_ins else ()):
        for key, value in _read_file(path).items():
            both = isinstance(value, dict) and isinstance(config.get(key), dict)
            config[key] = config[key] | value if both else value
    return config


def _read_file(path: Path) -> Json:
    import yaml

    try:
        text = path.read_text(encoding="utf-8-sig")
        # JSON indented with tabs is not YAML to PyYAML. The name tells nothing, since a mount changes it.
        config = json.loads(text) if text.lstrip().startswith("{") else yaml.safe_load(text) or {}
    except OSError as error:
        raise Refused(f"cannot read {path}: {error.strerror}", _RIGHT_FILE) from error
    except (ValueError, yaml.YAMLError) as error:
        raise Refused(f"{path} is not valid YAML or JSON in UTF-8", _RIGHT_FILE) from error
    # A kubeconfig is often called kubelet.conf too, and would read as all defaults.
    if not isinstance(config, dict) or config.get("kind", "KubeletConfiguration") != "KubeletConfiguration":
        raise Refused(f"{path} is not a KubeletConfiguration", _RIGHT_FILE)
    return config


async def read_configz(
    url: str, tls: ssl.SSLContext, token_file: Path, narrow_token: Callable[[], Awaitable[str]] | None
) -> Json:
    """Our own token goes only to a kubelet whose certificate verifies.

    Any other gets `narrow_token`, which is good for nothing but reading this endpoint.
    """
    try:
        return await _fetch(url, tls, _read_token(token_file))
    except Refused:
        if not narrow_token:
            raise
    return await _fetch(url, False, await narrow_token())


def _read_token(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise Refused(
            f"cannot read the token in {path}", f"correct -api-auth-token-file, or {OTHER_SOURCES}"
        ) from error


async def _fetch(url: str, tls: ssl.SSLContext | bool, token: str) -> Json:
    headers = {"Authorization": f"Bearer {token}"}
    try:
        async with (
            aiohttp.ClientSession(timeout=_TIMEOUT) as session,
            session.get(url, ssl=tls, headers=headers, allow_redirects=False) as response,
        ):
            if response.status != 200:
                kind = Refused if response.status < 500 else Problem
                fix = f"grant get on nodes/configz (Kubernetes 1.33 and later), or {OTHER_SOURCES}"
                raise kind(f"{url} answered {response.status}", fix)
            return dict((await response.json(content_type=None))["kubeletconfig"])
    except aiohttp.ClientConnectorCertificateError:
        raise Refused(
            f"the certificate of {url} does not verify, so no token was sent",
            f"set --configz-service-account or --kubelet-ca-file, or {OTHER_SOURCES}",
        ) from None
    except (aiohttp.ClientError, OSError, ValueError, KeyError, TypeError) as error:
        raise Problem(
            f"no configuration from {url}: {type(error).__name__}",
            f"check that the pod may reach the kubelet's port, or {OTHER_SOURCES}",
        ) from None
