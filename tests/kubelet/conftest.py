"""One lab for the whole suite, emptied before each test."""

import os

import pytest

from testbed.lab.lab import Lab
from testbed.lab.namespaces import why_unavailable


@pytest.fixture(scope="session")
def lab_can_run():
    if reason := why_unavailable():
        if os.environ.get("CI") == "true":
            pytest.fail(f"{reason}, and CI may not skip the real kubelet")
        pytest.skip(reason)


@pytest.fixture(scope="package")
def running_lab(lab_can_run):
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    running_lab.reset()
    return running_lab
