"""The kubelet settings that decide how it aligns pods."""

from dataclasses import dataclass

from agent.core.types import Json

TOPOLOGY_POLICIES = ("none", "best-effort", "restricted", "single-numa-node")
SCOPES = ("container", "pod")
CPU_POLICIES = ("none", "static")
MEMORY_POLICIES = ("None", "Static")
_DEFAULT_MAX_NUMA_NODES = 8
_GO_TRUE = ("1", "t", "true")


@dataclass(frozen=True, slots=True)
class Policy:
    """None means unknown, which is not the same as the kubelet's default."""

    topology: str | None = None
    scope: str = "container"
    max_numa_nodes: int = _DEFAULT_MAX_NUMA_NODES
    prefer_closest: bool = False
    cpu_manager: str | None = None
    memory_manager: str | None = None
    cpu_options: frozenset[str] = frozenset()  # those that are switched on


def parse_policy(config: Json) -> Policy:
    """Read a KubeletConfiguration. Raises ValueError on a value that the kubelet would refuse."""
    options = _options(config, "topologyManagerPolicyOptions")
    limit = options.get("max-allowable-numa-nodes", str(_DEFAULT_MAX_NUMA_NODES))
    if not limit.isdecimal():
        raise ValueError(f"max-allowable-numa-nodes is {limit!r}, not a number")
    return Policy(
        topology=_choice(config, "topologyManagerPolicy", TOPOLOGY_POLICIES),
        scope=_choice(config, "topologyManagerScope", SCOPES),
        max_numa_nodes=int(limit),
        prefer_closest=options.get("prefer-closest-numa-nodes") in _GO_TRUE,
        cpu_manager=_choice(config, "cpuManagerPolicy", CPU_POLICIES),
        memory_manager=_choice(config, "memoryManagerPolicy", MEMORY_POLICIES),
        cpu_options=frozenset(
            name for name, value in _options(config, "cpuManagerPolicyOptions").items() if value in _GO_TRUE
        ),
    )


def _choice(config: Json, key: str, choices: tuple[str, ...]) -> str:
    value = config.get(key) or choices[0]
    if value not in choices:
        raise ValueError(f"{key} is {value!r}, not one of {', '.join(choices)}")
    return str(value)


def _options(config: Json, key: str) -> dict[str, str]:
    options = config.get(key) or {}
    if not isinstance(options, dict):
        raise ValueError(f"{key} is not a mapping")
    return {str(name): str(value).lower() for name, value in options.items()}
