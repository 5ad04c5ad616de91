"""Runs a Pulumi program, since the `pulumi` package has no runner of its own.

The outcome goes to the file that RESMON_OUTCOME_FILE names: empty if the program ran to its end,
and otherwise the cause. An exit that skips this, such as `os._exit(0)`, leaves no file.
"""

from __future__ import annotations

import asyncio
import contextlib
import copy
import functools
import gc
import importlib.metadata
import inspect
import json
import logging
import os
import runpy
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

# Python leaves a script's folder out if PYTHONSAFEPATH is set.
sys.path.append(os.path.dirname(__file__))

from resmon_deadlock import Watcher

# Each request holds a thread until it is answered, and some wait for requests that come later.
THREADS = 1024
# What the SDK allocates lives to the end. At Python's default, collecting takes a quarter of a
# large program's time, and frees little.
ALLOCATIONS_PER_COLLECTION = 50_000
DEBUG_SEVERITY = 0
SECONDS_PER_BATCH = 0.5
SECONDS_TO_SETTLE = 2
# The releases that the tests run. In any other, the internals that `speed_up` replaces may have
# changed, and one of them decides when a program has ended.
TESTED_SDKS = ("3.60.0", "3.272.0")
# In the config, this stands for a secret that the caller may not have.
WITHHELD = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"


class ProgramError(Exception):
    """A failure whose message says it all."""


def import_sdk() -> Any:
    try:
        import pulumi
    except ModuleNotFoundError as error:
        if error.name != "pulumi":
            raise
        raise ProgramError(
            f"{sys.executable} has no `pulumi` package: install the program's requirements, "
            "or set `runtime.options.virtualenv` in Pulumi.yaml"
        ) from None
    return pulumi


def configure(runtime: Any) -> None:
    settings = {
        "monitor": os.environ["PULUMI_MONITOR"],
        "engine": os.environ["PULUMI_ENGINE"],
        "organization": os.environ["PULUMI_ORGANIZATION"],
        "project": os.environ["PULUMI_PROJECT"],
        "stack": os.environ["PULUMI_STACK"],
        "root_directory": os.environ["PULUMI_ROOT_DIRECTORY"],
        "parallel": int(os.environ["PULUMI_PARALLEL"]),
        "dry_run": os.environ["PULUMI_DRY_RUN"] == "true",
    }
    known = inspect.signature(runtime.Settings.__init__).parameters
    runtime.configure(runtime.Settings(**{k: v for k, v in settings.items() if k in known}))
    on_stdin = os.environ.pop("RESMON_CONFIG_ON_STDIN", None)
    config = json.loads(sys.stdin.buffer.read() if on_stdin else os.environ["PULUMI_CONFIG"])
    runtime.set_all_config(config, json.loads(os.environ["PULUMI_CONFIG_SECRET_KEYS"]))


def drop_debug_lines(engine: Any) -> None:
    """The SDK waits for four calls a resource, only to send lines that resmon would discard."""
    send = engine.Log
    engine.Log = lambda line: None if line.severity == DEBUG_SEVERITY else send(line)


def await_outputs_in_batches(stack: Any) -> None:
    """The SDK goes through every open output whenever one resolves, which takes quadratic time."""

    async def wait(outputs: Any, **options: Any) -> Any:
        await asyncio.wait(outputs, timeout=SECONDS_PER_BATCH, return_when=asyncio.FIRST_EXCEPTION)
        return await asyncio.wait(outputs, **options)

    stack.asyncio = SimpleNamespace(**{**vars(asyncio), "wait": wait})


def speed_up(runtime: Any) -> None:
    try:
        version = importlib.metadata.version("pulumi")
    except importlib.metadata.PackageNotFoundError:
        return
    if version in TESTED_SDKS:
        drop_debug_lines(runtime.settings.get_engine())
        await_outputs_in_batches(runtime.stack)


