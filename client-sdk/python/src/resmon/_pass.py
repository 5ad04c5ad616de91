"""One execution of a program."""

import itertools
import os
import queue
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import ClassVar

from . import _source
from ._errors import Error
from ._strays import Watch
from .v1 import monitor_pb2 as monitor
from .v1.value_pb2 import Expression, SourcePosition, Value

Program = Callable[[], object]
#: Takes an answer, which is None if what it reads has failed.
Continuation = Callable[[Value | None], None]

_current: ContextVar["Pass"] = ContextVar("resmon pass")


class _Stopped(BaseException):
    """Unwinds a program whose pass is over, past its `except Exception` clauses."""


class Pass:
    """Runs the program, and then its callbacks one at a time, all on one thread.

    That is what makes `Idle` exact: when this thread waits, nothing of the program is running.
    """

    #: In a launched process, the pass of the threads that have none of their own.
    only: ClassVar["Pass | None"] = None
    running: ClassVar[set["Pass"]] = set()

    def __init__(
        self,
        start: monitor.StartPass,
        send: Callable[[monitor.RunRequest], None],
        retract: Callable[[], None],
    ) -> None:
        """`retract` must keep the daemon from acting on a successful end that was premature."""
        self.start = start
        self.depends_on_pass = False
        self.skipped: list[SourcePosition] = []
        self.failure: BaseException | None = None
        self.watch = Watch(self.fail)
        self._number = number(start)
        self._process = os.getpid()
        self._send = send
        self._retract = retract
        self._ids = itertools.count(1)
        self._waiting: dict[int, Continuation] = {}
        self._answers: queue.SimpleQueue[monitor.Answer | None] = queue.SimpleQueue()
        self._ending = threading.Lock()
        self._succeeded = False
        self._stopped = False

    def execute(self, program: Program) -> bool:
        """Returns whether the pass ended with a successful `End`."""
        token = _current.set(self)
        Pass.running.add(self)
        try:
            with self.watch.on_this_thread():
                self.watch.invoke(program)
                self._run_callbacks()
                self.watch.check_threads()
        except _Stopped:
            pass
        except BaseException as error:
            self.fail(error)
        finally:
            Pass.running.discard(self)
            _current.reset(token)
        return self._end()

    @contextmanager
    def message(self) -> Iterator[monitor.ClientMessage]:
        """Yields a message to fill in, and sends it.

        If filling it in raises, the pass fails even if the program goes on: the resource that it
        was about would otherwise look dropped.
        """
        if os.getpid() != self._process:
            raise Error("a child process cannot declare resources: use threads")
        request, message = self._blank()
        try:
            yield message
        except Exception as error:
            self.fail(error)
            raise
        with self._ending:
            if self._succeeded:
                self._retract()
                raise Error("the program has already ended: join its threads before it returns")
            if self._stopped:
                raise _Stopped
            self._send(request)

    def next_id(self) -> int:
        return next(self._ids)

    def wait_for(self, value: Expression, source: SourcePosition, then: Continuation) -> None:
        request = self.next_id()
        with self.message() as message:
            message.await_value.id = request
            message.await_value.value.CopyFrom(value)
            message.await_value.source.CopyFrom(source)
            self._waiting[request] = then

    def answer(self, answer: monitor.Answer) -> None:
        self._answers.put(answer)

    def fail(self, error: BaseException) -> None:
        # No lock: the garbage collector may call this at any point, also with the lock held.
        if self.failure is None and not isinstance(error, _Stopped):
            self.failure = error
        if self._succeeded:
            self._retract()
        self._answers.put(None)

    def stop(self) -> None:
        self._stopped = True
        self._answers.put(None)

    def _run_callbacks(self) -> None:
        answered = 0
        while self._waiting and not self._stopped and self.failure is None:
            if self._answers.empty():
                with self.message() as message:
                    message.idle.answers = answered
            if (answer := self._answers.get()) is not None:
                answered += 1
                self._waiting.pop(answer.id)(answer.value if answer.HasField("value") else None)

    def _end(self) -> bool:
        with self._ending:
            if self._stopped:
                return False
            if self._waiting and self.failure is None:
                self.failure = Error("a thread added a callback as the program ended")
            request, message = self._blank()
            failure = self.failure
            message.end.succeeded = failure is None
            message.end.error = "" if failure is None else _describe(failure)
            message.end.skipped_callbacks.extend(self.skipped)
            message.end.depends_on_pass = self.depends_on_pass
            self._send(request)
            self._succeeded, self._stopped = failure is None, True
            if self._succeeded and self.failure is not None:
                self._retract()
            return self._succeeded

    def _blank(self) -> tuple[monitor.RunRequest, monitor.ClientMessage]:
        request = monitor.RunRequest()
        message = request.messages.add()
        setattr(message, "pass", self._number)
        return request, message


def current() -> Pass:
    if found := _current.get(Pass.only):
        return found
    error = Error(
        "no resmon program is running here: declare resources in the function given to "
        "`resmon.run` or `Stack.up`, and start its threads with `contextvars.copy_context().run`"
    )
    # A worker thread may swallow this, and its program would then look as if it dropped resources.
    for running in Pass.running.copy():
        running.fail(error)
    raise error


def number(message: monitor.StartPass | monitor.StopPass | monitor.Answer) -> int:
    """Reads the field `pass`, which is a keyword."""
    return int(getattr(message, "pass"))


def _describe(error: BaseException) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    report = traceback.TracebackException.from_exception(error)
    report.stack = traceback.StackSummary.extract(
        (frame, line) for frame, line in frames if not _source.is_ours(frame)
    )
    return "".join(report.format()).rstrip().encode(errors="backslashreplace").decode()
