import shutil

import pytest

from testbed.hardware import make_sysfs
from testbed.nvml import StandInDriver, gpus_of
from tests.hardware.support import SMALL


@pytest.fixture
def small(tmp_path):
    return make_sysfs(tmp_path / "small", SMALL)


@pytest.fixture
def future_driver(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("the NVML stand-in needs a C compiler")
    driver = StandInDriver(tmp_path / "driver")
    driver.answer(gpus_of(SMALL))
    return driver


@pytest.fixture
def driver(future_driver):
    future_driver.install()
    return future_driver
