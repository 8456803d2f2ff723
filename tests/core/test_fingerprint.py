import json
from pathlib import Path

import pytest

from agent.core.allocation import PodKey
from agent.core.fingerprint import fingerprint

VECTORS = json.loads((Path(__file__).parents[1] / "data/fingerprint-vectors.json").read_text())["vectors"]


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["name"])
def test_it_equals_the_go_librarys(vector):
    keys = [PodKey(*pod) for pod in vector["pods"]]
    assert fingerprint(keys) == fingerprint(reversed(keys)) == vector["fingerprint"]
