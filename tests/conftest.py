"""Fixtures that every suite shares."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Captures from other projects, which live beside the checkout and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip(f"the outside test data is not at {folder}")
    return folder
