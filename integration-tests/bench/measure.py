"""Runs one command, and tells the engine's costs from those of its program and providers."""

import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.01
POLLS_PER_SCAN = 8
PROVIDER_NAME = re.compile("terraform-provi|pulumi-resource")


class Failure(Exception):
    """A tool is missing, failed, or did other work than it was asked to."""


@dataclass(frozen=True)
class Usage:
    """In seconds and bytes."""

    wall: float
    engine_cpu: float
    child_cpu: float
    """The program and the providers."""
    provider_cpu: float
    foreign_cpu: float
    """The rest of the machine, which tells a disturbed run."""
    memory: int
    written: int
    requests: int = 0
    """To a bucket."""
    call: float = 0
    """Of a saved edit: from its step's start to its end."""
    lag: float = 0
    """From the save to that end, less the call."""
    worst_lag: float = 0


class Engine:
    """A process and its descendants, from now on."""

    def __init__(self, pid: int, *, warm: bool) -> None:
        self.pid, self.memory = pid, 0
        self._children: dict[int, float] = {}
        self._providers: set[int] = set()
        self._evaluators: set[int] = set()
        self._own_memory = 0
        self._cpu_before: dict[int, float] = {}
        self._written_before = 0
        if warm:
            self.poll(scan=True)
            self._cpu_before = self._children | {pid: _cpu(pid)}
            self._written_before = self.written()

    def poll(self, *, scan: bool) -> None:
        # The kernel forgets a process's peak memory when it exits.
        self._own_memory = max(self._own_memory, _peak_memory(self.pid))
        for pid in _descendants(self.pid) if scan else ():
            self._children.setdefault(pid, 0)
            if PROVIDER_NAME.match(_read(pid, "comm")):
                self._providers.add(pid)
            elif _read(pid, "comm") == "resmon-hcl\n":
                self._evaluators.add(pid)
        # OpenTofu's evaluator is inside its process, so resmon's counts too.
        self.memory = max(self.memory, self._own_memory + sum(map(_peak_memory, self._evaluators)))
        for pid in self._children:
            with suppress(OSError):
                self._children[pid] = _cpu(pid) - self._cpu_before.get(pid, 0)

    def cpu(self) -> float:
        return _cpu(self.pid) - self._cpu_before.get(self.pid, 0)

    def child_cpu(self) -> float:
        return sum(self._children.values())

    def provider_cpu(self) -> float:
        return sum(self._children[pid] for pid in self._providers)

    def written(self) -> int:
        return _number(self.pid, "io", "write_bytes") - self._written_before


class Meter:
    """What a process that goes on running costs from now on."""

    def __init__(self, pid: int, *, warm: bool) -> None:
        self._engine, self._reaped = Engine(pid, warm=warm), _reaped(pid)
        self._busy, self._started = _machine_cpu(), time.perf_counter()

    def read(self) -> Usage:
        wall, busy = time.perf_counter() - self._started, _machine_cpu() - self._busy
        self._engine.poll(scan=True)
        ended = _reaped(self._engine.pid) - self._reaped
        return _total(wall, busy, [self._engine], ended + self._engine.child_cpu())


def measure(
    command: Sequence[str | Path],
    folder: Path,
    env: Mapping[str, str],
    limit: float,
    daemon: int | None = None,
) -> tuple[Usage, str] | None:
    """What the command cost and printed, or None if it was stopped at the limit."""
    engines = [Engine(daemon, warm=True)] if daemon else []
    # Output goes to memory, so that it counts as no write and needs no reader.
    with open(os.memfd_create("output"), errors="replace") as output:
        busy, started = _machine_cpu(), time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        own = Engine(process.pid, warm=False)
        try:
            if not _watch(process.pid, [own, *engines], started + limit):
                return None
            wall, busy = time.perf_counter() - started, _machine_cpu() - busy
            usage = _usage(wall, busy, own, engines)
        finally:
            stop(process)
        output.seek(0)
        text = output.read()
    if process.returncode != 0:
        raise Failure(f"`{' '.join(map(str, command))}` failed:\n{text[-3000:]}")
    return usage, text


def stop(process: subprocess.Popen[bytes]) -> None:
    """Kills whatever is left of a process and its descendants."""
    if process.returncode is not None:
        return
    for pid in [process.pid, *_descendants(process.pid)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()


def time_fsyncs(folder: Path, count: int, size: int) -> float:
    """The mean seconds that overwriting `size` bytes and syncing them takes."""
    path, block = folder / "fsync-probe", os.urandom(size)
    with path.open("wb", buffering=0) as file:
        started = time.perf_counter()
        for _ in range(count):
            os.pwrite(file.fileno(), block, 0)
            os.fdatasync(file.fileno())
        seconds = time.perf_counter() - started
    path.unlink()
    return seconds / count


def _watch(pid: int, engines: list[Engine], deadline: float) -> bool:
    """Waits for an exit without reaping, so that the process's counters can still be read."""
    with open(os.pidfd_open(pid), "rb", buffering=0) as exited:
        polls = 0
        while not select.select([exited], [], [], POLL_SECONDS)[0]:
            if time.perf_counter() > deadline:
                return False
            polls += 1
            for engine in engines:
                engine.poll(scan=polls % POLLS_PER_SCAN == 0 or polls < POLLS_PER_SCAN)
    return True


def _usage(wall: float, busy: float, own: Engine, daemons: list[Engine]) -> Usage:
    engines = [own, *daemons]
    for engine in engines:
        engine.poll(scan=False)
    # The kernel's count is exact, but leaves out children that the engine did not wait for.
    child_cpu = max(_reaped(own.pid), own.child_cpu()) + sum(it.child_cpu() for it in daemons)
    return _total(wall, busy, engines, child_cpu)


def _total(wall: float, busy: float, engines: list[Engine], child_cpu: float) -> Usage:
    engine_cpu = sum(engine.cpu() for engine in engines)
    return Usage(
        wall=round(wall, 4),
        engine_cpu=round(engine_cpu, 4),
        child_cpu=round(child_cpu, 4),
        provider_cpu=round(sum(engine.provider_cpu() for engine in engines), 4),
        foreign_cpu=round(max(busy - engine_cpu - child_cpu, 0), 2),
        memory=sum(engine.memory for engine in engines),
        written=sum(engine.written() for engine in engines),
    )


def _cpu(pid: int) -> float:
    # The id that clock_getcpuclockid(3) gives. It counts all threads, and no children.
    return time.clock_gettime((~pid << 3) | 2)


def _reaped(pid: int) -> float:
    return _seconds(_read(pid, "stat").rpartition(")")[2].split()[13:15])


def _peak_memory(pid: int) -> int:
    return 1024 * _number(pid, "status", "VmHWM")


def _machine_cpu() -> float:
    """User, nice and system time."""
    return _seconds(Path("/proc/stat").read_text().split()[1:4])


def _seconds(ticks: list[str]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def _descendants(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, _read(pid, f"task/{task}/children").split()):
                yield child
                yield from _descendants(child)


def _number(pid: int, file: str, key: str) -> int:
    found = re.search(rf"^{key}:\s*(\d+)", _read(pid, file), re.MULTILINE)
    return int(found[1]) if found else 0


def _read(pid: int, file: str) -> str:
    try:
        return Path(f"/proc/{pid}/{file}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""
