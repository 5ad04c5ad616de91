"""Changes to the whole process, which last only while a pass runs in it.

Python has no other way to tell who starts a thread, or drops a coroutine.
"""

import functools
import inspect
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# The comment tells our filter from one of the user's.
_NEVER_AWAITED = "coroutine .* was never awaited(?#resmon)"


class Hooks:
    """Passes may overlap: the first to start installs the hooks, and the last one removes them."""

    def __init__(
        self, on_thread: Callable[[threading.Thread], None], on_unawaited: Callable[[Any], None]
    ) -> None:
        self._on_thread = on_thread
        self._on_unawaited = on_unawaited
        self._lock = threading.Lock()
        self._passes = 0
        self._undo = ExitStack()

    @contextmanager
    def installed(self) -> Iterator[None]:
        with self._lock:
            if self._passes == 0:
                self._install()
            self._passes += 1
            # Unlike a warning, this reaches `sys.unraisablehook`, and does so every time. Each
            # pass puts it first again.
            warnings.filterwarnings("error", _NEVER_AWAITED, RuntimeWarning)
        try:
            yield
        finally:
            with self._lock:
                self._passes -= 1
                if self._passes == 0:
                    self._undo.close()

    def _install(self) -> None:
        start, report = threading.Thread.start, sys.unraisablehook

        @functools.wraps(start)
        def start_watched(thread: threading.Thread) -> None:
            self._on_thread(thread)
            start(thread)

        def report_watched(unraisable: Any) -> None:
            if inspect.iscoroutine(unraisable.object):
                self._on_unawaited(unraisable.object)
            report(unraisable)

        self._undo.enter_context(_replaced(threading.Thread, "start", start_watched))
        self._undo.enter_context(_replaced(sys, "unraisablehook", report_watched))
        self._undo.callback(_remove_filter)


@contextmanager
def _replaced(owner: object, name: str, ours: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, ours)
    yield
    # A hook that someone has set since then stays. If it calls ours, that passes the call on.
    if getattr(owner, name) is ours:
        setattr(owner, name, original)


def _remove_filter() -> None:
    """`warnings.catch_warnings` would also undo the filters that others have set meanwhile."""
    filters: Any = warnings.filters
    filters[:] = [it for it in filters if getattr(it[1], "pattern", None) != _NEVER_AWAITED]
