"""Opening runs on a daemon, as a CI job or a platform service does."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import grpc

from ._endpoint import Endpoint, connect, explain, from_env, is_unix, metadata
from ._errors import DaemonError, Error
from ._options import RunOptions, run_options
from ._pass import Pass, Program, number
from ._stream import Stream
from ._values import decode_map
from ._wire import parse
from .v1 import event_pb2 as events
from .v1 import monitor_pb2 as monitor
from .v1.value_pb2 import StackName

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass
class Result:
    """What a run did or, if it only previewed, would do."""

    run_id: str = ""
    #: "succeeded", "failed", "cancelled" or "declined".
    outcome: str = ""
    counts: events.Counts = field(default_factory=events.Counts)
    #: Secrets and unknowns are `Withheld`.
    outputs: dict[str, Any] = field(default_factory=dict)
    diagnostics: list[events.Diagnostic] = field(default_factory=list)
    #: From a preview with `save_plan`, for the option `plan`.
    plan: bytes = b""


class RunError(Error):
    """A run failed, or was cancelled or declined. A program's exception is its cause."""

    def __init__(self, result: Result) -> None:
        errors = (d for d in result.diagnostics if d.severity == events.SEVERITY_ERROR)
        super().__init__("\n".join([f"run {result.outcome}", *map(_describe, errors)]))
        self.result = result


