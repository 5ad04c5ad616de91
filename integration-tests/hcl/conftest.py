import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("folders")

from folders import Both, Resmon, Tofu  # noqa: E402


@pytest.fixture
def root():
    # Not `tmp_path`, which can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="resmon-") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def ours(root):
    return Resmon(root / "ours")


@pytest.fixture
def theirs(root):
    return Tofu(root / "theirs")


@pytest.fixture
def both(ours, theirs):
    return Both(ours, theirs)
