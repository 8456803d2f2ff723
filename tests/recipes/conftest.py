import pytest

from agent.cli.commands import dispatch


@pytest.fixture
def recipe(capsys, monkeypatch, tmp_path):
    """`recipe("--intent training")` gives (out, err). No cluster is in reach unless one is named."""
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))

    def run(words, *more):
        capsys.readouterr()
        assert dispatch(["recipe", *words.split(), *more]) == 0
        return capsys.readouterr()

    return run
