"""What is particular to the Python SDK."""

import asyncio
import contextvars
import copy
import json
import pickle
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
import resmon
from google.protobuf.message import DecodeError
from harness import installed
from resmon.v1.event_pb2 import STEP_STATUS_STARTED
from resmon.v1.value_pb2 import Expression

VALUE = "resmon:local:Value"
OUTPUT = resmon.ref(VALUE, "v").key


@pytest.fixture
def stack(project, monkeypatch):
    project.serve()
    monkeypatch.chdir(project.folder)
    endpoint = resmon.Endpoint(f"unix:{project.home}/resmon.sock")
    return lambda name="dev", **settings: resmon.Stack("p", name, endpoint=endpoint, **settings)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: str(OUTPUT),
        lambda: f"{OUTPUT:>10}",
        lambda: "text" + OUTPUT,
        lambda: "%s" % OUTPUT,  # noqa: UP031
        lambda: "a" + OUTPUT,
        lambda: json.dumps(OUTPUT),
        lambda: resmon.output(f"{OUTPUT!r}"),
        lambda: resmon.output(str([OUTPUT])),
        lambda: resmon.format("{}", None),
        lambda: bool(OUTPUT),
        lambda: OUTPUT == "a",
        lambda: "a" in OUTPUT,
        lambda: {"a": 1}.get(OUTPUT),
        lambda: pickle.dumps(OUTPUT),  # As `yaml.dump` does.
        lambda: resmon.ref(VALUE, f"{OUTPUT!r}"),
        lambda: list(OUTPUT),
        lambda: resmon.ref(VALUE, OUTPUT),
        lambda: resmon.output({1: 2}),
        lambda: resmon.output({"unordered"}),
        lambda: resmon.output(b"bytes"),
        lambda: resmon.output(resmon.Withheld.SECRET),
    ],
)
def test_a_mistake_is_an_error_and_not_garbage(mistake):
    with pytest.raises(TypeError):
        mistake()


def test_inputs_that_hold_outputs_can_be_copied():
    assert copy.deepcopy({"a": [OUTPUT]})["a"][0] is copy.copy(OUTPUT) is OUTPUT


def test_showing_a_secret_output_does_not_show_its_value():
    assert "hunter2" not in repr(resmon.secret({"password": "hunter2"}).password)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"protetc": True}, "no option `protetc`"), ({"ignore_changes": "tags"}, "takes a list")],
)
def test_a_bad_option_is_refused(stack, options, message):
    with pytest.raises(resmon.RunError, match=message) as raised:
        stack().up(lambda: resmon.Resource(VALUE, "v", **options))
    assert isinstance(raised.value.__cause__, TypeError)


def test_values_come_back_as_they_went(stack):
    values = [10**23, -(10**40) - 1, Decimal("0.1234567890123456789012"), 0.1, "x" * 5_000_000]

    def program():
        resmon.export("same", resmon.output(values).apply(lambda seen: seen == values))
        resmon.export("sum", resmon.apply(lambda a, b: a + b, resmon.secret(1), 2))
        resmon.export("text", resmon.format("{:03}{{{.a}}}", 7, resmon.output({"a": True})))

    outputs = stack().up(program).outputs
    assert outputs == {"same": True, "sum": resmon.Withheld.SECRET, "text": "007{true}"}
    assert stack().outputs(show_secrets=True)["sum"] == 3


def test_a_value_may_be_as_deep_as_the_daemon_allows(stack):
    deep = json.loads('{"a":' * 120 + "1" + "}" * 120)

    def program():
        value = resmon.Resource(VALUE, "v", {"deep": deep}, replacement_trigger=deep).deep
        resmon.export("plain", value.apply(lambda seen: seen))
        resmon.export("hidden", resmon.secret(value).apply(lambda seen: seen))

    assert stack().up(program).outputs["plain"] == deep
    assert stack().outputs(show_secrets=True)["hidden"] == deep
    with pytest.raises(DecodeError):  # The rest of the process keeps protobuf's limit.
        Expression.FromString(resmon.output(deep)._expression.SerializeToString())


async def declare(name, failure=None):
    await asyncio.sleep(0 if failure else 60)
    if failure:
        raise failure
    resmon.Resource(VALUE, name)


async def forgets_an_await():
    declare("v")


async def forgets_a_task():
    asyncio.create_task(declare("v"))  # noqa: RUF006


async def loses_a_tasks_error():
    await asyncio.wait([asyncio.create_task(declare("v", RuntimeError("boom")))])


def swallows_a_bad_name():
    with ThreadPoolExecutor() as pool:
        pool.submit(contextvars.copy_context().run, resmon.Resource, VALUE, 7)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_work_that_a_program_lost_track_of_fails_the_run(stack):
    stack().up(lambda: resmon.Resource(VALUE, "v"))
    for program, message in [
        (forgets_an_await, "`declare` at .* was never awaited"),
        (forgets_an_await, "never awaited"),  # Python would warn only once.
        (forgets_a_task, "a task still at .*test_python.py"),
        (loses_a_tasks_error, "boom"),
        (swallows_a_bad_name, "must be strings"),
        (lambda: map(resmon.Resource, [VALUE], ["v"]), "iterator"),
    ]:
        with pytest.raises(resmon.RunError, match=message):
            stack().up(program, skip_preview=True)
    assert stack().preview(lambda: None).counts.delete == 1


