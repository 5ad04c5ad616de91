"""A run that goes wrong gives the Automation API its typed error, and deletes nothing."""

import signal
import subprocess

import pytest
from automation import DEADLINE, LANGUAGES, Script, raises, steps
from harness import wait_until

THROWS = {"python": "raise ValueError('planted')", "node": "throw new Error('planted');"}
THROWS_LATER = {
    "python": "a.url.apply(lambda _: int('planted'))",
    "node": "a.url.apply(() => { throw new Error('planted'); });",
}
LOGS_AN_ERROR = {"python": "pulumi.log.error('planted')", "node": "pulumi.log.error('planted');"}
IS_KILLED = {
    "python": "import os\na.url.apply(lambda _: os.kill(os.getpid(), 9))",
    "node": "a.url.apply(() => process.kill(process.pid, 9));",
}
DEPENDENT = {
    "python": "Thing('b', needs=[a.id])",
    "node": "new Thing('b', { needs: [a.id] });",
}

pytestmark = pytest.mark.parametrize("language", LANGUAGES)


def deployed(world, language, inline):
    script = Script.on_new_stack(world, language, inline)
    script.program(a={}, kept={})
    script.stack.up()
    return script


def typed(language, kind):
    """Node's SDK has no types for a program's failures."""
    return kind if language == "python" else "CommandError"


def test_an_inline_program_that_fails_deletes_nothing(world, language):
    script = deployed(world, language, inline=True)
    thrown = typed(language, "InlineSourceRuntimeError")
    for ending, kind in [(THROWS, thrown), (THROWS_LATER, thrown), (LOGS_AN_ERROR, "CommandError")]:
        script.program(ending, a={})
        with raises(kind, "planted"):
            script.stack.up()
        assert world.log()[2:] == [], ending[language]
        assert script.stack.info()["result"] == "failed"
    script.program(a={})
    script.stack.up()
    assert world.log()[2:] == ["delete kept"]


def test_a_local_program_that_fails_deletes_nothing(world, language):
    script = deployed(world, language, inline=False)
    script.program(THROWS, a={})
    with raises(typed(language, "RuntimeError"), "planted"):
        script.stack.up()
    assert world.log()[2:] == []


def test_a_script_that_is_killed_half_way_deletes_nothing(world, language):
    script = deployed(world, language, inline=True)
    script.program(IS_KILLED, a={"value": "new"})
    script.send("stack", "up")
    assert script.process.wait(DEADLINE) == -signal.SIGKILL

    # The command outlives the script, and holds the stack until it has ended the run.
    (script.folder / "resmon.yaml").write_text("options: {lock_timeout: 2m}")
    script = Script(world, language, inline=True)
    script.program(a={"value": "new"}, kept={})
    script.open.select_stack("dev")
    script.stack.up(expect_no_changes=True)
    assert world.log()[2:] == ["update a"]


def test_a_script_goes_on_after_a_providers_failure(world, language):
    script = Script.on_new_stack(world, language, inline=True)
    script.program(DEPENDENT, a={})
    world.fault("create", "a")
    with raises("CommandError", "planted create failure"):
        script.stack.up(on_event=True)
    assert list(steps(script.events, "resOpFailedEvent")) == ["create a"]
    said = [it["diagnosticEvent"] for it in script.events if "diagnosticEvent" in it]
    failure = next(it for it in said if "planted create failure" in it["message"])
    assert failure["severity"] == "error" and failure["urn"].endswith("::a")

    assert script.stack.up()["summary"]["result"] == "succeeded"
    assert world.log() == ["refused-create a", "create a", "create b"]


def two_scripts_and_a_stalled_run(world, language):
    first = Script.on_new_stack(world, language, inline=True)
    second = Script(world, language, inline=True)
    first.program(DEPENDENT, a={})
    world.fault("create", "a", "stall-after")
    first.send("stack", "up")
    second.open.select_stack("dev")
    world.await_stall("a")
    return first, second


def test_a_busy_stack_turns_a_second_script_away(world, language):
    first, second = two_scripts_and_a_stalled_run(world, language)
    with raises("ConcurrentUpdateError"):
        second.stack.up()
    world.release()
    assert first.receive()["summary"]["result"] == "succeeded"
    assert world.log() == ["create a", "create b"]


@pytest.mark.parametrize("has_daemon", [False, True])
def test_a_second_script_cancels_a_run(world, language, has_daemon):
    if has_daemon:
        world.start("serve", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until((world.root / "state/resmon.sock").exists)
    first, second = two_scripts_and_a_stalled_run(world, language)
    second.stack.cancel()
    world.release()
    with raises("CommandError"):
        first.receive()
    assert world.log() == ["create a"]
    world.assert_in_step()
