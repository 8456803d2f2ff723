"""`fabric render` on labels and models."""

import json

import pytest
import yaml

from agent.cli.commands import dispatch
from agent.core.errors import InputError
from agent.core.fabric.hostlist import compress, expand
from agent.core.fabric.names import is_dns_label, is_label_value
from testbed.fabrics import eks_labels, node_object
from tests.fabric.support import CLIQUE, attributes, fabric, load, members

TYPE = "node.kubernetes.io/instance-type"
GKE = {"cloud.google.com/gce-topology-subblock": "l", "cloud.google.com/gce-topology-block": "s"}
THREE = {"leaf": "l", "spine": "s", "core": "c"}
MODEL = """\
switches:
  top: {switches: [left, right]}
blocks:
- switch: left
  nodes: ["n[01-02]"]
  annotations: {accelerator.topology.test/domain: d1, accelerator.topology.test/sub-domain: r1}
- switch: right
  nodes: [0103]
  annotations: {accelerator.topology.test/domain: d2, accelerator.topology.test/sub-domain: r1}
"""


@pytest.fixture
def render(tmp_path, capsys):
    """Keywords are files. Nodes may be a mapping from name to labels."""

    def run(*args, **files):
        for flag, content in files.items():
            text = content
            if isinstance(content, dict):
                text = json.dumps({"items": [node_object(*node) for node in content.items()]})
            (tmp_path / flag).write_bytes(text.encode())
        assert dispatch(["fabric", "render", *args, *(f"--{flag}={tmp_path / flag}" for flag in files)]) == 0
        output, run.warnings = capsys.readouterr()
        return output

    return run


def prefixed(prefix, **values):
    return {prefix + key: value for key, value in values.items()}


OKE = prefixed("oci.oraclecloud.com/rdma.", local_block_id="l", network_block_id="s", hpc_island_id="c")
BLOCK = {"topology.k8s.aws/capacity-block-id": "d"}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (eks_labels("l", "s", "c") | BLOCK | {TYPE: "p5.48xlarge"}, THREE),
        (eks_labels("l", "s", "c") | BLOCK | {TYPE: "p6e-gb200.36xlarge"}, THREE | {"accelerator": "d"}),
        (eks_labels("s", "c", "top") | {"topology.k8s.aws/network-node-layer-4": "l"}, THREE),
        (GKE | {TYPE: "a3-ultragpu-8g"}, {"leaf": "l", "spine": "s"}),
        (GKE | {TYPE: "a4x-highgpu-4g"}, {"leaf": "l", "spine": "s", "accelerator": "l"}),
        (GKE | {TYPE: "a4x-highgpu-4g", CLIQUE: "u.1"}, {"leaf": "l", "spine": "s", "accelerator": "u.1"}),
        (OKE | {"oci.oraclecloud.com/host.gpu_memory_fabric_id": "d"}, THREE | {"accelerator": "d"}),
        (OKE | {"oci.oraclecloud.com/rdma.local_block_id": "no-imds-data"}, {"spine": "s", "core": "c"}),
        (
            prefixed(
                "topology.nebius.com/", **{"tier-0": "d", "tier-1": "l", "tier-2": "s", "gpu-cluster-id": "c"}
            ),
            THREE | {"accelerator": "d"},
        ),
        (prefixed("ib.coreweave.cloud/", leafgroup="l", superpod="s", fabric="c"), THREE),
        ({"crusoe.ai/pod.id": "l", "crusoe.ai/ib.partition.id": "s"}, {"leaf": "l", "spine": "s"}),
        ({CLIQUE: "u.1"}, {"accelerator": "u.1"}),
        (dict.fromkeys(OKE, "no-imds-data") | {CLIQUE: ""}, None),
        ({}, None),
    ],
)
def test_clouds_are_recognised(render, labels, expected):
    assert attributes(load(render(nodes={"n": labels}))) == ({"n": expected} if expected else {})


def test_ids_that_repeat_under_other_parents_are_other_switches(render):
    nodes = {"a": {"rack": "1", "row": "x"}, "b": {"rack": "1", "row": "y"}, "c": {"rack": "x.1", "row": "y"}}
    found = members(load(render("--tier-label=rack", "--tier-label=row", nodes=nodes)))
    assert sorted(sorted(held) for (tier, _), held in found.items() if tier == "leaf") == [
        ["a"],
        ["b"],
        ["c"],
    ]
    assert found["leaf", "y.1"] == {"b"}


def test_the_order_of_domains(render):
    nrts = [
        node_object(name, {"topology-agent/clique": "agent.1", "topology-agent/fabric-state": state})
        | {"kind": "NodeResourceTopology"}
        for name, state in {"n01": "ready", "n02": "ready", "0103": "failed"}.items()
    ]
    nodes = [node_object("n01", {CLIQUE: "label.1"}), node_object("n02", {}), node_object("0103", BLOCK)]
    found = attributes(load(render("--names=numbered", model=MODEL, nodes=yaml.safe_dump_all(nodes + nrts))))
    left = {"fabric-tier-0": "left", "fabric-tier-1": "top"}
    assert found["n01"] == left | {"accelerator-domain": "label.1"}
    assert found["n02"] == left | {"accelerator-domain": "agent.1"}
    assert (found["0103"]["accelerator-domain"], found["0103"]["accelerator-sub-domain"]) == ("d2", "r1")


def test_hosts_find_their_nodes_by_short_name_unless_that_is_ambiguous(render):
    nodes = {"n01.example.com": {}, "n02.east": {}, "n02.west": {}}
    assert list(attributes(load(render(model=MODEL.replace('"n[', '"N['), nodes=nodes)))) == [
        "n01.example.com"
    ]
    assert "0103,N02" in render.warnings


