"""Prompts and colours, on a real terminal."""

import contextlib
import os
import pty
import select
import subprocess
import sys
import termios

import pytest
from harness import RESMON, World, wait_until

# Makes the terminal on standard input the controlling one, as it is in a shell.
LOGIN = """
import fcntl, os, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])
"""


def on_terminal(world: World, *args: str, hidden_answer: str = "") -> str:
    """Returns all that the terminal showed."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", LOGIN, RESMON, *args]
    process = subprocess.Popen(
        command,
        cwd=world.project,
        env=world.env,
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        start_new_session=True,
    )
    world.started.append(process)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:
        if hidden_answer:
            wait_until(lambda: not termios.tcgetattr(ours)[3] & termios.ECHO)
            terminal.write(f"{hidden_answer}\r".encode())
        shown = b""
        with contextlib.suppress(OSError):  # Linux's way to say that the other side has closed.
            while select.select([ours], [], [], 60)[0] and (more := terminal.read(4096)):
                shown += more
        assert process.wait(60) == 0, shown
        assert termios.tcgetattr(ours)[3] & termios.ECHO
    return shown.decode()


def test_a_typed_secret_is_stored_and_not_shown(world: World) -> None:
    shown = on_terminal(world, "config", "set", "--secret", "key", hidden_answer="é\thunter2")
    assert "Value (not shown):" in shown and "hunter2" not in shown
    assert world.run("config", "get", "key").text == "é\thunter2\n"


@pytest.mark.parametrize(
    ("variables", "flag", "coloured"),
    [
        ({}, "auto", True),
        ({}, "never", False),
        ({"NO_COLOR": "1"}, "auto", False),
        ({"NO_COLOR": "1"}, "always", True),
        ({"NO_COLOR": ""}, "auto", True),
        ({"TERM": "dumb"}, "auto", False),
    ],
)
def test_colour_follows_the_flag_and_then_the_environment(
    world: World, variables: dict[str, str], flag: str, coloured: bool
) -> None:
    for name in "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "CI":
        world.env.pop(name, None)
    world.env |= {"TERM": "xterm"} | variables
    assert ("\x1b[" in on_terminal(world, "config", "--color", flag)) == coloured
