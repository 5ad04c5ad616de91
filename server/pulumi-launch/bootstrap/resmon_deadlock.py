"""Finds out when a Pulumi program can never go on, which its SDK would wait out for ever.

Silence proves nothing, so it takes one of two proofs: resources that wait for each other, or that
nothing is left that could wake the event loop. With an SDK that is built otherwise than expected,
this finds no proof, and the program is left to run.
"""

from __future__ import annotations

import asyncio
import concurrent.futures.thread
import functools
import selectors
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from types import FrameType, FunctionType
from typing import Any

SECONDS_BETWEEN_LOOKS = 1.0
# Looking through a large program must not take more than a small share of its time.
WAIT_PER_SECOND_LOOKED = 20
# A thread that has just been given work looks idle until it gets to run.
LOOKS_TO_BE_SURE = 3
NAMES_SHOWN = 10


class Waits:
    """What each open future waits for, and which of them are registrations."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.needs: dict[Any, list[Any]] = {}
        self.names: dict[Any, str] = {}
        unseen: list[Any] = list(asyncio.all_tasks(loop))
        seen = set(unseen)
        while unseen:
            future = unseen.pop()
            awaited, settled = list(awaited_by(future)), list(self.settled_by(future))
            self.needs.setdefault(future, []).extend(awaited)
            for other in settled:
                self.needs.setdefault(other, []).append(future)
            fresh = {*awaited, *settled} - seen
            seen |= fresh
            unseen.extend(fresh)

    def settled_by(self, future: Any) -> Iterator[Any]:
        """A registration settles its resource's outputs, and an output those deferred to it."""
        for frame in frames_of(future):
            if "resolve_urn" in frame.f_code.co_freevars and is_sdk(frame.f_globals):
                variables = frame.f_locals
                self.names[future] = f"`{variables.get('name')}` ({variables.get('ty')})"
                resolvers = [variables.get("resolve_urn"), variables.get("resolve_id")]
                for resolver in [*resolvers, *variables.get("resolvers", {}).values()]:
                    yield from held_by(resolver)
        for callback, _ in future._callbacks or []:
            yield from (other for other in held_by(callback) if other is not future)

    def loop(self) -> list[Any]:
        """Futures that each wait for the next, and the last for the first."""
        cleared = set()
        for start in sorted(self.names, key=self.names.__getitem__):
            path = {start: iter(self.needs[start])}
            while path:
                last = next(reversed(path))
                needed = next(path[last], None)
                if needed is None:
                    cleared.add(path.popitem()[0])
                elif needed in path:
                    return list(path)[list(path).index(needed) :]
                elif needed not in cleared:
                    path[needed] = iter(self.needs[needed])
        return []


def awaited_by(future: Any) -> Iterator[Any]:
    """For a task what it is suspended on, and for a `gather` its parts."""
    for other in [getattr(future, "_fut_waiter", None), *getattr(future, "_children", [])]:
        if other is not None and not other.done():
            yield other


def frames_of(future: Any) -> Iterator[FrameType]:
    coroutine = future.get_coro() if isinstance(future, asyncio.Task) else None
    while (frame := getattr(coroutine, "cr_frame", None)) is not None:
        yield frame
        coroutine = getattr(coroutine, "cr_await", None)


def is_sdk(module_globals: dict[str, Any]) -> bool:
    return str(module_globals.get("__name__")).startswith("pulumi.")


def held_by(resolver: Any) -> Iterator[Any]:
    """The open futures that a function of the SDK was made to settle."""
    held = []
    if isinstance(resolver, functools.partial):
        resolver, held = resolver.func, list(resolver.args)
    if isinstance(resolver, FunctionType) and is_sdk(resolver.__globals__):
        held += [cell.cell_contents for cell in resolver.__closure__ or []]
        yield from (it for it in held if type(it) is asyncio.Future and not it.done())


def has_busy_thread() -> bool:
    for thread, frame in sys._current_frames().items():
        in_pool = frame.f_code is concurrent.futures.thread._worker.__code__
        is_idle = in_pool and frame.f_locals["work_queue"].empty()
        if thread != threading.get_ident() and not is_idle:
            return True
    return False


def has_signal_handler() -> bool:
    handlers = map(signal.getsignal, signal.valid_signals())
    return any(callable(it) and it is not signal.default_int_handler for it in handlers)


def is_native(name: str) -> bool:
    """Such a module may have threads that Python does not know of."""
    file = str(getattr(sys.modules[name], "__dict__", {}).get("__file__"))
    return name == "ctypes" or (
        file.endswith(tuple(EXTENSION_SUFFIXES)) and "lib-dynload" not in file
    )


def explain_loop(names: list[str]) -> str:
    steps = ", which waits for ".join([*names[1:], names[0]])
    return (
        f"the program's resources wait for each other in a cycle: {names[0]} waits for {steps}. "
        "To depend on a component is to wait for all its children. Remove one of these "
        "dependencies, or link the resources with `resmon:index:Slot` and `resmon:index:Fill`"
    )


def explain_standstill(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    waiting = f". Waiting to be registered: {', '.join(names[:NAMES_SHOWN])}{more}" if names else ""
    return (
        "the program waits for a future or deferred output that nothing is left to resolve. "
        f"Either it is never given a value, or that value needs it, in a cycle{waiting}"
    )


class Watcher(selectors.DefaultSelector):
    """An event loop's selector, which looks at the program whenever that waits with no timer."""

    def __init__(self, give_up: Callable[[str], None]) -> None:
        super().__init__()
        self.give_up = give_up
        self.modules_of_sdk: set[str] = set()
        self.patience = SECONDS_BETWEEN_LOOKS

    def program_begins(self) -> None:
        self.modules_of_sdk = set(sys.modules)

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is not None:
            return super().select(timeout)
        looks = still = 0
        while not (events := super().select(self.patience)):
            began = time.process_time()
            try:
                still = 0 if self.may_be_woken() else still + 1
                # Who waits for whom changes only when the loop runs.
                is_due = looks == 0 or still == LOOKS_TO_BE_SURE
                cause = self.diagnose(still == LOOKS_TO_BE_SURE) if is_due else None
            except Exception:
                # A failure to look is no reason to end a program that may be sound.
                return super().select(None)
            if cause and not super().select(0):
                self.give_up(cause)
            looks += 1
            spent = time.process_time() - began
            self.patience = max(SECONDS_BETWEEN_LOOKS, spent * WAIT_PER_SECOND_LOOKED)
        return events

    def may_be_woken(self) -> bool:
        # The loop always listens to one socket of its own.
        return (
            len(self.get_map()) > 1
            or has_busy_thread()
            or has_signal_handler()
            or any(map(is_native, set(sys.modules) - self.modules_of_sdk))
        )

    def diagnose(self, stands_still: bool) -> str | None:
        waits = Waits(asyncio.get_running_loop())
        if names := [waits.names[it] for it in waits.loop() if it in waits.names]:
            return explain_loop(names)
        return explain_standstill(sorted(waits.names.values())) if stands_still else None
