"""Times resmon, Pulumi and OpenTofu on the same programs. See docs/performance.md."""

import argparse
import math
import sys
import time
from dataclasses import replace
from pathlib import Path

import report
from cases import CASES, collect
from tools import Failure


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("--docs", type=Path, metavar="PAGE", help="also rewrite this page's tables")
    add("--rounds", type=positive, default=3, metavar="N", help="samples of a figure (default: 3)")
    add("--shrink", type=positive, default=1, metavar="N", help="divide every size by N")
    arguments = parser.parse_args()
    page: Path | None = arguments.docs

    # A wrong page or a missing tool fails now, and not after the run.
    if page:
        report.fill(page.read_text(), dict.fromkeys(report.SECTIONS, ""))
    setting = report.setting()

    cases = [replace(case, size=math.ceil(case.size / arguments.shrink)) for case in CASES]
    started = time.monotonic()
    samples = collect(cases, arguments.rounds)
    setting["Rounds"] = f"{arguments.rounds}, in {(time.monotonic() - started) / 60:.1f} minutes"
    if arguments.shrink > 1:
        setting["Sizes"] = f"Divided by {arguments.shrink:,}, for a trial run"

    sections = {
        "peers": report.peers(cases, samples),
        "scale": report.scale(cases, samples),
        "setting": report.table(["Setting", "Value"], list(setting.items())),
    }
    print(*sections.values(), sep="\n", end="")
    if page:
        page.write_text(report.fill(page.read_text(), sections))


try:
    main()
except (Failure, OSError) as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
