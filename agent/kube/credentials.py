"""Where the API server is and who we are: from the pod's service account, or from a kubeconfig."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from agent.core.errors import InputError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True, slots=True)
class Credentials:
    server: str
    tls: ssl.SSLContext
    namespace: str  # empty if a kubeconfig names none
    ca_file: str | None = None
    authorization: str | None = field(default=None, repr=False)
    server_name: str | None = None
    proxy: str | None = None


async def load_credentials(kubeconfig: str | None, context: str | None = None) -> Credentials:
    """Read them afresh, so that calling again picks up a rotated token."""
    if kubeconfig or context or "KUBECONFIG" in os.environ or "KUBERNETES_SERVICE_HOST" not in os.environ:
        return await _from_kubeconfig(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config", context)
    return _from_service_account()


def trusting(ca_file: str | None) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=ca_file)
    # Like kubectl, accept CAs that lack the extensions which Python 3.13 began to insist on.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return tls


def _from_service_account() -> Credentials:
    # Not through the `kubernetes` package: importing it would add half again to the daemon's memory.
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    ca_file = str(SERVICE_ACCOUNT / "ca.crt")
    try:
        return Credentials(
            server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            tls=trusting(ca_file),
            namespace=(SERVICE_ACCOUNT / "namespace").read_text().strip(),
            ca_file=ca_file,
            authorization="Bearer " + (SERVICE_ACCOUNT / "token").read_text().strip(),
        )
    except OSError as error:
        raise InputError(
            f"cannot read the service account in {SERVICE_ACCOUNT}: {error.strerror}",
            "set automountServiceAccountToken: true, or pass --kubeconfig",
        ) from error


def _any_exists(paths: str) -> bool:
    # Path.exists raises where a folder may not be searched.
    return any(os.path.exists(os.path.expanduser(each)) for each in paths.split(os.pathsep))  # noqa: PTH110, PTH111


async def _from_kubeconfig(path: str, context: str | None) -> Credentials:
    fix = "pass a working file with --kubeconfig, or set KUBECONFIG"
    if not _any_exists(path):
        raise InputError(f"there is no kubeconfig at {path}", fix)

    import yaml
    from kubernetes.aio.client import Configuration
    from kubernetes.aio.config import ConfigException, load_kube_config

    config = Configuration()
    try:
        loader = await load_kube_config(path, context, config, persist_config=False)
        tls = trusting(config.ssl_ca_cert)
        if config.cert_file:
            tls.load_cert_chain(config.cert_file, config.key_file)
    except yaml.YAMLError:
        # The parser's message quotes the line, which may hold a token.
        raise InputError(f"kubeconfig {path} is not valid YAML", fix) from None
    except (ConfigException, OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"cannot use kubeconfig {path}: {error}", fix) from error
    if not config.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return Credentials(
        server=config.host,
        tls=tls,
        namespace=loader.current_context["context"].get("namespace", ""),
        ca_file=config.ssl_ca_cert,
        authorization=config.api_key.get("BearerToken", "").strip() or None,
        server_name=config.tls_server_name,
        proxy=config.proxy,
    )
