"""Files as people write them give the clean file's answer, or one line that names the slip."""

import json

import pytest
import yaml

from tests.explain.support import GPU, assert_error, nrt, run

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  containers:
  - name: app
    resources:
      requests: {cpu: "8", memory: "1000000000", nvidia.com/gpu: "2"}
      limits: {cpu: "8", memory: "1000000000", nvidia.com/gpu: "2"}
"""
OBJECT = yaml.safe_load(POD)
TEMPLATE = {"template": {"spec": OBJECT["spec"]}}
REQUESTS, LIMITS = POD.splitlines(keepends=True)[-2:]
BUSY = nrt("a", {"cpu": 7}, {GPU: 1, "memory": 10**9 - 1})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + POD.replace("\n", "\r\n"),
        "# a comment\n---\n" + POD.replace("name: app", "name: app  # the one") + "---\n# nothing\n...\n",
        POD.replace(REQUESTS, ""),
        POD.replace(REQUESTS, "      requests:\n"),
        POD.replace(REQUESTS, "      requests: null\n"),
        POD.replace('"8"', "8000m", 1).replace('"8"', "8.0"),
        POD.replace('"1000000000"', "1e9", 1).replace('"1000000000"', "1G"),
        POD.replace("requests:", "requests: &same").replace(LIMITS, "      limits: *same\n"),
        POD.replace('requests: {cpu: "8"', "requests: &r {cpu: 8").replace(
            LIMITS, "      limits: {<<: *r}\n"
        ),
        "kind: Service\nmetadata: {name: s}\nspec: {}\n---\n" + POD,
        yaml.safe_dump({"kind": "List", "items": [OBJECT]}),
        yaml.safe_dump(OBJECT, default_flow_style=True),
        "\ufeff" + json.dumps(OBJECT, indent="\t").replace('"1000000000"', "1e9"),
        json.dumps({"kind": "Service"}) + "\n" + json.dumps([OBJECT]),
    ],
)
def test_spellings(explain, text):
    clean = explain(POD, BUSY)
    assert [each["short_by"] for each in clean.group["shortages"]] == [1, 1, 1]
    assert explain(text, BUSY) == clean


@pytest.mark.parametrize("cpu", ["0.5", "500m", ".5", "5e-1"])
def test_a_fraction_of_a_cpu_is_not_pinned(explain, cpu):
    result = explain(POD.replace('"8"', cpu), nrt("a", {"cpu": 0}, {GPU: 0}))
    assert result.group["placements"] == [{"container": "app", "zones": ["node-0"]}]


@pytest.mark.parametrize(
    ("kind", "spec", "names"),
    [
        *((kind, TEMPLATE, [""]) for kind in ("Job", "Deployment", "StatefulSet", "DaemonSet")),
        ("CronJob", {"jobTemplate": {"spec": TEMPLATE}}, [""]),
        (
            "PyTorchJob",
            {"pytorchReplicaSpecs": {"Master": TEMPLATE, "Worker": TEMPLATE}},
            [" pytorchReplicaSpecs.Master", " pytorchReplicaSpecs.Worker"],
        ),
    ],
)
def test_templates(explain, kind, spec, names):
    pods = explain({"kind": kind, "metadata": {"name": "x"}, "spec": spec}, BUSY).pods
    assert [each["name"] for each in pods] == [f"{kind}/x{name}" for name in names]
    assert all(each["groups"] == explain(POD, BUSY).groups for each in pods)


def test_one_pod_that_fits_nowhere_decides_the_status(explain):
    result = explain(POD.replace('"8"', "1") + "---\n" + POD, BUSY)
    assert (result.status, [each["fits"] for each in result.pods]) == (1, [True, False])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "found no pod"),
        ("kind: Service\n", "found no pod"),
        ("just words\n", "plain text"),
        (POD.encode("utf-16"), "not UTF-8"),
        (POD[:-9], "not valid YAML"),
        (POD + POD, "a key is repeated"),
        (POD.replace('"8"', "{{ .Values.cpu }}"), "render a Helm template"),
        (POD.replace(LIMITS, "      limits: *gone\n"), "no anchor"),
        ("[" * 100_000, "not valid YAML"),
        ("- " * 100_000, "nested deeper"),
        (POD.replace('"1000000000"', "1GB"), "memory in the requests of container app: '1GB' is not"),
        (POD.replace('"8"', "-1"), "negative"),
        (POD.replace('"8"', "~"), "has no amount"),
        (POD.replace('"2"', "0.5"), "not a whole number"),
        (POD.replace('"8"', "9", 1), "must not exceed its limit"),
        (POD.replace('"2"', "1", 1), "must equal its limit"),
        (POD.replace("cpu", "CPU"), "CPU in the requests of container app is not a resource"),
        (POD.replace("limits", "limit"), "`limit` under `resources`"),
        (POD.replace("resources", "Resources"), "spells `resources`"),
        (POD.replace("      requests", "    requests").replace(LIMITS, ""), "outside `resources`"),
        (POD.replace("containers", "container"), "no containers"),
        (POD.replace("  - name", "    name"), "wrong type"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_slips(explain, text, words):
    assert_error(explain(text, BUSY), "standard input", words)


def test_aliases_that_multiply_are_walked_once(explain):
    levels = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 40))
    assert explain(POD + "l0: &l0 []\n" + levels, BUSY) == explain(POD, BUSY)


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ([OBJECT], "holds no NodeResourceTopology"),
        ([BUSY | {"metadata": {}}], "has no name"),
        ([BUSY | {"zones": []}], "no zone"),
        ([BUSY | {"zones": [{"name": "node-0"}]}], "lacks 'type'"),
        ([nrt("a", {"cpu": "many"})], "'many' is not a quantity"),
        ([nrt("a", zone={"cpu": 10**9})], "8192 CPUs"),
        ([BUSY, nrt("a")], "appears twice"),
    ],
)
def test_bad_nrts(explain, objects, words):
    assert_error(explain(POD, *objects), "nrts.json", words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no pod is given"),
        (["p", "-f", "x"], "both"),
        (["-f", "-", "--nrt", "-"], "twice"),
        (["-f", "absent.yaml"], "cannot read absent.yaml"),
        (["job/x"], "does not name a pod"),
    ],
)
def test_bad_usage(arguments, words):
    assert_error(run(*arguments), words)
