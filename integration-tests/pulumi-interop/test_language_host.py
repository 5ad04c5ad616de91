"""A runtime that resmon does not know runs through its language host: here, Pulumi's for Python."""

import json
import os
import shlex
import sys

import pytest
from conftest import find_tool

PRELUDE = "import kv, os, pulumi\nfrom time import sleep\n"
BOTH = "kv.Item('a', value='old')\nkv.Item('b')\n"
CHANGED = "a = kv.Item('a', value='new')\n"
KILL_HOST = "os.kill(int(os.environ['HOST_ID']), 9)"


def use_runtime(project, name):
    runtime = {"name": name, "options": {"virtualenv": sys.prefix}}
    (project.folder / "Pulumi.yaml").write_text(json.dumps({"name": "shop", "runtime": runtime}))


@pytest.fixture
def snake(project):
    """A project whose runtime is `snake`. A program finds its host's process id in `HOST_ID`."""
    host = project.root / "bin/pulumi-language-snake"
    real = shlex.quote(find_tool("pulumi-language-python"))
    host.parent.mkdir()
    host.write_text(f'#!/bin/sh\nHOST_ID=$$ exec {real} "$@"\n')
    host.chmod(0o755)
    project.env["PATH"] = f"{host.parent}{os.pathsep}{project.env['PATH']}"
    use_runtime(project, "snake")
    return project


def deploy(project, program, ok=True):
    project.program(PRELUDE + program)
    return project.up(ok=ok)


def test_a_program_is_previewed_deployed_and_changed(snake):
    snake.configure({"kv:dir": str(snake.cloud), "shop:size": "3"})
    exports = """
print('said', 'aloud')
size = pulumi.Config().require_int('size')
pulumi.export('seen', [pulumi.get_project(), pulumi.get_stack(), size, pulumi.runtime.is_dry_run()])
"""
    snake.program(PRELUDE + BOTH + exports)
    assert "said aloud" in snake.resmon("up", "--yes")
    assert sorted(snake.changes()) == ["create a", "create b"]
    assert json.loads(snake.resmon("stack", "output", "--json")) == {
        "seen": ["shop", "dev", 3, False]
    }
    deploy(snake, CHANGED)
    assert snake.changes() == ["update a", "delete b"]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("a.id.apply(lambda _: 1 / 0)", "division by zero"),
        ("a.id.apply(lambda _: pulumi.log.error('planted'))", "planted"),
        ("a.id.apply(lambda _: os.kill(os.getpid(), 9))", "program"),
        ("a.id.apply(lambda _: os._exit(0))", "before its end"),
        # The program lingers for longer than a command may take.
        (f"a.id.apply(lambda _: ({KILL_HOST}, sleep(300)))", "host went away"),
    ],
    ids=["exception", "logged error", "killed program", "early exit", "killed host"],
)
def test_a_program_that_does_not_end_well_deletes_nothing(snake, ending, cause):
    deploy(snake, BOTH)
    snake.changes()
    assert cause in deploy(snake, CHANGED + ending, ok=False)
    assert snake.changes() == ["update a"] and "b" in snake.resources()


def test_a_missing_host_is_named(project):
    use_runtime(project, "snake")
    refusal = deploy(project, BOTH, ok=False)
    assert "pulumi-language-snake" in refusal and "PATH" in refusal


def test_a_host_that_cannot_start_has_its_say(snake):
    (snake.root / "bin/pulumi-language-snake").write_text("#!/bin/sh\necho no fangs >&2\nexit 1\n")
    assert "no fangs" in deploy(snake, BOTH, ok=False)