def test_idle_workers_and_cancelled_tasks_are_not_lost_work(stack):
    async def program():
        pool.submit(contextvars.copy_context().run, resmon.Resource, VALUE, "v").result()
        asyncio.create_task(declare("never")).cancel()

    with ThreadPoolExecutor() as pool:
        assert stack().up(program).counts.create == 1


def process_hooks() -> list[object]:
    return [threading.Thread.start, sys.unraisablehook, list(warnings.filters)]


def test_the_process_is_as_it_was_after_a_run(stack: Callable[..., resmon.Stack]) -> None:
    before, during = process_hooks(), []
    stack().up(lambda: during.extend(process_hooks()), skip_preview=True)
    assert all(ours != theirs for ours, theirs in zip(during, before, strict=True))
    assert process_hooks() == before
    with pytest.raises(resmon.RunError):
        stack().up(lambda: 1 / 0)
    assert process_hooks() == before


def test_a_pass_stays_watched_when_another_ends(stack: Callable[..., resmon.Stack]) -> None:
    def program() -> None:
        with ThreadPoolExecutor() as pool:
            pool.submit(stack("other", create=True).up, lambda: None).result()
        threading.Thread(target=lambda: done.wait()).start()

    before, done = process_hooks(), threading.Event()
    try:
        with pytest.raises(resmon.RunError, match="a thread still at"):
            stack().up(program, skip_preview=True)
    finally:
        done.set()
    assert process_hooks() == before


def test_a_hook_that_the_program_sets_stays(
    stack: Callable[..., resmon.Stack], monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    stack().up(lambda: setattr(sys, "unraisablehook", print))
    assert sys.unraisablehook is print


def test_a_child_process_cannot_declare(project):
    script = f"""
import multiprocessing, resmon
def declare(name):
    resmon.Resource({VALUE!r}, name)
resmon.run(lambda: multiprocessing.get_context("fork").Pool(1).map(declare, ["v"]))
"""
    python = installed() / "from-wheel/bin/python"
    text = project.resmon("up", "--yes", "--", python, "-c", script, ok=False).text
    assert "a child process cannot declare" in text


@pytest.mark.filterwarnings("ignore")
def test_a_slip_in_a_runs_options_destroys_nothing(stack):
    async def decline(counts):
        return False

    stack().up(lambda: resmon.Resource(VALUE, "v"))
    for slip in {"targets": []}, {"plan": b""}, {"confirm": decline}, {"confirm": lambda _: "no"}:
        with pytest.raises((TypeError, ValueError), match=next(iter(slip))):
            stack().destroy(**slip)
    assert stack().destroy().counts.delete == 1


def test_config_that_is_none_is_not_set(stack):
    result = stack(config={"a": None}).up(lambda: resmon.export("a", resmon.config.get("a", 1)))
    assert result.outputs == {"a": 1}


def test_an_async_program_is_awaited_and_a_generator_refused(stack):
    async def program():
        await asyncio.sleep(0)
        resmon.Resource(VALUE, "v")

    def generator():
        yield resmon.Resource(VALUE, "v")

    assert stack().up(program).counts.create == 1
    with pytest.raises(resmon.RunError, match="generator"):
        stack().up(generator)


def test_a_worker_that_lost_its_context_fails_the_run(stack):
    def program():
        with ThreadPoolExecutor() as pool:
            pool.submit(resmon.Resource, VALUE, "v")

    with pytest.raises(resmon.RunError, match="copy_context"):
        stack().up(program)


def test_runs_in_one_process_keep_apart(stack):
    def program():
        own = resmon.Resource(VALUE, "v", {"name": resmon.stack_name()}).name
        resmon.export("names", own.apply(lambda name: [name, resmon.stack_name()]))

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: stack(name, create=True).up(program), "abcd"))
    assert [result.outputs["names"] for result in results] == [[name, name] for name in "abcd"]


def test_an_interrupt_records_what_is_in_flight_and_unlocks_the_stack(stack):
    def program():
        slow = resmon.Resource("resmon:local:Command", "slow", {"create": "sleep 1"})
        resmon.Resource(VALUE, "next", depends_on=[slow])

    def interrupt(event):
        if event.step.status == STEP_STATUS_STARTED and event.step.urn.endswith("slow"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        stack(on_event=interrupt).up(program)
    assert stack().up(program).counts.same >= 1


def test_a_typed_class_is_blamed_on_the_line_that_uses_it(stack):
    class Typed(resmon.TypedResource):
        def __init__(self, name):
            super().__init__(VALUE, name, {"n": resmon.ref(VALUE, "nowhere").n})

    def program():
        Typed("t")

    with pytest.raises(resmon.RunError, match=f"py:{program.__code__.co_firstlineno + 1}"):
        stack().up(program)


def test_a_refusal_is_the_daemons_own_words(stack):
    with pytest.raises(resmon.DaemonError, match="typo"):
        stack("typo").up(lambda: None)
