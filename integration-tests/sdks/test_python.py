"""What is particular to the Python SDK."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
import resmon
from resmon.v1.event_pb2 import STEP_STATUS_STARTED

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
        lambda: "%s" % OUTPUT,  # noqa: UP031
        lambda: "a" + OUTPUT,
        lambda: json.dumps(OUTPUT),
        lambda: resmon.output(f"{OUTPUT!r}"),
        lambda: resmon.output(str([OUTPUT])),
        lambda: bool(OUTPUT),
        lambda: OUTPUT == "a",
        lambda: "a" in OUTPUT,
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


def test_a_value_too_deep_to_read_is_explained(stack):
    deep = json.loads('{"a":' * 40 + "1" + "}" * 40)
    with pytest.raises(resmon.DaemonError, match="nested"):
        stack().up(lambda: resmon.output(deep).apply(len))
    stack().up(lambda: resmon.to_json(deep).apply(len))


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
