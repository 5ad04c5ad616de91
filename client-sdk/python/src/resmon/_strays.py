"""Notices work that a program started and lost track of.

A thread, task or coroutine that died or never finished may have had resources left to declare, and
those would look dropped. Python itself only prints a warning, if that.
"""

import inspect
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from . import _source
from ._errors import Error
from ._hooks import Hooks

# For a thread that has handed over its result, but has yet to exit.
_GRACE_SECONDS = 1

_watch: ContextVar["Watch | None"] = ContextVar("resmon watch", default=None)


class Watch:
    """Watches what one execution of a program starts, and tells `fail` of what goes wrong."""

    def __init__(self, fail: Callable[[BaseException], None]) -> None:
        self.fail = fail
        self._threads: list[threading.Thread] = []

    @contextmanager
    def on_this_thread(self) -> Iterator[None]:
        token = _watch.set(self)
        try:
            with _hooks.installed():
                yield
        finally:
            _watch.reset(token)

    def invoke(self, function: Callable[..., Any], *arguments: object) -> Any:
        """Calls the user's function to its end. One that only starts would declare nothing."""
        result = function(*arguments)
        if inspect.iscoroutine(result):
            result = self._complete(result)
        if isinstance(result, Iterator | AsyncIterator | Awaitable):
            raise TypeError(
                "a program or callback must do its work before it returns: "
                "it cannot be a generator, or return an iterator or something to await"
            )
        return result

    def adopt(self, thread: threading.Thread) -> None:
        run = thread.run

        def watched() -> None:
            _watch.set(self)
            try:
                run()
            except BaseException as error:
                self.fail(error)
                raise

        thread.run = watched  # type: ignore[method-assign]
        self._threads.append(thread)

    def check_threads(self) -> None:
        """Those of libraries, and idle workers, are not in the user's code and may stay."""
        deadline = time.monotonic() + _GRACE_SECONDS
        while place := next(filter(None, map(_place_of, self._threads)), None):
            if time.monotonic() > deadline:
                raise Error(f"the program returned with a thread still at {place}: join it first")
            time.sleep(0.005)

    def _complete(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        import asyncio  # Slow to load, and seldom needed.

        def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            if "future" in context and "exception" in context:
                self.fail(context["exception"])
            loop.default_exception_handler(context)

        async def supervise() -> Any:
            asyncio.get_running_loop().set_exception_handler(report)
            result = await coroutine
            await asyncio.sleep(0)  # Lets the tasks that it has cancelled end.
            for task in asyncio.all_tasks():
                if place := _source.users_place(getattr(task.get_coro(), "cr_frame", None)):
                    raise Error(f"the program returned with a task still at {place}: await it")
            return result

        return asyncio.run(supervise())


def _place_of(thread: threading.Thread) -> str | None:
    frame = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None
    while frame and not _source.users_place(frame):
        frame = frame.f_back
    return _source.users_place(frame)


def _on_thread(thread: threading.Thread) -> None:
    if watch := _watch.get():
        watch.adopt(thread)


def _on_unawaited(coroutine: Any) -> None:
    if watch := _watch.get():
        code = coroutine.cr_code
        place = f"{_source.shorten(code.co_filename)}:{code.co_firstlineno}"
        watch.fail(Error(f"the coroutine `{code.co_name}` at {place} was never awaited"))


_hooks = Hooks(_on_thread, _on_unawaited)
