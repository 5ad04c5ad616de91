import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("folders", "pages", "scene")

from pages import find  # noqa: E402
from scene import Scene  # noqa: E402


@pytest.fixture
def scene():
    # Not `tmp_path`, which can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="resmon-") as root:
        scene = Scene(Path(root).resolve())
        with scene.cleanup:
            yield scene


@pytest.fixture
def blocks(request):
    """The blocks that the test's `covers` names."""
    page, *marks = request.node.get_closest_marker("covers").args
    return [find(page, mark) for mark in marks]


@pytest.fixture
def block(blocks):
    [only] = blocks
    return only