@pytest.mark.parametrize(
    ("selector", "expected"),
    [("p=a", "a"), ("p!=a", "bc"), ("p", "ab"), ("!p", "c"), ("p in (a, b),p notin (a)", "b"), ("p==", "")],
)
def test_selectors(render, selector, expected):
    nodes = {"a": {CLIQUE: "u", "p": "a"}, "b": {CLIQUE: "u", "p": "b"}, "c": {CLIQUE: "u"}}
    assert "".join(attributes(load(render("--node-selector", selector, nodes=nodes)))) == expected


def test_any_value_becomes_a_legal_one_of_its_own(render):
    values = ["a" * 64, "a" * 65, "a b", "a/b", "a-b", "A-B", "机架", "😀'\"\n---", "no", "007", "1e3", "-"]
    nodes = {f"n{number}": {CLIQUE: value} for number, value in enumerate(values)}
    objects = load(render(nodes=nodes | {"x" * 64: {CLIQUE: "lost"}}))
    assert sorted(map(list, members(objects).values())) == sorted([name] for name in nodes)
    assert attributes(objects)["n0"] == {"accelerator": "xdb007849f35ebbe5"}
    assert len({obj["metadata"]["name"] for obj in objects}) == 2 * len(values)
    for meta in (obj["metadata"] for obj in objects):
        assert is_dns_label(meta["name"])
        assert all(map(is_label_value, meta["labels"].values()))
    assert "x" * 64 in render.warnings


def test_a_model_saved_on_windows(render):
    assert render(model="\ufeff" + MODEL.replace("\n", "\r\n")) == render(model=MODEL)


def test_the_drawing_and_slurm(render):
    assert render("-o", "tree", model=MODEL).splitlines() == [
        "fabric (nodes: 3)",
        "└── spine top",
        "    ├── leaf left",
        "    │   └── n[01-02]  (accelerator d1/d1.r1)",
        "    └── leaf right",
        "        └── 0103  (accelerator d2/d2.r1)",
    ]
    assert render("-o", "slurm-block", model=MODEL).splitlines() == [
        "# block001=d1",
        "BlockName=block001 Nodes=n[01-02]",
        "# block002=d2",
        "BlockName=block002 Nodes=0103",
        "BlockSizes=1,2",
    ]
    assert render("-o", "slurm-tree", model=MODEL + "- {switch: top, nodes: [login]}").splitlines() == [
        "SwitchName=top Switches=left,right,top-nodes",
        "SwitchName=top-nodes Nodes=login",
        "SwitchName=left Nodes=n[01-02]",
        "SwitchName=right Nodes=0103",
    ]


def test_slurm_switches_of_different_tiers_never_share_a_name(render):
    assert render("-o", "slurm-tree", nodes={"n": eks_labels("1", "1", "1")}).splitlines() == [
        "SwitchName=1 Switches=1_2",
        "SwitchName=1_2 Switches=1_3",
        "SwitchName=1_3 Nodes=n",
    ]


def test_host_lists():
    assert expand("r[1-2]n[08-09,11],x") == ["r1n08", "r1n09", "r1n11", "r2n08", "r2n09", "r2n11", "x"]
    hosts = ["n9", "n10", "n010", "n011", "n013", "7", "login"]
    assert sorted(expand(compress(hosts))) == sorted(hosts)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("switches: {a: {switches: [b]}, b: {switches: [a]}}", "cycle: a > b > a"),
        ("switches: {a: {switches: [a]}}", "cycle: a > a"),
        ("switches: {a: {switches: [c]}, b: {switches: [c]}}", "under both a and b"),
        ("switches: {a: {switches: [b]}, a: {switches: [c]}}", "repeated"),
        (MODEL.replace("01-02", "0-999999999999"), "limit of 100,000 hosts"),
        (MODEL.replace("[01-02]", "[1-999][1-999][1-999]"), "limit of 100,000 hosts"),
        (MODEL.replace("01-02", "02-01"), "not a host range"),
        (MODEL.replace("02]", "02"), "not a host range"),
        (MODEL.replace("0103", "n01"), "n01 is in two blocks"),
        (MODEL.replace("switch: left", "switch: lfet"), "unknown switch lfet"),
        (MODEL.replace("annotations", "anotations"), "unknown key 'anotations'"),
        (MODEL[: MODEL.index("blocks")], "places no host"),
        ("", "0 YAML documents"),
        ("- a", "not a mapping"),
        pytest.param("- " * 200_000, "nested deeper", id="deep"),
    ],
)
def test_bad_models_are_refused(render, model, cause):
    with pytest.raises(InputError) as refusal:
        render(model=model)
    assert cause in refusal.value.cause


@pytest.mark.parametrize("text", ["", "{", "[1]", "NAME STATUS\nn1 Ready", '{"items": [{"metadata": {}}]}'])
def test_bad_node_lists_are_refused(render, text):
    with pytest.raises(InputError, match="nodes"):
        render(nodes=text)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["render"], "no source"),
        (["render", "--model=absent"], "cannot read absent"),
        (["render", "--nodes=x", "--node-selector=a=b=c"], "not a label selector"),
        (["run", "--cleanup-grace=-1s"], "not negative"),
        (["run", "--node-labels", "--tier-label=rack", "--write-tier-label=rack"], "both read and written"),
    ],
)
def test_bad_usage_is_one_line(args, cause):
    done = fabric(*args, *(["--listen-address=127.0.0.1", "--kubeconfig=/dev/null"] if "run" in args else []))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr
