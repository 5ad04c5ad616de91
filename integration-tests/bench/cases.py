"""What is measured, and in what order."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import Operation, Program, Pulumi, PulumiWithoutCheckpoints, Resmon, Sample, Tofu, Tool


@dataclass(frozen=True)
class Case:
    title: str
    program: Program
    size: int
    peers: tuple[type[Tool], ...] = ()

    @property
    def tools(self) -> tuple[type[Tool], ...]:
        return (Resmon, *self.peers)


# The peers take most of a run's time, and theirs grows faster than these sizes.
CASES = (
    Case("Pulumi Python program", Program.PULUMI, 300, (Pulumi, PulumiWithoutCheckpoints)),
    Case("`count` of `random_uuid`", Program.RANDOM, 1_000, (Tofu,)),
    Case("`count` of `terraform_data`", Program.DATA, 2_000, (Tofu,)),
    Case("resmon Python program", Program.NATIVE, 10_000),
    Case("resmon Python program", Program.NATIVE, 100_000),
)

Samples = dict[tuple[Case, type[Tool], Operation], list[Sample]]


def collect(cases: Sequence[Case], rounds: int) -> Samples:
    """The tools take turns, so that a slow spell of the machine falls on all of them."""
    samples: Samples = defaultdict(list)
    for round_ in range(1, rounds + 1):
        for case in cases:
            for tool in case.tools:
                with tempfile.TemporaryDirectory(prefix="bench-") as home:
                    stack = tool(case.program, case.size, Path(home))
                    for operation in Operation:
                        sample = stack.run(operation)
                        samples[case, tool, operation].append(sample)
                        what = f"{case.title} ({case.size:,}), {tool.name}, {operation.value}"
                        print(f"{round_}/{rounds} {what}: {sample.seconds:.2f} s", file=sys.stderr)
    return dict(samples)
