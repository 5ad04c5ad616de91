"""Providers and programs that ask the user something on /dev/tty."""

import contextlib
import os
import pty
import select
import shlex
import subprocess
import sys
import termios
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from harness import RESMON, World, resource, thing, wait_until
from test_terminal import LOGIN

UP = [RESMON, "up", "--yes", "--skip-preview"]
ASK = "printf 'Code: ' >/dev/tty; read -r code </dev/tty"
ASK_SECRETLY = f"stty -echo </dev/tty; {ASK}; stty echo </dev/tty"
ERASE = "\x1b[J"


class Terminal:
    """A command with a terminal of its own."""

    def __init__(self, world: World, *command: str) -> None:
        self.fd, theirs = pty.openpty()
        self.settings, self.shown = termios.tcgetattr(self.fd), ""
        self.process = subprocess.Popen(
            [sys.executable, "-c", LOGIN, *command],
            cwd=world.project,
            env=world.env | {"TERM": "xterm"},
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        world.started.append(self.process)
        os.close(theirs)

    def read(self) -> None:
        with contextlib.suppress(OSError):  # Linux's way to say that the other side has closed.
            while select.select([self.fd], [], [], 0)[0] and (more := os.read(self.fd, 4096)):
                self.shown += more.decode(errors="replace")

    def until(self, condition: Callable[[], object]) -> None:
        def holds() -> object:
            self.read()
            return condition()

        try:
            wait_until(holds)
        except AssertionError:
            pytest.fail(f"it never happened:\n{self.shown}")

    def expect(self, text: str, times: int = 1) -> None:
        self.until(lambda: self.shown.count(text) >= times)

    def type(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def end(self) -> int:
        self.until(lambda: self.process.poll() is not None)
        self.read()
        assert termios.tcgetattr(self.fd) == self.settings
        os.close(self.fd)
        return self.process.returncode


def command(logical: str, ask: str) -> dict[str, object]:
    return resource("resmon:local:Command", logical, create=f"{ask}; echo $code >{logical}")


def install_asking_provider(world: World) -> None:
    provider = world.root / "bin/terraform-provider-asking"
    provider.write_text(f'#!/bin/sh\n{ASK}; echo "wrong code $code" >&2; exit 1\n')
    provider.chmod(0o755)
    world.env["RESMON_PLUGIN_PATH"] = str(provider.parent)


def state_of(world: World, pid_file: str) -> str:
    pid = (world.project / pid_file).read_text().strip()
    return subprocess.getoutput(f"ps -o stat= -p {pid}").strip()[:1]


@pytest.mark.parametrize("ask", [ASK, ASK_SECRETLY], ids=["shown", "hidden"])
def test_a_command_gets_its_answers(world: World, ask: str) -> None:
    world.write([command("code", f'{ask}; first=$code; {ask}; code="$first $code"')])
    terminal = Terminal(world, *UP)
    for times, answer in enumerate(["123456", "654321"], 1):
        terminal.expect("Code: ", times)
        terminal.type(f"{answer}\r")
    assert terminal.end() == 0, terminal.shown
    assert (world.project / "code").read_text() == "123456 654321\n"
    assert ("123456" in terminal.shown) == (ask == ASK)


def test_commands_that_ask_at_once_each_get_one_answer(world: World) -> None:
    world.write([command("a", ASK_SECRETLY), command("b", ASK_SECRETLY)])
    terminal = Terminal(world, *UP)
    for times in 1, 2:
        terminal.expect("Code: ", times)
        terminal.type(f"secret-{times}\r")
    assert terminal.end() == 0 and "secret-" not in terminal.shown, terminal.shown
    assert {(world.project / name).read_text() for name in "ab"} == {"secret-1\n", "secret-2\n"}


def test_a_terraform_provider_asks_while_it_starts(world: World) -> None:
    install_asking_provider(world)
    world.write([resource("tf-asking:index:asking_thing", "a")])
    terminal = Terminal(world, *UP)
    terminal.expect("Code: ")
    terminal.type("123456\r")
    assert terminal.end() == 1 and "wrong code 123456" in terminal.shown, terminal.shown


def test_ctrl_c_at_a_plugins_prompt_kills_nothing(world: World) -> None:
    world.plugin("sim", "prompting_provider.py")
    world.fault("create", "slow", "stall-before")
    world.write([thing("slow"), thing("locked"), thing("never", inside="slow")])
    terminal = Terminal(world, *UP)
    terminal.expect("Code: ")
    world.await_stall("slow")
    terminal.until(lambda: termios.tcgetattr(terminal.fd)[6][termios.VSUSP] == b"\x03")
    terminal.type("\x03")
    terminal.expect("Stopping")
    world.release()
    terminal.until(lambda: world.log() == ["create slow"])
    # The panel has had many chances by now.
    assert ERASE not in terminal.shown.partition("Stopping")[2]
    terminal.type("123456\r")
    assert terminal.end() != 0 and "123456" not in terminal.shown
    assert world.log() == ["create slow", "create locked"]
    assert "123456" in [it.get("value") for it in world.objects().values()]
    world.assert_in_step()


@pytest.mark.parametrize("ask", [ASK, ASK_SECRETLY], ids=["shown", "hidden"])
def test_a_second_ctrl_c_ends_a_prompt_and_restores_the_terminal(world: World, ask: str) -> None:
    world.write([command("code", ask)])
    terminal = Terminal(world, *UP)
    terminal.expect("Code: ")
    keys = lambda: termios.tcgetattr(terminal.fd)[6]  # noqa: E731
    terminal.until(lambda: ask == ASK or keys()[termios.VSUSP] == b"\x03")
    terminal.type("\x03")
    terminal.expect("Stopping")
    # Two that come close together count as one.
    terminal.until(lambda: "give up" in terminal.shown or terminal.type("\x03"))
    assert terminal.end() != 0 and not (world.project / "code").exists()


def test_a_command_at_a_prompt_dies_with_resmon(world: World) -> None:
    world.write([command("code", f"trap '' HUP; echo $$ >pid; {ASK}")])
    script = f"{shlex.join(UP)} & echo $! >resmon; sleep 600"
    terminal = Terminal(world, "/bin/sh", "-c", script)
    terminal.expect("Code: ")
    os.kill(int((world.project / "resmon").read_text()), 9)
    terminal.until(lambda: state_of(world, "pid") in ("", "Z"))


def test_a_program_gets_its_answer(world: World) -> None:
    world.python("import getpass; Thing('a', name='a', value=getpass.getpass('Code: '))")
    terminal = Terminal(world, *UP)
    terminal.expect("Code: ")
    terminal.type("123456\r")
    assert terminal.end() == 0 and world.objects()["a"]["value"] == "123456", terminal.shown


def test_in_the_background_the_run_says_why_it_cannot_ask(world: World) -> None:
    world.write([command("code", ASK)])
    terminal = Terminal(world, "/bin/sh", "-mc", f"{shlex.join(UP)} & wait $!")
    assert terminal.end() == 1 and "running in the background" in terminal.shown, terminal.shown


def test_what_is_typed_after_ctrl_z_and_bg_is_the_shells(world: World) -> None:
    world.write([command("code", f"echo $$ >pid; {ASK}")])
    # The sleep leaves a line unread for long enough to be taken.
    script = f'{shlex.join(UP)}; bg; echo Shell:; sleep 2; read -r line; echo "got $line"; fg'
    terminal = Terminal(world, "/bin/sh", "-mc", script)
    terminal.expect("Code: ")
    terminal.until(lambda: state_of(world, "pid") == "T")
    time.sleep(1.5)  # Nothing shows when resmon has heard of that, which may take it a second.
    terminal.type("\x1a")
    terminal.expect("Shell:")
    terminal.type("ls\r")
    terminal.expect("got ls")
    terminal.type("123456\r")
    assert terminal.end() == 0, terminal.shown
    assert (world.project / "code").read_text() == "123456\n"


def test_with_non_interactive_the_run_says_why_it_cannot_ask(world: World) -> None:
    world.write([command("code", ASK)])
    terminal = Terminal(world, *UP, "--non-interactive")
    assert terminal.end() == 1 and "--non-interactive was given" in terminal.shown, terminal.shown


def test_schema_lets_a_provider_ask(world: World) -> None:
    install_asking_provider(world)
    terminal = Terminal(world, RESMON, "schema", "tf-asking")
    terminal.expect("Code: ")
    terminal.type("123456\r")
    assert terminal.end() != 0 and "wrong code 123456" in terminal.shown, terminal.shown


def test_with_no_terminal_the_run_says_why_it_cannot_ask(world: World) -> None:
    run = world.up([command("code", f"set -e; {ASK}")], ok=False)
    assert "cannot prompt on the terminal, since resmon has none" in run.text


@pytest.mark.parametrize("asker", [command("code", ASK), thing("locked")], ids=["local", "plugin"])
def test_under_a_daemon_the_run_says_why_it_cannot_ask(
    world: World, asker: dict[str, object]
) -> None:
    world.plugin("sim", "prompting_provider.py")
    daemon = Terminal(world, RESMON, "serve")
    daemon.until(Path(world.env["RESMON_HOME"], "resmon.sock").exists)
    assert "since a daemon runs it" in world.up([asker], ok=False).text
    daemon.process.terminate()
    daemon.end()
