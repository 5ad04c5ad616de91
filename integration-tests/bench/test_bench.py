"""The benchmark runs, and reports what it saw. Nothing here depends on how fast a tool is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import graphs
import pytest
import report
import rows
import runner
import tools
from measure import Failure, Usage, measure
from results import Results, Sample

TINY = 10_000


@pytest.fixture(autouse=True)
def peers():
    for name in ("pulumi", "tofu"):
        if not shutil.which(name, path=tools.PATH):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing")


def bench(*arguments):
    command = [sys.executable, tools.HERE, "--shrink", TINY, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    "case",
    [
        rows.Case("value", 1, "cycles", rows.PYTHON),
        rows.Case("value", 1, "cycles", rows.RUST),
        rows.Case("random", 1, "chain", rows.TOFU),
        rows.Case("random", 1, "chain", rows.RUST),
        rows.Case("value", 1, "count", rows.HCL),
        rows.Case("value", 1, "count", rows.TOFU),
        rows.Case("plugin", 1, "uneven", rows.ADAPTER),
        rows.Case("plugin", 1, "layered", rows.PULUMI),
    ],
    ids=lambda case: f"{case.tool} {case.provider}",
)
def test_each_tool_builds_and_destroys_the_graph(case):
    samples = list(runner.run(case, [rows.DESTROY], limit=300, shrink=TINY))
    assert [sample.operation for sample in samples] == [rows.CREATE, rows.DESTROY]
    assert all(sample.usage.engine_cpu > 0 for sample in samples)


def test_each_growth_row_does_the_work_that_it_names(tmp_path):
    names = ("secrets", "renames", "component", "patterns", "twins", "stores")
    table = bench(*names, "--runs", 1, "--results", tmp_path / "results.json").stdout
    assert all(f"(`{name}`)" in table for name in names) and "not measured" not in table.lower()


@pytest.mark.parametrize("tool", [rows.DEV_PYTHON, f"{rows.DEV_HCL}, {rows.YES}"])
def test_a_saved_edit_reaches_moto(tool):
    samples = list(runner.run(rows.Case("aws", 200, "wide", tool), [rows.SAVE], 300, TINY))
    assert [sample.operation for sample in samples] == [rows.CREATE, rows.SAVE]
    table = report.targets(Results({}, samples), ["dev"])
    assert f"\n| {tool} | {report.number(samples[1].usage.worst_lag)} |" in table


@pytest.mark.parametrize("target", rows.ROWS["stacks"].targets, ids=lambda it: it.case.tool)
def test_one_command_makes_every_stack(target):
    (sample,) = runner.run(target.case, [rows.CREATE], 300, TINY)
    assert sample.usage and sample.critical_path > 0


def test_the_stacks_table_says_from_what_length_the_target_holds():
    target = rows.ROWS["stacks"].targets[0]
    sample = Sample(target.case, rows.CREATE, Usage(72, 1, 0, 0, 0, 1, 1), 600, 60, 0, 80)
    table = report.targets(Results({}, [sample]), ["stacks"])
    assert "(≤ 1.1: missed)" in table and "| 72.0 | 60.0 | 80.0 | 12.0 | 24.0 |" in table


def test_resuming_adds_only_the_missing_runs_and_rewrites_the_page(tmp_path):
    saved, page = tmp_path / "results.json", tmp_path / "performance.md"
    shutil.copy(tools.REPOSITORY / "docs/performance.md", page)
    bench("update", "--runs", 1, "--results", saved)
    first = Results.load(saved).samples
    bench("update", "--runs", 2, "--results", saved, "--resume", "--docs", page)
    both = Results.load(saved).samples
    assert (len(first), len(both)) == (2, 4) and both[:2] == first
    assert "| one update | 2 |" in page.read_text()
    assert ElementTree.parse(page.with_suffix(".svg")).getroot().tag.endswith("svg")


def test_a_childs_cpu_is_not_the_engines(tmp_path):
    spin = "import time\nwhile time.process_time() < 0.3: pass"
    usage, _ = measure(
        ["/bin/sh", "-c", '"$0" -c "$1"; :', sys.executable, spin], tmp_path, {}, 300
    )
    assert usage.engine_cpu < 0.25 < usage.child_cpu


def test_a_failed_command_is_no_sample(tmp_path):
    with pytest.raises(Failure, match="no luck"):
        measure(["/bin/sh", "-c", "printf 'no %s' luck; exit 1"], tmp_path, {}, 300)


def test_a_command_is_stopped_at_the_limit(tmp_path):
    assert measure([shutil.which("sleep"), "600"], tmp_path, {}, 0.05) is None


@pytest.mark.parametrize(
    ("ours", "verdict"), [(1, "over 60.0 (≥ 50)"), (2, "over 30.0 (≥ 50: undecided)")]
)
def test_a_stopped_peer_gives_a_bound_and_no_figure(ours, verdict):
    target = rows.ROWS["values"].targets[0]
    stopped = Sample(target.case, target.operation, None, 60, 0, 0)
    finished = Sample(target.base, target.operation, Usage(ours, 1, 0, 0, 0, 1, 1), 60, 0, 0)
    results = Results({}, [stopped, finished])
    assert f"| {verdict} | not measured |" in report.targets(results, ["values"])
    assert "| create | 1 | over 60 |" in report.measurements(results)


def test_the_shapes_are_as_deep_as_their_names_say():
    shapes = ("wide", "layered", "chain", "cycles")
    assert [graphs.depth(graphs.build(shape, 100)) for shape in shapes] == [1, 10, 100, 3]
    assert graphs.critical_path(graphs.build("uneven", 40)) == pytest.approx(3.3)
    stacks = graphs.build("stacks", 50)
    assert graphs.depth(stacks) == 5
    assert graphs.layer_by_layer(stacks) > 1.1 * graphs.critical_path(stacks)


def test_the_page_shows_the_saved_results(tmp_path):
    page = Path(shutil.copy(tools.REPOSITORY / "docs/performance.md", tmp_path))
    bench("--report", "--results", tools.HERE / "results.json", "--docs", page)
    for made in (page, page.with_suffix(".svg")):
        assert made.read_text() == (tools.REPOSITORY / "docs" / made.name).read_text()
