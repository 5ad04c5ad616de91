"""The conformance scenarios. `conformance.ts`, `go/main.go` and the Rust SDK's example mirror them.

`conformance SCENARIO` is for `resmon up` to launch. `conformance SCENARIO OPERATION` opens a run.
Tests find the line that an error must name by its `line:` comment.
"""

import contextlib
import contextvars
import sys
import threading
import time

import resmon
from resmon import Resource
from resmon.v1.event_pb2 import ACTION_CREATE, STEP_STATUS_DONE

VALUE, FILE = "resmon:local:Value", "resmon:local:File"
COMMAND, RANDOM = "resmon:local:Command", "resmon:local:Random"


def values():
    source = resmon.ref(VALUE, "source")
    Resource(
        VALUE,
        "reader",
        {
            "port": source.rules[1].port,
            "dotted": source.tags["a.b"],
            "absent": source.nothing.optional(),
            "url": resmon.format("http://{}:{port}/", source.host, port=source.rules[0].port),
            "json": resmon.to_json({"z": source.rules[0], "a": [True, None]}),
            "login": resmon.concat("admin:", resmon.config.secret("password")),
            "name": resmon.generated_name("web"),
        },
    )
    Resource(
        VALUE,
        "source",
        {
            "host": "héllo ☃",
            "rules": [{"port": 80}, {"port": 443}],
            "tags": {"a.b": "c"},
            "numbers": [0, -1, 1.5, 2**53 + 1, 2**64 - 1],
            "empty": [None, "", [], {}, False],
            "hidden": resmon.secret("s3cret"),
        },
    )
    resmon.export("greeting", resmon.config.require("greeting"))
    resmon.export("fallback", resmon.config.get("unset", "default"))
    resmon.export("stack", f"{resmon.project_name()}/{resmon.stack_name()}")
    resmon.export("hidden", source.hidden)
    resmon.export("big", source.numbers[4])
    resmon.warn("mind the gap")  # line: warning


def cycle():
    later = resmon.deferred(resmon.ref(FILE, "b").absolute_path, "none")
    a = Resource(FILE, "a", {"path": "a.txt", "content": later})
    Resource(FILE, "b", {"path": "b.txt", "content": a.absolute_path})


class Site(resmon.Component):
    def __init__(self, name):
        super().__init__("test:index:Site", name)
        page = Resource(VALUE, "page", {"title": "home"}, parent=self)
        self.close(page=page)


def components():
    early = resmon.ref(VALUE, "page", parent=resmon.ref("test:index:Site", "site"))
    site = Site("site")
    Resource(VALUE, "visitor", {"nested": site.page.title, "direct": early.title})
    Resource(VALUE, "last", depends_on=[site])


def providers():
    explicit = resmon.Provider("tf-local", "explicit")
    given = resmon.data("local_file", "given", {"filename": "given.txt"}, providers=[explicit])
    inputs = {"filename": "copy.txt", "content": given.content}
    Resource("local_file", "copy", inputs, providers=[explicit])
    Resource("null_resource", "pinned", provider_version="3.3.0")
    resmon.export("size", resmon.external(FILE, "theirs", "given.txt").size)


def reader():
    resmon.export("theirs", resmon.outputs_of("organization/conformance/dev").greeting)


def options():
    base = Resource(VALUE, "base")
    Resource(
        VALUE,
        "tuned",
        {"a": 1, "b": 2, "c": 3},
        depends_on=[base],
        protect=True,
        retain_on_delete=True,
        deleted_with=base,
        replace_with=[base],
        replacement_trigger="v1",
        ignore_changes=["a"],
        replace_on_changes=["b"],
        delete_before_create=True,
        secret_outputs=["c"],
        timeouts={"create": 60, "update": 120, "delete": 180},
    )
    Resource(RANDOM, "imported", {"length": 4}, import_id="abcd")


def logged(name, **options):
    inputs = {
        "create": f"echo create {name} >>log",
        "delete": f"sleep 0.2; echo delete {name} >>log",
    }
    Resource(COMMAND, name, inputs, **options)


def before():
    for name in "marked", "awaited":
        logged(name)
    Resource(VALUE, "old-name")
    Resource(VALUE, "swapped", replacement_trigger=1)


def after():
    resmon.delete_first("mark*")
    logged("successor", after_delete_of=["awaited"])
    Resource(VALUE, "new-name", aliases=[f"{VALUE}::old-name"])
    Resource(VALUE, "swapped", replacement_trigger=2, delete_before_replace=True)


