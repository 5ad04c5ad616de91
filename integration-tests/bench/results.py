"""Samples, and the file that keeps them."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from pathlib import Path

from measure import Usage
from rows import ORDER, Case


@dataclass(frozen=True)
class Sample:
    case: Case
    operation: str
    usage: Usage | None
    """None if the run was stopped at `limit`."""
    limit: float
    critical_path: float
    floor: float
    layer_by_layer: float = 0


@dataclass
class Results:
    setting: dict[str, str]
    """The machine, and each tool's version."""
    samples: list[Sample] = field(default_factory=list)

    @staticmethod
    def load(path: Path) -> "Results":
        document = json.loads(path.read_text())
        for sample in document["samples"]:
            sample["case"] = Case(**sample["case"])
            sample["usage"] = sample["usage"] and Usage(**sample["usage"])
        return Results(document["setting"], [Sample(**it) for it in document["samples"]])

    def save(self, path: Path) -> None:
        """Writes a sample to a line, and never leaves half a file."""
        samples = ",\n".join(json.dumps(asdict(sample)) for sample in self.samples)
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(
            f'{{"setting": {json.dumps(self.setting)},\n"samples": [\n{samples}\n]}}\n'
        )
        draft.replace(path)

    def of(self, case: Case, operation: str) -> list[Sample]:
        return [it for it in self.samples if (it.case, it.operation) == (case, operation)]

    def stopped_at(self, case: Case, operation: str) -> float | None:
        """The limit, if any run reached it. The others alone would give too low a median."""
        return min((it.limit for it in self.of(case, operation) if not it.usage), default=None)

    def finishing(self, case: Case) -> list[str]:
        """The operations before the first that has reached the limit."""
        return list(takewhile(lambda it: not self.stopped_at(case, it), ORDER))

    def median(self, case: Case, operation: str, metric: str) -> float | None:
        samples = self.of(case, operation)
        if not samples or self.stopped_at(case, operation):
            return None
        values: list[float] = [getattr(sample.usage, metric) for sample in samples]
        return statistics.median(values)
