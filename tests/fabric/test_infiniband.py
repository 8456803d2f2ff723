"""From an ibnetdiscover dump to a tree."""

import random
from collections import Counter
from itertools import product

import pytest

from agent.core.errors import InputError
from agent.core.fabric.ibnetdiscover import parse_ibnetdiscover
from agent.core.fabric.infiniband import fold
from testbed.fabrics import ibnetdiscover
from tests.fabric.support import fabric

UNITS = {"a": "p", "b": "p", "c": "q"}  # each unit of 8 hosts, and its pod
HOSTS = [f"{unit}{n}" for unit in UNITS for n in range(8)]
RIGHT = {host: (f"S-{host[0]}0", f"S-{UNITS[host[0]]}0", "S-x0") for host in HOSTS}


def cables(rails=4):
    adapters = {f"{host} mlx5_{rail}": f"{host[0]}{rail}" for host in HOSTS for rail in range(rails)}
    trunks = [(f"{u}{rail}", f"{UNITS[u]}{spine}") for u, rail, spine in product(UNITS, range(rails), "012")]
    return adapters, trunks + [(pod + spine, f"x{core}") for pod, spine, core in product("pq", "012", "01")]


def read(text, *exclude):
    return fold(parse_ibnetdiscover(text, exclude))


def paths(adapters, trunks, *exclude):
    found = read(ibnetdiscover(adapters.items(), trunks), *exclude)
    return {host: place.tiers for host, place in found.hosts.items()}


@pytest.mark.parametrize(("rails", "seed"), list(product((4, 8), range(5))))
def test_missing_ports_and_the_order_change_nothing(rails, seed):
    adapters, trunks = cables(rails)
    shuffle = random.Random(seed)
    kept = shuffle.sample(sorted(adapters.items()), len(adapters) * 85 // 100)
    assert paths(dict(kept), shuffle.sample(trunks, len(trunks) - 3)) == RIGHT


def test_a_stray_cable_joins_nothing_and_is_reported():
    adapters, trunks = cables()
    adapters["b3 mlx5_2"] = "a2"
    assert paths(adapters, trunks) == RIGHT
    assert read(ibnetdiscover(adapters.items(), trunks)).notes == (
        "cabled unlike the rest of leaf group S-b0: b3 (not on S-b2; also on S-a2)",
    )


def test_a_host_left_with_one_port_on_a_nearly_dead_rail_stays_with_its_unit():
    adapters, trunks = cables()
    for name in [f"a{n} mlx5_3" for n in range(3, 8)] + [f"a0 mlx5_{rail}" for rail in range(3)]:
        del adapters[name]
    assert paths(adapters, trunks) == RIGHT


@pytest.mark.parametrize("plugged", [{}, {"MT4129 ConnectX7 Mellanox": "0"}, {"nas1 mlx5_0": "0"}])
def test_an_unused_leaf_is_no_higher_tier(plugged):
    adapters, trunks = cables()
    assert paths(adapters | plugged, [*trunks, ("0", "p0"), ("0", "p1")], "nas*") == RIGHT


def test_a_manager_on_a_spine_does_not_make_it_a_leaf():
    adapters, trunks = cables()
    assert paths(adapters | {"ufm mlx5_0": "p0"}, trunks) == RIGHT


def test_storage_adapters_can_be_left_out():
    adapters, trunks = cables(rails=1)
    adapters |= {f"{host} mlx5_9": "0" for host in HOSTS}
    assert paths(adapters, trunks) != RIGHT
    assert paths(adapters, trunks, "mlx5_9") == paths(adapters, trunks, "* MLX5_[89]") == RIGHT


def test_a_dump_that_is_cut_anywhere_is_refused():
    adapters, trunks = cables(rails=1)
    text = ibnetdiscover(adapters.items(), trunks)
    for end in range(0, text.rindex("Ca\t"), 17):
        with pytest.raises(InputError):
            read(text[:end])


def test_the_real_rail_optimised_dump(shared_data, tmp_path):
    file = shared_data / "fabrics/ndr-leaf-spine.txt"
    text = file.read_text()
    found = read(text)
    assert sorted(Counter(found.hosts.values()).values()) == [11, 11, 15, 16, 16, 17, 18, 18]
    assert {place.tiers[1:] for place in found.hosts.values()} == {("S-0200000000000140",)}
    assert "node043,ubuntu (not on" in found.notes[0]

    records = text.split("\n\n")
    random.Random(1).shuffle(records)
    messy = (
        "\ufeffibwarn: [7] mad_rpc: _do_madrpc failed\nsrc/query_smp.c:199; umad bad status\n"
        + "\n\n".join(records)
    )
    (tmp_path / "dump").write_bytes(messy.replace("\n", "\r\n").encode())
    clean, saved = (fabric("render", "--ibnetdiscover", path) for path in (file, tmp_path / "dump"))
    assert (saved.returncode, saved.stdout, saved.stderr) == (0, clean.stdout, clean.stderr)
