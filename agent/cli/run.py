"""`topology-agent run`, also installed as `nfd-topology-updater`."""

import os
import signal
import sys
from dataclasses import fields
from typing import Any

from agent import __version__
from agent.cli.goflags import Flag, boolean, duration, integer, one_of, parse_flags
from agent.core.policy import CPU_POLICIES, MEMORY_POLICIES, SCOPES, TOPOLOGY_POLICIES
from agent.updater.settings import Settings

_KLOG_SWITCHES = (
    "add_dir_header alsologtostderr legacy_stderr_threshold_behavior logtostderr one_output skip_headers "
    "skip_log_headers"
)
_KLOG_VALUES = (
    "alsologtostderrthreshold log_backtrace_at log_dir log_file log_file_max_size stderrthreshold vmodule"
)

FLAGS = {
    "config": Flag(str, "YAML file with excludeList; it need not exist"),
    "kubeconfig": Flag(str, "kubeconfig file, in place of the pod's service account"),
    "port": Flag(integer, "port for /healthz, /readyz and /metrics"),
    "listen-address": Flag(str, "addresses for that port, with commas, in place of all"),
    "sleep-interval": Flag(duration, "safety poll between events; 0 switches it off"),
    "oneshot": Flag(boolean, "exit after the first update"),
    "no-publish": Flag(boolean, "print the object in place of writing it"),
    "watch-namespace": Flag(str, "count only this namespace's pods, which hides what others use"),
    "pods-fingerprint": Flag(boolean, "publish the pod fingerprint that the scheduler's cache needs"),
    "scheduler-informer": Flag(one_of("dedicated", "shared"), "the scheduler cache's informerMode"),
    "scheduler-cache-resync": Flag(duration, "its cacheResyncPeriodSeconds, to have waiting pods retried"),
    "omit-unmanaged": Flag(boolean, "leave out CPU and memory whose manager is off, as KAI needs"),
    "sysfs": Flag(str, "the host's /sys"),
    "nccl-topology": Flag(str, "the vendor's NCCL XML, for a VM whose sysfs hides the wiring"),
    "nvidia-driver-root": Flag(str, "folder to find libnvidia-ml.so.1 under, in place of the loader's path"),
    "podresources-socket": Flag(str, "the kubelet's pod-resources socket"),
    "kubelet-state-dir": Flag(str, "ignored: watch events do its job"),
    "kubelet-config-uri": Flag(
        str, "file:// or https:// URI, in place of https://$NODE_ADDRESS:10250/configz"
    ),
    "kubelet-config-dir": Flag(str, "the kubelet's drop-in folder, read after a file:// URI"),
    "kubelet-ca-file": Flag(str, "CA of the kubelet's certificate, in place of the cluster's"),
    "api-auth-token-file": Flag(str, "token for a kubelet whose certificate verifies"),
    "configz-service-account": Flag(str, "account whose short-lived token may go to any other kubelet"),
    "topology-manager-policy": Flag(one_of(*TOPOLOGY_POLICIES), "overrides the kubelet's configuration"),
    "topology-manager-scope": Flag(one_of(*SCOPES), "likewise"),
    "cpu-manager-policy": Flag(one_of(*CPU_POLICIES), "likewise"),
    "memory-manager-policy": Flag(one_of(*MEMORY_POLICIES), "likewise"),
    "log-format": Flag(one_of("text", "json"), "text or json"),
    "v": Flag(integer, "from 4 on, log every scan"),
    "version": Flag(boolean, "print the version"),
    "help": Flag(boolean),
    "h": Flag(boolean),
    **dict.fromkeys(_KLOG_SWITCHES.split(), Flag(boolean)),
    **dict.fromkeys(_KLOG_VALUES.split(), Flag(str)),
}


def run(program: str, arguments: list[str]) -> int:
    # Until the event loop takes over. As process 1 of a container, we would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    given: dict[str, Any] = {
        name.replace("-", "_"): value for name, value in parse_flags(arguments, FLAGS).items()
    }
    if given.get("help") or given.get("h"):
        print(_usage(program))
        return 0
    if given.get("version"):
        print(program, __version__)
        return 0
    settings = Settings(
        **{field.name: given[field.name] for field in fields(Settings) if field.name in given}
    )
    settings.check()

    from agent.service.logs import configure_logs
    from agent.service.process import listen, run_daemon

    sockets = listen(settings.listen_address, settings.port)
    configure_logs(settings.log_format, verbose=settings.v >= 4)
    run_daemon("agent.updater.daemon", settings, sockets)
    sys.stdout.flush()
    return 0


def _usage(program: str) -> str:
    defaults = Settings()
    lines = [
        f"Usage: {program}{' run' if program == 'topology-agent' else ''} [flags]",
        "",
        "Keep this node's NodeResourceTopology right. Flags take one dash or two; klog's are accepted.",
        "The environment gives NODE_NAME, and NODE_ADDRESS for the kubelet's /configz.",
        "",
    ]
    for name, flag in FLAGS.items():
        if flag.help:
            default = getattr(defaults, name.replace("-", "_"), None)
            shown = f"{default:g}s" if isinstance(default, float) else "true" if default is True else default
            lines.append(f"  -{name:<25} {flag.help}" + (f" (default {shown})" if default else ""))
    return "\n".join(lines)
