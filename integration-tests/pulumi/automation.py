"""A script on Pulumi's real Automation API, whose `pulumi` is a link to resmon."""

import contextlib
import json
import select
import shutil
import subprocess
import sys
import tempfile
import textwrap
from functools import partial

import pytest
from harness import PROGRAMS, RESMON

LANGUAGES = ["python", "node"]
DEADLINE = 90


def plain(value):
    return {"value": value, "secret": False}


def secret(value):
    return {"value": value, "secret": True}


def link_as_pulumi(world):
    link = world.root / "bin/pulumi"
    if link.is_symlink():
        return link
    link.symlink_to(RESMON)
    (world.root / "backend").mkdir()
    world.env |= {
        "XDG_STATE_HOME": str(world.root / "user-state"),
        "PULUMI_BACKEND_URL": f"file://{world.root / 'backend'}",
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    return link


def steps(events, kind):
    """The Things' steps among the events of one kind, by their operation and name."""
    found = [event[kind]["metadata"] for event in events if kind in event]
    things = [step for step in found if step["type"] == "sim:index:Thing"]
    named = {f"{step['op']} {step['urn'].split('::')[-1]}": step for step in things}
    assert len(named) == len(things), "a step was reported twice"
    return named


class Failed(Exception):
    """A `CommandError`, or one of its subclasses."""


@contextlib.contextmanager
def raises(kind, text=""):
    with pytest.raises(Failed) as caught:
        yield
    name, message = caught.value.args
    assert name == kind and text in message, f"{name}: {message}"


class Calls:
    """Stands for an object in the script. Methods are spelled as in Python, results as in Node."""

    def __init__(self, script, receiver):
        self._call = partial(script.call, receiver)

    def __getattr__(self, method):
        return partial(self._call, method)


class Script:
    """One process, which makes the calls that the test makes on `open`, `stack` and `workspace`."""

    def __init__(self, world, language, inline):
        self.world, self.language, self.events = world, language, []
        self.open, self.stack, self.workspace = (
            Calls(self, receiver) for receiver in ("open", "stack", "workspace")
        )
        link_as_pulumi(world)
        # An inline program's folder holds no code, so only the script can have run it.
        self.folder = world.root / "workspace" if inline else world.project
        self.cwd = world.root / "script"
        for folder in (self.folder, self.cwd):
            folder.mkdir(exist_ok=True)
        if language == "python":
            command, main = [sys.executable, PROGRAMS / "automation/script.py"], "__main__.py"
        else:
            world.install_node_sdk(self.cwd, "node")
            driver = shutil.copy(PROGRAMS / "automation/script.js", self.cwd)
            command, main = ["node", driver], "index.js"
        with tempfile.NamedTemporaryFile(dir=world.root, suffix=".log", delete=False) as log:
            self.log = world.root / log.name
            self.process = subprocess.Popen(
                [*command, self.folder, world.project / main if inline else ""],
                cwd=self.cwd,
                env=world.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        world.started.append(self.process)

    @classmethod
    def on_new_stack(cls, world, language, inline):
        script = cls(world, language, inline)
        (world.project / "Pulumi.dev.yaml").unlink()
        script.program()
        script.open.create_stack("dev")
        script.stack.set_config("sim:dir", plain(str(world.cloud)))
        return script

    def program(self, then=None, **things):
        """Declares Things with these inputs, and goes on with `then`, which is by language."""
        python = self.language == "python"
        form = "{0} = Thing('{0}', **{1})\n" if python else "const {0} = new Thing('{0}', {1});\n"
        text = "".join(form.format(name, json.dumps(inputs)) for name, inputs in things.items())
        text += textwrap.dedent(then[self.language]) if then else ""
        (self.world.python if python else self.world.node)(text)

    def send(self, receiver, method, *arguments, **options):
        print(
            json.dumps([receiver, method, arguments, options]), file=self.process.stdin, flush=True
        )

    def receive(self):
        """The result of the last call. `on_event=True` leaves that call's events in `events`."""
        assert select.select([self.process.stdout], [], [], DEADLINE)[0], "the call never returned"
        line, printed = self.process.stdout.readline(), self.log.read_text()
        # The SDKs only warn of an event that they cannot read.
        assert line and "Failed to parse" not in printed and "in thread" not in printed, printed
        assert "panicked" not in line, line
        reply = json.loads(line)
        self.events = reply["events"]
        if "error" in reply:
            raise Failed(reply["error"], reply["message"])
        return reply.get("result")

    def call(self, receiver, method, *arguments, **options):
        self.send(receiver, method, *arguments, **options)
        return self.receive()
