"""A NIC's names, and the state and rate of its best port."""

import re

from agent.core.types import Json
from agent.hardware.sysfs import Sysfs

_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]+)?")
_REPRESENTOR = re.compile(r"(c[0-9]+)?pf[0-9]+(vf|sf)[0-9]+")  # a switchdev port that stands for a VF
_RDMA_STATES = {"ACTIVE": "up", "ACTIVE_DEFER": "up", "INIT": "init", "ARMED": "init", "DOWN": "down"}
_NET_STATES = {"up": "up", "down": "down", "lowerlayerdown": "down", "notpresent": "down"}
_WORST_FIRST = (None, "down", "init", "up")

_Port = tuple[str | None, float | None]  # state, Gb/s


def leading_number(text: str) -> float | None:
    """Of `16.0 GT/s PCIe` or `400 Gb/sec (4X NDR)`. None for `Unknown`, 0 and -1."""
    match = _NUMBER.match(text)
    return (float(match[0]) or None) if match else None


class Ports:
    def __init__(self, files: Sysfs, function: str, entries: list[str]) -> None:
        """`entries` is what the function's folder holds."""
        self._files = files
        self._rdma = f"{function}/infiniband"
        virtio = next((f"/{name}" for name in entries if name.startswith("virtio")), "")
        self._net = f"{function}{virtio}/net"
        self._representors: dict[str, bool] = {}

    def read(self) -> Json:
        """Fields of a Nic."""
        files = self._files
        rdma_names, net_names = files.listing(self._rdma), files.listing(self._net)
        rdma = rdma_names[0] if rdma_names else None
        netdevs = self._own(net_names or [])
        numbers = files.names(f"{self._rdma}/{rdma}/ports") if rdma else []
        folders = [f"{self._rdma}/{rdma}/ports/{number}" for number in numbers]
        ports = list(map(self._rdma_port, folders)) or list(map(self._net_port, netdevs))
        state, gbps = max(
            ports, key=lambda port: (_WORST_FIRST.index(port[0]), port[1] or 0), default=(None, None)
        )
        return {
            "rdma": rdma,
            "netdevs": netdevs,
            "state": state,
            "gbps": None if state == "down" else gbps,  # a port without a link shows a made-up rate
            "infiniband": any(files.ask(f"{port}/link_layer", str) == "InfiniBand" for port in folders),
            # The folder stays while its device is in another network namespace, and goes with the driver.
            "lent": [] in (rdma_names, net_names),
        }

    def _own(self, names: list[str]) -> tuple[str, ...]:
        """Without the interfaces that come and go with pods: representors, and children like `ib0.8001`."""
        if len(names) < 2:
            return tuple(names)
        seen = self._representors
        self._representors = {name: seen[name] if name in seen else self._represents(name) for name in names}
        return tuple(
            name
            for name, represents in self._representors.items()
            if not represents and name.rpartition(".")[0] not in self._representors
        )

    def _represents(self, name: str) -> bool:
        return bool(self._files.ask(f"{self._net}/{name}/phys_port_name", _REPRESENTOR.fullmatch))

    def _rdma_port(self, folder: str) -> _Port:
        state = self._files.ask(f"{folder}/state", lambda text: _RDMA_STATES.get(text.rpartition(" ")[2]))
        return state, self._files.ask(f"{folder}/rate", leading_number)

    def _net_port(self, name: str) -> _Port:
        mbps = self._files.ask(f"{self._net}/{name}/speed", leading_number)
        return self._files.ask(f"{self._net}/{name}/operstate", _NET_STATES.get), mbps and mbps / 1000
