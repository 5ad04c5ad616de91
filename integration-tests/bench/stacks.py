"""`up --all`, where each node of the graph is a project with one resource."""

import json
from collections.abc import Sequence
from pathlib import Path

import graphs
import rows
import tools


class Stacks(tools.Resmon):
    def declare(self, graph: graphs.Graph) -> None:
        for node in graph:
            (self.folder / node.name).mkdir()
            if self.case.tool == rows.ALL_PYTHON:
                program = self._python(tools.HERE / "programs/one_stack.py")
                command = [*program, self.kind.token, json.dumps(node.fields), *node.needs]
            else:
                command = [str(tools.RUST_PROGRAM), self.kind.token, self.kind.attribute]
                links = {"needs": [], "later": [], "reads": node.needs}
                line = json.dumps({"name": "item", "fields": node.fields, **links})
                (self.folder / node.name / "graph.jsonl").write_text(line)
            self._write(f"{node.name}/resmon.yaml", {"name": node.name, "command": command})

    def initialize(self) -> None:
        """The run makes the stacks too."""

    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]:
        return [tools.RESMON, "--non-interactive", "up", "--all", "--yes"]

    def report(self, operation: str, size: int) -> str:
        return rf"RESULT\n(r\d+/dev +r\d+ +1 created\n){{{size}}}"