@dataclass(frozen=True)
class Stack:
    """A stack on a daemon. Each operation blocks until its run is over.

    An operation raises `RunError` if the run fails, and `DaemonError` if there is no run. An
    exception from `on_event`, or a KeyboardInterrupt, cancels the run.
    """

    project: str
    name: str = "dev"
    _: KW_ONLY
    #: By `key` or `namespace:key`. None is left out, and anything else but a string is JSON.
    config: Mapping[str, object] = field(default_factory=dict)
    secret_config: Mapping[str, object] = field(default_factory=dict, repr=False)
    #: Make the stack if it does not exist. Only `dev` is made unasked.
    create: bool = False
    #: How many seconds to wait if the stack is busy.
    lock_timeout: float = 0
    endpoint: Endpoint = field(default_factory=from_env)
    on_event: Callable[[events.Event], object] | None = None

    def up(
        self,
        program: Program,
        *,
        skip_preview: bool = False,
        confirm: Callable[[events.Counts], bool] | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Previews, asks `confirm` if anything would change, and makes the stack match."""
        return self._run(
            monitor.Open(up={}), _mode(skip_preview, confirm), options, program, confirm
        )

    def preview(self, program: Program, **options: Unpack[RunOptions]) -> Result:
        """Finds out what `up` would do."""
        return self._run(monitor.Open(up={}), monitor.MODE_PREVIEW, options, program)

    def destroy(
        self,
        program: Program | None = None,
        *,
        confirm: Callable[[events.Counts], bool] | None = None,
        **options: Unpack[RunOptions],
    ) -> Result:
        """Deletes everything. The program is needed only with `run_program`."""
        return self._run(monitor.Open(destroy={}), _mode(False, confirm), options, program, confirm)

    def refresh(self, program: Program | None = None, **options: Unpack[RunOptions]) -> Result:
        """Makes the state match the real objects."""
        return self._run(monitor.Open(refresh={}), monitor.MODE_APPLY, options, program)

    def outputs(self, *, show_secrets: bool = False) -> dict[str, Any]:
        """The stack's outputs, as its last successful run left them."""
        from .v1.stacks_pb2 import GetOutputsRequest, GetOutputsResponse  # Seldom needed.

        stack = StackName(project=self.project, stack=self.name)
        with connect(self.endpoint) as channel:
            call: grpc.UnaryUnaryMultiCallable[bytes, bytes]
            call = channel.unary_unary("/resmon.v1.Stacks/GetOutputs")
            request = GetOutputsRequest(stack=stack, show_secrets=show_secrets)
            try:
                response = call(request.SerializeToString(), metadata=metadata(self.endpoint))
            except grpc.RpcError as error:
                raise explain(self.endpoint, error) from None
        return decode_map(parse(GetOutputsResponse, response).outputs.items())

    def _run(
        self,
        request: monitor.Open,
        mode: monitor.Mode,
        options: RunOptions,
        program: Program | None,
        confirm: Callable[[events.Counts], bool] | None = None,
    ) -> Result:
        request.stack.project, request.stack.stack = self.project, self.name
        request.mode, request.create = mode, self.create
        request.lock_timeout_seconds = self.lock_timeout
        request.options.CopyFrom(run_options(options))
        for values, is_secret in (self.config, False), (self.secret_config, True):
            for key, value in values.items():
                if value is None:
                    continue
                entry = request.config[key if ":" in key else f"{self.project}:{key}"]
                entry.text = value if isinstance(value, str) else json.dumps(value, allow_nan=False)
                entry.secret = is_secret
        if is_unix(self.endpoint):  # A daemon on TCP has no use for this machine's credentials.
            request.workspace.directory = os.getcwd()
            for name, text in os.environ.items():
                with suppress(UnicodeError):
                    request.workspace.environment[name] = text
        with closing(Stream(self.endpoint, monitor.ClientMessage(open=request))) as stream:
            return _Run(stream, program or _no_program, self.on_event, confirm).follow()


@dataclass
class _Run:
    """Reads a run's messages, and executes the program on a new thread for each pass."""

    stream: Stream
    program: Program
    on_event: Callable[[events.Event], object] | None
    confirm: Callable[[events.Counts], bool] | None
    result: Result = field(default_factory=Result)
    passes: dict[int, Pass] = field(default_factory=dict)

    def follow(self) -> Result:
        try:
            for message in self.stream:
                self._take(message)
        except BaseException:
            # Staying to the end means that the stack is unlocked by the time the caller hears.
            self._cancel()
            with suppress(DaemonError):
                for _ in self.stream:
                    pass
            raise
        finally:
            for running in self.passes.values():
                running.stop()
        if not self.result.outcome:
            raise DaemonError("the daemon closed the stream before the run was over")
        if self.result.outcome != "succeeded":
            failures = (p.failure for p in self.passes.values() if p.failure is not None)
            raise RunError(self.result) from next(failures, None)
        return self.result

    def _take(self, message: monitor.ServerMessage) -> None:
        match message.WhichOneof("kind"):
            case "opened":
                self.result.run_id = message.opened.run_id
            case "start_pass":
                started = Pass(message.start_pass, self.stream.send, self._cancel)
                self.passes[number(message.start_pass)] = started
                threading.Thread(target=started.execute, args=(self.program,), daemon=True).start()
            case "answer":
                self.passes[number(message.answer)].answer(message.answer)
            case "stop_pass":
                self.result.plan = message.stop_pass.plan or self.result.plan
                if stopped := self.passes.get(number(message.stop_pass)):
                    stopped.stop()
            case "confirmation_request":
                proceed = self.confirm is not None and self.confirm(self.result.counts)
                if not isinstance(proceed, bool):  # A coroutine is true, and so is "no".
                    raise TypeError("`confirm` must return True or False, and cannot be async")
                self.stream.tell(monitor.ClientMessage(confirmation={"proceed": proceed}))
            case "event":
                self._record(message.event)
                if self.on_event:
                    self.on_event(message.event)

    def _record(self, event: events.Event) -> None:
        match event.WhichOneof("kind"):
            case "diagnostic":
                self.result.diagnostics.append(event.diagnostic)
            case "previewed":
                self.result.counts = event.previewed
            case "summary":
                outcome = events.Outcome.Name(event.summary.outcome)
                self.result.outcome = outcome.removeprefix("OUTCOME_").lower()
                self.result.counts = event.summary.counts
                self.result.outputs = decode_map(event.summary.outputs.items())

    def _cancel(self) -> None:
        self.stream.tell(monitor.ClientMessage(cancellation={}))


def _mode(skip_preview: bool, confirm: object) -> monitor.Mode:
    if skip_preview and confirm is not None:
        raise ValueError("`confirm` needs a preview: leave out `skip_preview`")
    if confirm is not None:
        return monitor.MODE_PREVIEW_THEN_ASK
    return monitor.MODE_APPLY if skip_preview else monitor.MODE_PREVIEW_THEN_APPLY


def _no_program() -> None:
    raise Error("this run needs the stack's program, and was given none")


def _describe(diagnostic: events.Diagnostic) -> str:
    source = diagnostic.source
    parts = [source.file and f"{source.file}:{source.line}", diagnostic.urn, diagnostic.message]
    return "\n  ".join([": ".join(filter(None, parts)), *diagnostic.hints])
