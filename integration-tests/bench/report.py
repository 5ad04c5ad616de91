"""The generated parts of docs/performance.md."""

import os
import platform
import re
import tempfile
from collections.abc import Mapping, Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from statistics import median

from cases import Case, Samples
from tools import ENVIRONMENT, MIRRORS, RESMON, Failure, Operation, Resmon, Tool, measure

SECTIONS = ("peers", "scale", "setting")
OPERATIONS = [operation.value for operation in Operation]


def peers(cases: Sequence[Case], samples: Samples) -> str:
    def cell(case: Case, tool: type[Tool], operation: Operation) -> str:
        own, base = (_seconds(samples, case, it, operation) for it in (tool, Resmon))
        ratio = "" if tool is Resmon else f" ({_figure(own / base)}\N{MULTIPLICATION SIGN})"
        return f"{_figure(own)} s{ratio}"

    rows = [
        ([case.title, f"{case.size:,}"] if tool is Resmon else ["", ""])
        + [tool.name, *(cell(case, tool, operation) for operation in Operation)]
        for case in cases
        if case.peers
        for tool in case.tools
    ]
    return table(["Program", "Resources", "Tool", *OPERATIONS], rows)


def scale(cases: Sequence[Case], samples: Samples) -> str:
    def cell(case: Case, operation: Operation) -> str:
        memory = median(sample.memory for sample in samples[case, Resmon, operation]) / 2**20
        return f"{_figure(_seconds(samples, case, Resmon, operation))} s, {memory:,.0f} MiB"

    rows = [
        [f"{case.size:,}", *(cell(case, operation) for operation in Operation)]
        for case in cases
        if not case.peers
    ]
    return table(["Resources", *OPERATIONS], rows)


def setting() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    providers = {
        binary.name.partition("_v")[2]
        for mirror in MIRRORS
        for binary in mirror.glob("**/terraform-provider-random_v*")
    }
    return {
        "Date": date.today().isoformat(),
        "Machine": f"{len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"Linux {platform.release().split('-')[0]}, "
        + _ask("df", "--output=fstype", tempfile.gettempdir())[-1],
        "resmon": _ask(str(RESMON), "--version")[-1],
        "Pulumi": _ask("pulumi", "version")[0].lstrip("v"),
        "OpenTofu": _ask("tofu", "version")[1].lstrip("v"),
        "Random provider": ", ".join(sorted(providers)),
        "Python": f"{platform.python_version()}, with Pulumi's SDK {version('pulumi')}",
    }


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def fill(page: str, sections: Mapping[str, str]) -> str:
    """Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    for name, text in sections.items():
        start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
        before, _, rest = page.partition(start)
        if end not in rest:
            raise Failure(f"the page needs a line `{start.strip()}`, and later `{end}`")
        page = before + start + text + rest[rest.index(end) :]
    return page


def _seconds(samples: Samples, case: Case, tool: type[Tool], operation: Operation) -> float:
    return median(sample.seconds for sample in samples[case, tool, operation])


def _figure(value: float) -> str:
    """Two significant digits, or all that stand before the point."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def _ask(*command: str) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        return measure(list(command), Path(home), ENVIRONMENT | {"HOME": home})[1].split()