def callbacks():
    word = Resource(COMMAND, "word", {"create": "echo quiet"})
    numbers = Resource(VALUE, "numbers", {"big": 2**53 + 1, "pin": resmon.secret(1234)})
    loud = word.stdout.apply(str.upper)
    inner = loud.apply(lambda text: Resource(VALUE, f"inner-{text}", {"n": 7}).n)
    Resource(VALUE, "shout", {"text": loud})
    Resource(
        VALUE,
        "computed",
        {
            "inner": inner,
            "next": numbers.big.apply(lambda big: big + 2),
            "pin": numbers.pin.apply(lambda pin: pin + 1),
        },
    )


def leaks() -> None:
    password = Resource(RANDOM, "password", {"secret": True, "length": 24}).result
    password.apply(lambda text: Resource(VALUE, "app", {"url": f"db://app:{text}@db"}).id)


def pin() -> None:
    Resource(VALUE, "lock", {"pin": resmon.config.secret("pin").apply(int)})


def dry_run():
    Resource(VALUE, "mode", {"dry": resmon.is_dry_run()})


def skipped():
    fresh = Resource(COMMAND, "fresh", {"create": "echo new"})
    fresh.stdout.apply(lambda _: keep())  # line: skipped


def many():
    for index in range(10_000):
        Resource(VALUE, f"v{index}", {"index": index})


def keep():
    Resource(FILE, "keep", {"path": "keep.txt", "content": "precious"})


def throws():
    raise RuntimeError("boom")


def exits():
    sys.exit(0)


def callback_throws():
    Resource(VALUE, "v", {"n": 1}).n.apply(lambda _: throws())


def failed_source():
    broken = Resource(COMMAND, "broken", {"create": "exit 3"})
    Resource(VALUE, "reader", {"text": broken.stdout.apply(lambda _: throws())})


def missing_path():
    source = Resource(VALUE, "source", {"present": 1})
    Resource(VALUE, "reader", {"n": source.absent})  # line: missing-path


def deadlock():
    own = resmon.ref(VALUE, "v").n.apply(lambda n: n)  # line: deadlock
    Resource(VALUE, "v", {"n": own})


def loses_daemon():
    Resource(COMMAND, "killer", {"create": 'kill -KILL "$DAEMON"'}).stdout.apply(str)


def plain_secret():
    resmon.config.require("password")


def stringifies():
    Resource(VALUE, "reader", {"text": f"id: {Resource(VALUE, 'v').id}"})  # line: stringifies


def stray_error():
    thread = threading.Thread(target=throws)
    thread.start()
    thread.join()


def forgets():
    def slowly():
        time.sleep(60)  # line: forgets
        keep()

    threading.Thread(target=contextvars.copy_context().run, args=[slowly], daemon=True).start()


def swallows():
    with contextlib.suppress(ValueError):
        Resource(FILE, "keep", {"path": "keep.txt", "content": float("nan")})


def late():
    threading.Timer(0.5, keep).start()


def report(event):
    if event.step.action == ACTION_CREATE and event.step.status == STEP_STATUS_DONE:
        print("created", event.step.urn)


def operate(program, operation):
    stack = resmon.Stack(
        "conformance",
        config={"greeting": "hello"},
        secret_config={"password": "hunter2"},
        on_event=report,
    )
    match operation:
        case "up":
            return stack.up(program)
        case "preview":
            return stack.preview(program)
        case "decline":
            return stack.up(program, confirm=lambda counts: counts.create == 0)
        case "delete-first":
            return stack.up(program, skip_preview=True, delete_before_create=True)
        case "move":
            policy = resmon.Policy(scope="tf-aws", harmless_settings=["profile"])
            return stack.up(program, refresh=False, provider_change="move", policies=[policy])
        case "same-place":
            return stack.up(program, refresh=True, provider_change="same-place")
        case "planned":
            return stack.up(program, plan=stack.preview(program, save_plan=True).plan)
        case "refresh":
            return stack.refresh()
        case "destroy":
            return stack.destroy()


if __name__ == "__main__":
    scenario = globals()[sys.argv[1].replace("-", "_")]
    if len(sys.argv) == 2:
        resmon.run(scenario)
    else:
        try:
            result = operate(scenario, sys.argv[2])
        except resmon.Error as error:
            sys.exit(f"error: {error}")
        counts = result.counts
        print(f"create={counts.create} delete={counts.delete} refresh={counts.refresh}")
        print("greeting:", result.outputs.get("greeting"))
