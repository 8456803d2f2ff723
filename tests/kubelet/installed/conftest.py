"""A lab whose containers really run, with the image that the Dockerfile builds. Each file gets its own."""

import os

import pytest

from testbed.lab.containerd import Containerd, missing_programs
from testbed.lab.controllers import start_controllers
from testbed.lab.images import agent_image, busybox_image
from testbed.lab.lab import Lab
from testbed.lab.release import Release
from testbed.lab.spec import LabSpec


@pytest.fixture(scope="session")
def images(lab_can_run):
    if missing := missing_programs():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"no {', '.join(missing)}; see .ci/run"
        )
    return [busybox_image(), agent_image(), *filter(None, [os.environ.get("NFD_IMAGE")])]


@pytest.fixture(scope="module")
def lab(images):
    with Lab(LabSpec(install_crd=False), Containerd(images)) as lab:
        start_controllers(lab)
        yield lab


@pytest.fixture
def release(lab):
    with Release(lab) as release:
        yield release
