import json

import pytest

from tests.explain.support import run


@pytest.fixture
def explain(tmp_path):
    """`explain(manifest, *saved objects)`. A manifest may be an object, text or bytes."""

    def ask(manifest, *objects, flags=("-o", "json")):
        (saved := tmp_path / "nrts.json").write_text(json.dumps({"kind": "List", "items": objects}))
        text = json.dumps(manifest) if isinstance(manifest, dict) else manifest
        return run("-f", "-", "--nrt", saved, *flags, stdin=text.encode() if isinstance(text, str) else text)

    return ask