class ReferenceOutputs:
    """Gives each output of a stack reference its own knownness.

    The SDK applies over the whole map, so one unknown output would make all of them unknown. Its
    methods still do the work, on a copy of the reference that has only the output in question.
    """

    METHODS = ("get_output", "require_output", "get_output_details")

    def __init__(self, pulumi: Any) -> None:
        self.pulumi = pulumi
        self.unknown_names: dict[Any, set[str]] = {}

    def install(self) -> None:
        reference, output = self.pulumi.StackReference, self.pulumi.Output
        try:
            rpc = self.pulumi.runtime.rpc
            expected = [
                (output, ["resources", "future", "is_known", "is_secret"]),
                (output.future, ["self", "with_unknowns"]),
                (rpc.resolve_outputs, ["res", "serialized_props", "outputs"]),
                *((getattr(reference, method), ["self", "name"]) for method in self.METHODS),
            ]
            for function, names in expected:
                if list(inspect.signature(function).parameters)[: len(names)] != names:
                    return
            rpc.resolve_outputs = self.noting_unknowns(rpc.resolve_outputs, rpc.UNKNOWN)
        except AttributeError:
            return
        for method in self.METHODS:
            setattr(reference, method, self.narrowing(getattr(reference, method)))

    def noting_unknowns(self, resolve: Any, marker: str) -> Any:
        """Reads the answer itself, since in an apply the SDK turns an unknown into None."""

        def noted(res: Any, serialized_props: Any, outputs: Any, *rest: Any, **named: Any) -> Any:
            if isinstance(res, self.pulumi.StackReference) and "outputs" in outputs.fields:
                values = outputs.fields["outputs"].struct_value.fields
                self.unknown_names[res] = {name for name in values if marker in str(values[name])}
            return resolve(res, serialized_props, outputs, *rest, **named)

        return noted

    def narrowing(self, method: Any) -> Any:
        is_plain = inspect.iscoroutinefunction(method)

        @functools.wraps(method)
        def narrowed(reference: Any, name: Any, *rest: Any, **named: Any) -> Any:
            whole, view = reference.outputs, copy.copy(reference)
            picked = asyncio.ensure_future(self.pick(reference, name, is_plain))

            async def part(index: int) -> Any:
                return (await picked)[index]

            view.outputs = self.pulumi.Output(
                whole.resources(), part(0), part(1), whole.is_secret()
            )
            return method(view, name, *rest, **named)

        return narrowed

    async def pick(self, reference: Any, name: Any, is_plain: bool) -> tuple[Any, bool]:
        """The outputs to look `name` up in, and whether they are known."""
        outputs = await reference.outputs.future(with_unknowns=True)
        unknown = self.unknown_names.get(reference)
        key = await self.pulumi.Output.from_input(name).future() if unknown else None
        if not unknown or key is None or not isinstance(outputs, dict):
            return outputs, await reference.outputs.is_known()
        if key in unknown:
            subject = f"the output `{key}` of the stack {await reference.name.future()}"
            if not self.pulumi.runtime.is_dry_run():
                raise ProgramError(f"{subject} is withheld: it takes the role `deploy` there")
            if is_plain:
                self.pulumi.log.warn(f"{subject} is not known yet, so this preview gets None")
        return ({key: outputs[key]} if key in outputs else {}), key not in unknown


def read_withheld_as_unknown(pulumi: Any) -> None:
    """The SDK would hand the placeholder to `apply`, or fail to read it as a number."""

    async def given(value: Any) -> Any:
        return value

    def guarding(read: Any) -> Any:
        @functools.wraps(read)
        def guarded(config: Any, key: str, *rest: Any, **named: Any) -> Any:
            if pulumi.runtime.is_dry_run() and WITHHELD in str(config.get(key)):
                return pulumi.Output(set(), given(None), given(False), given(True))
            return read(config, key, *rest, **named)

        return guarded

    for name, read in list(vars(pulumi.Config).items()):
        if name.startswith(("get_secret", "require_secret")):
            setattr(pulumi.Config, name, guarding(read))


def cache_only_settled_files() -> None:
    """Python checks cached bytecode by a file's size and whole second, so a quick edit is lost."""
    write = SourceFileLoader.set_data

    def set_data(loader: SourceFileLoader, *rest: Any, **named: Any) -> None:
        if time.time() - os.path.getmtime(loader.path) > SECONDS_TO_SETTLE:
            write(loader, *rest, **named)

    SourceFileLoader.set_data = set_data  # type: ignore[assignment, method-assign]


def execute(entry: str) -> None:
    runpy.run_path(entry, run_name="__main__")


def run(entry: str, watcher: Watcher) -> None:
    is_folder = os.path.isdir(entry)
    if not os.path.isfile(os.path.join(entry, "__main__.py") if is_folder else entry):
        raise ProgramError(f"{entry} has no __main__.py" if is_folder else f"{entry} is missing")
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    loop = asyncio.SelectorEventLoop(watcher)
    asyncio.set_event_loop(loop)
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    # asyncio would repeat the program's exception for every output that it reached.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    pulumi = import_sdk()
    configure(pulumi.runtime)
    speed_up(pulumi.runtime)
    ReferenceOutputs(pulumi).install()
    read_withheld_as_unknown(pulumi)
    cache_only_settled_files()
    sys.path.insert(0, entry if is_folder else os.path.dirname(entry))
    watcher.program_begins()
    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(lambda: execute(entry)))
    except pulumi.RunError as error:
        raise ProgramError(str(error)) from None


def is_plumbing(file: str) -> bool:
    packages = [sys.modules.get(name) for name in ("asyncio", "pulumi")]
    folders = tuple(path + os.sep for found in packages for path in getattr(found, "__path__", []))
    return file in (__file__, runpy.__file__) or file.startswith(("<frozen ", *folders))


def describe(error: BaseException) -> str:
    """The cause of a failure, with only those frames that the program's author can act on."""
    if isinstance(error, ProgramError):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link is not None:
        link.stack[:] = [frame for frame in link.stack if not is_plumbing(frame.filename)]
        link = link.__cause__ or link.__context__
    early = isinstance(error, SystemExit) and not error.code
    heading = "the program exited before its end" if early else "the program failed"
    return f"{heading}:\n{''.join(report.format()).rstrip()}"


def fail(outcome: Path, cause: str) -> NoReturn:
    outcome.write_text(cause, encoding="utf-8", errors="backslashreplace")
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    # An ordinary exit would wait for the threads whose requests are still open.
    os._exit(1)


def main() -> None:
    outcome = Path(os.environ.pop("RESMON_OUTCOME_FILE"))
    sys.argv = sys.argv[1:]
    try:
        run(sys.argv[0], Watcher(lambda cause: fail(outcome, cause)))
    except BaseException as error:
        fail(outcome, describe(error))
    outcome.touch()


if __name__ == "__main__":
    main()
