"""Measures resmon, Pulumi and OpenTofu on the same graphs. See docs/performance.md."""

import argparse
import signal
import sys
from collections import defaultdict
from pathlib import Path

import configurations
import plot
import report
import rows
import runner
import tools
from measure import Failure
from results import Results


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(rows.ROWS)} (default: all)")
    add("--runs", type=int, default=3, metavar="N", help="runs of each case (default: 3)")
    add("--peer-runs", type=int, metavar="N", help="the same for the peers (default: --runs)")
    add(
        "--shape",
        action="append",
        choices=[*rows.SHAPES, *rows.OTHER_SHAPES],
        help="only graphs of this shape; can be repeated",
    )
    add("--size", type=positive, action="append", metavar="N", help="the same for sizes")
    add("--limit", type=float, default=600, metavar="SECONDS", help="for a command (default: 600)")
    add("--shrink", type=positive, default=1, metavar="N", help="divide sizes and delays by N")
    add(
        "--results",
        type=Path,
        default=tools.REPOSITORY / "target/bench.json",
        metavar="FILE",
        help="where samples are saved as they come (default: target/bench.json)",
    )
    add("--resume", action="store_true", help="run only what that file lacks for this build")
    add("--report", action="store_true", help="run nothing, and report on that file")
    add("--docs", type=Path, metavar="PAGE", help="rewrite this page's tables, and its plot")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in rows.ROWS]:
        parser.error(f"there is no row `{unknown[0]}`; choose from {', '.join(rows.ROWS)}")
    return arguments


def begin(arguments: argparse.Namespace) -> Results:
    results = Results(runner.describe_setting(arguments.shrink))
    if arguments.resume and arguments.results.exists():
        earlier = Results.load(arguments.results)
        changed = {key for key, _ in earlier.setting.items() ^ results.setting.items()}
        if changed - {"resmon"}:
            raise Failure(f"cannot resume, since these have changed: {', '.join(sorted(changed))}")
        results.samples = [it for it in earlier.samples if it.case.is_peer or not changed]
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    return results


def collect(arguments: argparse.Namespace) -> Results:
    results = begin(arguments)
    work: dict[rows.Case, set[str]] = defaultdict(set)
    for name in arguments.rows or rows.ROWS:
        for case, operation in rows.ROWS[name].work():
            shapes, sizes = arguments.shape or [case.shape], arguments.size or [case.size]
            if case.shape in shapes and case.size in sizes and configurations.can_run(case):
                work[case].add(operation)
    peer_runs = arguments.runs if arguments.peer_runs is None else arguments.peer_runs
    # The tools take turns, so that a slow spell of the machine falls on all of them.
    for run in range(1, max(arguments.runs, peer_runs) + 1):
        for case, operations in work.items():
            finishing = operations.intersection(results.finishing(case))
            missing = {it for it in finishing if len(results.of(case, it)) < run}
            if not missing or run > (peer_runs if case.is_peer else arguments.runs):
                continue
            for sample in runner.run(case, missing, arguments.limit, arguments.shrink):
                print(report.progress(sample), file=sys.stderr)
                if sample.operation in missing or not sample.usage:
                    results.samples.append(sample)
                    results.save(arguments.results)
    return results


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = Results.load(arguments.results) if arguments.report else collect(arguments)
    if arguments.docs:
        report.rewrite(arguments.docs, results)
        arguments.docs.with_suffix(".svg").write_text(plot.draw(results))
    else:
        print(report.targets(results, arguments.rows or rows.ROWS))
        print(report.measurements(results))


try:
    main()
except (Failure, OSError) as error:
    sys.exit(f"error: {error}")
except KeyboardInterrupt:
    sys.exit(130)
