"""Takes one case through its operations."""

import hashlib
import os
import platform
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import configurations
import dev_loop
import graphs
import rows
import stacks
import stores
import tools
from measure import Failure, Usage, time_fsyncs
from results import Sample

CORES = len(os.sched_getaffinity(0))
PAGE = 4096
TOOLS: dict[str, Callable[[rows.Case, Path, ExitStack], tools.Tool]] = {
    rows.BUCKET: stores.OnBucket,
    rows.POSTGRES: stores.OnPostgres,
    rows.ALL_RUST: stacks.Stacks,
    rows.ALL_PYTHON: stacks.Stacks,
    **dict.fromkeys(rows.DEV_LOOPS, dev_loop.Dev),
}


def run(
    case: rows.Case, operations: Collection[str], limit: float, shrink: int
) -> Iterator[Sample]:
    """Yields a sample for each operation, up to the first that reaches the limit."""
    graph = graphs.build(case.shape, max(case.size // shrink, 4), 1 / shrink)
    with ExitStack() as cleanup:
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        family = configurations if case.shape in rows.CONFIGURATIONS else tools
        tool = TOOLS.get(case.tool, family.for_case)(case, root, cleanup)
        tool.declare(graph)
        tool.initialize()
        floor, layers = Floor(graph, root), round(graphs.layer_by_layer(graph), 6)
        for operation in rows.ORDER:
            if operation not in operations and operation != rows.CREATE:
                continue
            if edit(graph, operation):
                tool.declare(graph)
            # No run pays for what the one before it left unwritten.
            os.sync()
            usage = tool.run(operation, graph, limit)
            least = floor.of(operation, usage) if usage else 0
            yield Sample(
                case, operation, usage, limit, floor.critical_path, round(least, 5), layers
            )
            if usage is None:
                return


def edit(graph: graphs.Graph, operation: str) -> bool:
    """Changes the program as the operation needs, and says whether it did."""
    match operation:
        case rows.UPDATE:
            graph[len(graph) // 2].fields["field0"] = "changed"
        case rows.RENAME | rows.AFTER_DELETES:
            graphs.rename(graph, after_deletes=operation == rows.AFTER_DELETES)
        case rows.DROP:
            del graph[len(graph) // 2 :]
        case _:
            return False
    return True


class Floor:
    """What the bare provider calls and fsyncs cost, with no engine and no program."""

    def __init__(self, graph: graphs.Graph, folder: Path) -> None:
        self.critical_path = round(graphs.critical_path(graph), 6)
        self._depth = graphs.depth(graph)
        self._commit = statistics.median(time_fsyncs(folder, 40, PAGE) for _ in range(5))
        self._inputs = time_fsyncs(folder, 1, 1000 * len(graph))

    def of(self, operation: str, usage: Usage) -> float:
        calls = usage.provider_cpu / CORES
        if operation in (rows.UPDATE, rows.SAVE):
            return calls + 2 * self._commit
        if operation not in (rows.CREATE, rows.DESTROY):
            return calls
        # One step's result and the next one's intent can share a commit.
        disk = (self._depth + 1) * self._commit + (self._inputs if operation == rows.CREATE else 0)
        return max(calls, self.critical_path + disk)


def describe_setting(shrink: int) -> dict[str, str]:
    for binary in (tools.RESMON, tools.RUST_PROGRAM):
        if not binary.is_file():
            raise Failure(f"{binary} is not built")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / rows.GIB
    build = hashlib.sha256(tools.RESMON.read_bytes()).hexdigest()[:12]
    providers = {
        binary.name.removeprefix("terraform-provider-").replace("_v", " ")
        for mirror in tools.MIRRORS
        for name in ("aws", "random")
        for binary in mirror.glob(f"**/terraform-provider-{name}_v*")
    }
    setting = {
        "Machine": f"{CORES} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GiB, Linux {platform.release().split('-')[0]}, "
        + _ask("df", "--output=fstype", tempfile.gettempdir()).split()[-1],
        "resmon": f"{_ask(tools.RESMON, '--version').split()[-1]}, binary {build}",
        "Pulumi": _ask(tools.find("pulumi"), "version").lstrip("v"),
        "OpenTofu": _ask(tools.find("tofu"), "version").split()[1].lstrip("v"),
        "Providers": ", ".join(sorted(providers)),
        "Python": f"{platform.python_version()}, with Pulumi's SDK {version('pulumi')}",
    }
    return setting | ({"Sizes and delays": f"divided by {shrink}"} if shrink > 1 else {})


def _ask(*command: str | Path) -> str:
    env = {"PATH": tools.PATH, "CHECKPOINT_DISABLE": "1", "PULUMI_SKIP_UPDATE_CHECK": "true"}
    with tempfile.TemporaryDirectory() as home:
        return subprocess.check_output(command, env=env | {"HOME": home}, text=True).strip()
