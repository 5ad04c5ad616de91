import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Machine, build_packages  # noqa: E402


def pytest_configure(config):
    """Builds once, before the workers start. They inherit the variable."""
    if "PACKAGE_TEST_DIST" not in os.environ:
        root = Path(tempfile.mkdtemp(prefix="resmon-packages-")).resolve()
        config.add_cleanup(lambda: shutil.rmtree(root))
        os.environ["PACKAGE_TEST_DIST"] = str(build_packages(root))


@pytest.fixture
def dist():
    return Path(os.environ["PACKAGE_TEST_DIST"])


@pytest.fixture
def machine(dist):
    # Not `tmp_path`, which can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="resmon-") as root:
        yield Machine(Path(root).resolve(), dist)
