"""Links, ports, VFs and ties, which no capture has enough of."""

import shutil
from dataclasses import replace

import pytest

from agent.core.affinity.devices import Link
from agent.core.affinity.locate import keep_lent_nics
from agent.core.errors import InputError
from agent.hardware.files import read_nccl
from agent.hardware.machine import SysfsScanner
from agent.hardware.sysfs import Sysfs
from testbed.hardware import CONNECTX_7, Device, write_function, write_nic_names, write_vfs
from tests.hardware.support import SMALL, devices_in, put

GPU, NIC = SMALL.gpus[0], SMALL.nics[0]
PORT = "infiniband__mlx5_9__ports__1__"


@pytest.fixture
def second_nic(small):
    """On the switch of the first GPU and NIC."""
    nic = Device("mlx5_9", 0, (*NIC.path[:3], "0000:12:02.0", "0000:15:00.0"))
    write_function(small, SMALL, nic, CONNECTX_7)
    write_nic_names(small, nic, "ib9")
    return nic


@pytest.mark.parametrize(
    ("change", "is_tied"),
    [
        ({}, True),
        ({PORT + "rate": "100 Gb/sec (4X EDR)"}, False),
        ({PORT + "state": "1: DOWN"}, False),
        ({PORT + "state": "2: INIT"}, False),
        ({PORT + "rate": "?"}, True),
    ],
)
def test_an_equally_near_nic_ties_unless_slow_or_dead(small, second_nic, change, is_tied):
    put(small, second_nic.pci, **change)
    assert devices_in(small).gpus[0].nearest_nics == (NIC.pci, second_nic.pci)[: 1 + is_tied]


def test_a_dead_nic_alone_on_the_switch_is_still_the_nearest(small):
    put(small, NIC.pci, infiniband__mlx5_0__ports__1__state="1: DOWN")
    devices = devices_in(small)
    assert (devices.gpus[0].nearest_nics, devices.nics[0].state, devices.nics[0].gbps) == (
        (NIC.pci,),
        "down",
        None,
    )


def test_a_further_rdma_nic_beats_a_plain_one(small):
    shutil.rmtree(small / "bus/pci/devices" / NIC.pci / "infiniband")
    devices = devices_in(small)
    assert (devices.gpus[0].nearest_nics, devices.gpus[0].nic_path) == ((SMALL.nics[1].pci,), "NODE")
    assert (devices.nics[0].state, devices.nics[0].gbps) == ("up", 400)


def test_narrow_links(small):
    put(small, GPU.pci, current_link_width=8, current_link_speed="2.5 GT/s PCIe")
    put(small, GPU.path[1], current_link_width=8)
    put(small, SMALL.gpus[1].pci, current_link_width=255, current_link_speed="Unknown")
    devices = devices_in(small)
    assert devices.gpus[0].link == Link(8, 16, 2.5, 32)
    assert devices.nics[0].link == Link(16, 16, 32, 32, GPU.path[1], 8)
    assert devices.gpus[1].link == Link(None, 16, None, 32)
    assert [device.link.is_narrowed for device in devices.all] == [True, False, False, False] * 2


@pytest.mark.parametrize(
    ("pci_class", "vendor", "is_gpu"),
    [("0x038000", "0x1002", True), ("0x038000", "0x8086", True), ("0x030000", "0x8086", False)],
)
def test_other_vendors_gpus(small, pci_class, vendor, is_gpu):
    put(small, GPU.pci, vendor=vendor, **{"class": pci_class})
    assert len(devices_in(small).gpus) == 3 + is_gpu


def test_vfs_and_their_representors_are_only_a_count(small):
    write_vfs(small, NIC, 20)
    put(small, NIC.pci, net__eth7__phys_port_name="pf0vf7", **{"net__ib0.8001__speed": 1})
    nics = devices_in(small).nics
    assert [(nic.vfs, nic.netdevs) for nic in nics] == [
        (20, ("ib0",)),
        *((0, (f"ib{n}",)) for n in (1, 2, 3)),
    ]


def test_a_port_that_cannot_be_read_hides_nothing_else(small):
    rate = small / "bus/pci/devices" / NIC.pci / "infiniband/mlx5_0/ports/1/rate"
    rate.unlink()
    rate.mkdir()
    assert [(nic.state, nic.gbps) for nic in devices_in(small).nics[:2]] == [("up", None), ("up", 400)]


def test_a_nic_inside_a_pod_keeps_its_names_but_an_unbound_one_does_not(small):
    before, function = devices_in(small), small / "bus/pci/devices" / NIC.pci
    for name in ("net/ib0", "infiniband/mlx5_0"):
        shutil.rmtree(function / name)
    assert replace(keep_lent_nics(before, devices_in(small)).nics[0], lent=False) == before.nics[0]
    for name in ("net", "infiniband"):
        (function / name).rmdir()
    assert keep_lent_nics(before, devices_in(small)).nics[0].name == NIC.pci


def test_a_rescan_sees_changes_and_never_opens_a_vf(small):
    opened = []

    class Watched(Sysfs):
        def text(self, path):
            opened.append(path)
            return super().text(path)

    scanner = SysfsScanner(Watched(small))
    scanner.scan()
    vfs = write_vfs(small, NIC, 3)
    assert scanner.scan()[1].nics[0].vfs == 3
    put(small, NIC.pci, current_link_width=4)
    opened.clear()
    assert scanner.scan()[1].nics[0].link.width == 4
    assert not [path for path in opened if "topology" in path or any(vf in path for vf in vfs)]


def test_sysfs_wins_over_the_vendors_file(small, tmp_path):
    file = tmp_path / "nccl.xml"
    file.write_text(
        f'<system><cpu numaid="1"><pci busid="ffff:ff:01.0"><pci busid="{GPU.pci}"/></pci></cpu></system>'
    )
    assert devices_in(small, file) == devices_in(small)


NCCL = '<?xml version="1.0"?>\n<system>\n<cpu numaid="1"><pci busid="0000:0a:00.0"/></cpu></system>'


@pytest.mark.parametrize(
    "content",
    [
        NCCL.replace("\n", "\r\n").encode("utf-8-sig"),
        NCCL.encode("utf-16"),
        b"\n" + NCCL.replace("0000:0a", "00000000:0A").encode(),
    ],
)
def test_an_nccl_file_as_people_save_it(tmp_path, content):
    (tmp_path / "nccl.xml").write_bytes(content)
    assert {pci: at.numa_node for pci, at in read_nccl(str(tmp_path / "nccl.xml")).items()} == {
        "0000:0a:00.0": 1
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not well-formed"),
        ("<topology/>", "no <pci> device"),
        (NCCL.replace('"1"', '"one"'), "'one' is not a number"),
        (NCCL.replace("0000:", ""), "not a PCI address"),
        (NCCL.replace("</cpu>", '</cpu><cpu numaid="0"><pci busid="0000:0a:00.0"/></cpu>'), "two places"),
        pytest.param(" " * 2**21, "larger than 1 MiB", id="huge"),
    ],
)
def test_a_bad_nccl_file_is_named(tmp_path, content, cause):
    (tmp_path / "nccl.xml").write_text(content)
    with pytest.raises(InputError, match=f"nccl.xml.*{cause}"):
        read_nccl(str(tmp_path / "nccl.xml"))
