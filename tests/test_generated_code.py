"""The committed message code is what protos/ compiles to."""

import shutil

import click
import pytest

from testbed.generate import CHECKOUT, outdated


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(CHECKOUT / "agent/kubelet", tmp_path / "agent/kubelet")
    (tmp_path / "protos").mkdir()
    shutil.copy(CHECKOUT / "protos/podresources.proto", tmp_path / "protos")
    return tmp_path


def test_generated_code_is_current():
    assert list(outdated(CHECKOUT)) == [], "run hack/generate"


def test_a_changed_schema_is_noticed(checkout):
    with (checkout / "protos/podresources.proto").open("a") as proto:
        proto.write("message Added {}\n")
    assert sorted(file.name for file in outdated(checkout)) == ["podresources_pb2.py", "podresources_pb2.pyi"]


def test_a_new_schema_is_not_passed_over(checkout):
    (checkout / "protos/new.proto").write_text('syntax = "proto3";\n')
    with pytest.raises(click.ClickException, match=r"new\.proto has no destination"):
        outdated(checkout)
