"""Markdown tables of results."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import graphs
import rows
from measure import Failure
from results import Results, Sample

METRICS = {
    "wall": "time",
    "engine_cpu": "CPU",
    "memory": "memory",
    "written": "bytes written",
    "requests": "requests",
    "lag": "seconds beyond the call",
}


def progress(sample: Sample) -> str:
    case, usage = sample.case, sample.usage
    what = f"{case.tool}: {case.size:,} {case.provider}, {case.shape}, {sample.operation}"
    if not usage:
        return f"{what}: over {sample.limit:g} s"
    return (
        f"{what}: {number(usage.wall)} s, {number(usage.engine_cpu)} s of engine CPU, "
        f"{number(usage.foreign_cpu)} s taken by others"
    )


def targets(results: Results, names: Iterable[str] = rows.ROWS) -> str:
    """A line for each comparison, with a column for each operation."""
    lines = []
    for name in names:
        groups: dict[str, list[rows.Target]] = defaultdict(list)
        for target in rows.ROWS[name].targets:
            groups[_comparison(target)].append(target)
        title = f"{rows.ROWS[name].title} (`{name}`)"
        measured = {
            comparison: group
            for comparison, group in groups.items()
            if any(ratio(results, target) for target in group)
        }
        for comparison, group in measured.items():
            cells = {_column(it.operation): _verdict(results, it) for it in group}
            lines.append([title, comparison, *(cells.get(it, "") for it in rows.LIFECYCLE)])
            title = ""
        cases = [groups[comparison][0].case for comparison in groups if comparison not in measured]
        if left := ", ".join(dict.fromkeys(f"{case.size:,} {case.shape}" for case in cases)):
            lines.append([title, f"Not measured: {left}", *[""] * len(rows.LIFECYCLE)])
    head = ["Work", "Ratio", "Preview", "Create", "No-op or update", "Destroy"]
    details = (_saved_edits(results), _stacks(results))
    return "\n".join([_table(head, lines), *filter(None, details)])


def _saved_edits(results: Results) -> str:
    lines = []
    for case, operation in rows.ROWS["dev"].work():
        medians = [results.median(case, operation, it) for it in ("lag", "call", "wall")]
        if None not in medians:
            worst = max(it.usage.worst_lag for it in results.of(case, operation) if it.usage)
            lines.append([case.tool, *(number(it or 0) for it in (worst, *medians))])
    head = ["Saved edit", "Beyond the call at worst, s", "Beyond the call, s", "The call, s"]
    return _table([*head, "Until it waits again, s"], lines) if lines else ""


def _stacks(results: Results) -> str:
    lines = []
    for target in rows.ROWS["stacks"].targets:
        wall = results.median(target.case, target.operation, "wall")
        if wall is None or target.bound is None:
            continue
        sample = results.of(target.case, target.operation)[0]
        overhead = wall - sample.critical_path
        shortest = overhead / (target.bound - 1) / graphs.STACK_LAYERS
        figures = (wall, sample.critical_path, sample.layer_by_layer, overhead, shortest)
        lines.append([target.case.tool, *map(number, figures)])
    head = ["Stacks", "Time, s", "Critical path, s", "Layer by layer, s", "Overhead, s"]
    return _table([*head, "Shortest operations that keep the target, s"], lines) if lines else ""


def ratio(results: Results, target: rows.Target) -> tuple[float, bool] | None:
    """The ratio, and whether it is only a lower bound because a run was stopped."""
    limit = results.stopped_at(target.case, target.operation) if target.metric == "wall" else None
    figure = limit or results.median(target.case, target.operation, target.metric)
    if figure is None:
        return None
    base: float | None = 1 if target.base == "1" else rows.GIB
    if isinstance(target.base, rows.Case):
        base = results.median(target.base, target.operation, target.metric)
    elif target.base == "critical path":
        base = results.of(target.case, target.operation)[0].critical_path
    return (figure / base, bool(limit)) if base else None


def _verdict(results: Results, target: rows.Target) -> str:
    found = ratio(results, target)
    if not found:
        return "not measured"
    value, stopped = found
    text = f"{'over ' if stopped else ''}{number(value)}"
    if target.bound is None:
        return text
    goal = f"{'≥' if target.at_least else '≤'} {target.bound:g}"
    met = value >= target.bound if target.at_least else value <= target.bound
    if stopped and met != target.at_least:
        return f"{text} ({goal}: undecided)"
    return f"{text} ({goal})" if met else f"**{text} ({goal}: missed)**"


def _comparison(target: rows.Target) -> str:
    case, base, metric = target.case, target.base, METRICS[target.metric]
    if base == "1":
        return f"{case.size:,} {case.shape}, {metric}: {case.tool}, {target.operation}"
    if not isinstance(base, rows.Case):
        return f"{case.size:,} {case.shape}, {metric}: {case.tool} ÷ {base}"
    if base.size != case.size:
        return f"{case.shape.capitalize()}, {metric}: {case.size:,} ÷ {base.size:,}"
    if base.shape != case.shape:
        return f"{case.size:,}, {metric}: {case.shape} ÷ {base.shape}"
    return f"{case.size:,} {case.shape}, {metric}: {case.tool} ÷ {base.tool}"


def _column(operation: str) -> str:
    if operation in rows.LIFECYCLE:
        return operation
    like = {rows.NO_OP_PREVIEW: rows.PREVIEW, rows.AFTER_DELETES: rows.CREATE}
    return like.get(operation, rows.NO_OP)


def measurements(results: Results) -> str:
    measured = {(sample.case, rows.ORDER.index(sample.operation)) for sample in results.samples}
    lines, previous = [], None
    for case, index in sorted(measured):
        names = [f"{case.size:,} {case.provider}, {case.shape}", case.tool]
        lines.append((["", ""] if case == previous else names) + _figures(results, case, index))
        previous = case
    head = ["Graph", "Tool", "Operation", "Runs", "Time, s", "Engine CPU, s", "Other CPU, s"]
    return _table([*head, "Memory, MiB", "Written, MiB", "Floor, s", "Time ÷ floor"], lines)


def _figures(results: Results, case: rows.Case, index: int) -> list[str]:
    operation = rows.ORDER[index]
    samples = results.of(case, operation)
    cells = [operation, str(len(samples))]
    if limit := results.stopped_at(case, operation):
        return [*cells, f"over {limit:g}", *[""] * 6]
    wall, engine, child, memory, written = (
        results.median(case, operation, metric) or 0
        for metric in ("wall", "engine_cpu", "child_cpu", "memory", "written")
    )
    cells += map(number, (wall, engine, child, memory / 2**20, written / 2**20))
    floor = 0 if case.is_peer else statistics.median(sample.floor for sample in samples)
    return cells + ([number(floor), number(wall / floor)] if floor else ["", ""])


def rewrite(page: Path, results: Results) -> None:
    """Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    text = page.read_text()
    tables = {
        "targets": targets(results),
        "measurements": measurements(results),
        "setting": _table(["", ""], list(results.setting.items())),
    }
    for name, table in tables.items():
        found = re.search(f"<!-- {name} -->\n(.*)<!-- /{name} -->", text, re.DOTALL)
        if not found:
            raise Failure(f"{page} lacks <!-- {name} --> or <!-- /{name} -->")
        text = text[: found.start(1)] + table + text[found.end(1) :]
    page.write_text(text)


def number(value: float) -> str:
    """Three significant digits, but no more than three decimals."""
    if value == 0:
        return "0"
    decimals = sum(value < bound for bound in (99.95, 9.995, 0.9995))
    return f"{value:,.{decimals}f}"


def _table(head: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, ["---"] * len(head), *lines])
