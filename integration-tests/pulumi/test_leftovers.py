"""Temporary files and folders: none outlives a run, or else the next command sweeps it."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import World, thing


@pytest.fixture
def temp(world: World) -> Iterator[Path]:
    """Short enough for a socket."""
    world.env["TMPDIR"] = folder = tempfile.mkdtemp(dir="/tmp")
    yield Path(folder)
    shutil.rmtree(folder)


def test_a_run_that_ends_by_itself_leaves_nothing(world: World, temp: Path) -> None:
    world.up([thing("a")])
    assert list(temp.iterdir()) == []
    world.fault("create", "b")
    world.up([thing("b")], ok=False)
    assert list(temp.iterdir()) == []


def test_only_what_a_killed_run_left_is_swept(world: World, temp: Path) -> None:
    (temp / "resmon-backup").mkdir()
    world.fault("create", "a", "stall-before")
    run = world.start_up([thing("a")])
    world.await_stall("a")
    in_use = sorted(temp.iterdir())
    world.run("stack", "ls")
    assert sorted(temp.iterdir()) == in_use and len(in_use) > 1
    world.kill(run)
    world.run("stack", "ls")
    assert [path.name for path in temp.iterdir()] == ["resmon-backup"]
