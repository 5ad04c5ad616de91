"""The benchmark runs, and reports what it saw. Nothing here depends on how fast a tool is."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import report
import tools
from cases import Case, Samples
from tools import Failure, Operation, Program, Resmon, Sample, Tofu


def bench(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, str(tools.HERE), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_a_tiny_run_rewrites_the_tables_and_keeps_the_prose(tmp_path: Path) -> None:
    for name in ("pulumi", "tofu"):
        if not shutil.which(name, path=tools.PATH):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing")
    empty = dict.fromkeys(report.SECTIONS, "")
    prose = report.fill((tools.REPOSITORY / "docs/performance.md").read_text(), empty)
    page = tmp_path / "performance.md"
    page.write_text(prose)

    run = bench("--shrink", "1000", "--rounds", "1", "--docs", str(page))

    assert run.returncode == 0, run.stderr
    text = page.read_text()
    assert report.fill(text, empty) == prose
    compared = re.findall(r"\| ([^|]+) (?:\| [\d.]+ s(?: \(.*?\))? ){3}\|", text)
    assert compared == ["resmon", "Pulumi", "Pulumi, checkpoints off", *["resmon", "OpenTofu"] * 2]
    assert re.findall(r"\| (\d+) (?:\| [\d.]+ s, \d+ MiB ){3}\|", text) == ["10", "100"]
    assert "| Sizes | Divided by 1,000" in text


def test_a_page_without_markers_is_refused_before_the_run(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("# Performance\n")
    run = bench("--docs", str(page))
    assert run.returncode == 1 and run.stderr.startswith("error: the page needs")


def test_a_figure_is_the_median_and_a_peer_has_its_ratio() -> None:
    case = Case("A case", Program.DATA, 2000, (Tofu,))
    samples: Samples = {
        (case, tool, operation): [Sample(seconds, 0) for seconds in times]
        for tool, times in zip(case.tools, [[9, 0.5, 0.1], [1.0, 500, 120]], strict=True)
        for operation in Operation
    }
    table = report.peers([case], samples)
    assert "| A case | 2,000 | resmon | 0.50 s |" in table and "| OpenTofu | 120 s (240" in table


def test_other_work_than_was_asked_for_is_no_sample(tmp_path: Path) -> None:
    stack = Resmon(Program.NATIVE, 2, tmp_path)
    stack.env["BENCH_SIZE"] = "12"
    with pytest.raises(Failure, match="did not print `2 to create`"):
        stack.run(Operation.CREATE)


def test_a_failed_command_is_no_sample(tmp_path: Path) -> None:
    with pytest.raises(Failure, match="no luck"):
        tools.measure(["/bin/sh", "-c", "printf 'no %s' luck; exit 1"], tmp_path, {})
