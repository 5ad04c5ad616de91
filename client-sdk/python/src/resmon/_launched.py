"""Running as a process that `resmon up` launched for one pass."""

import atexit
import os
import sys
import threading
from concurrent.futures import Future
from contextlib import closing

from ._endpoint import from_env
from ._errors import DaemonError
from ._pass import Pass, Program
from ._stream import Stream
from .v1 import monitor_pb2 as monitor


def run(program: Program) -> None:
    """Executes the program for the `resmon` command that launched this process.

    Exits the process if the program fails. The command reports why.
    """
    ticket = os.environ.pop("RESMON_TICKET", None)
    if not ticket:
        sys.exit(
            "error: nothing launched this program, or it called `resmon.run` twice: "
            "start it with `resmon up`, or open a run with `resmon.Stack`"
        )
    try:
        join = monitor.ClientMessage(join=monitor.Join(ticket=ticket))
        with closing(Stream(from_env(), join)) as stream:
            succeeded = _take_part(stream, program)
    except DaemonError as error:
        sys.exit(f"error: {error}")
    if not succeeded:
        sys.exit(1)


def _take_part(stream: Stream, program: Program) -> bool:
    start = next((m.start_pass for m in stream if m.HasField("start_pass")), None)
    if start is None:
        return False
    Pass.only = running = Pass(start, stream.send, _fail_at_exit)
    closed: Future[None] = Future()
    threading.Thread(target=_listen, args=(stream, running, closed), daemon=True).start()
    succeeded = running.execute(program)
    closed.result()
    return succeeded


def _listen(stream: Stream, running: Pass, closed: Future[None]) -> None:
    try:
        for message in stream:
            if message.HasField("answer"):
                running.answer(message.answer)
            elif message.HasField("stop_pass"):
                running.stop()
        closed.set_result(None)
    except Exception as error:
        closed.set_exception(error)
    finally:
        running.stop()


def _fail_at_exit() -> None:
    """The daemon believes a successful end only if the process also exits with 0."""
    atexit.register(os._exit, 1)
