"""`resmon dev`, from saving the program to the update of one resource in moto."""

import json
import subprocess
import threading
import time
import urllib.parse
import urllib.request
from collections import deque
from dataclasses import replace
from typing import Any

import graphs
import rows
import tools
from measure import Failure, Meter, Usage, stop

EDITS = 5
PAUSE_SECONDS = 0.3
"""Before each save, since one that comes just after a run takes another path."""

Event = dict[str, Any]


class Dev(tools.Resmon):
    """One process with no daemon. Its first run is the create."""

    has_daemon = False

    def declare(self, graph: graphs.Graph) -> None:
        """Writes each resource out, and saves by renaming, as many editors do."""
        if self.case.tool.startswith(rows.DEV_HCL):
            self.program, head, tail = "main.tf", "", ""
            each = f'resource "{self.kind.terraform}" NAME {{\n  name = NAME\n  tags = TAGS\n}}\n'
        else:
            self.program, head = "main.py", "import resmon\ndef program():\n"
            each = f'    resmon.Resource("{self.kind.token}", NAME, dict(name=NAME, tags=TAGS))\n'
            tail = "resmon.run(program)\n"
        body = "".join(
            each.replace("NAME", json.dumps(node.name)).replace("TAGS", json.dumps(node.fields))
            for node in graph
        )
        (self.root / "draft").write_text(head + body + tail)
        self.saved = time.time()
        (self.root / "draft").replace(self.folder / self.program)

    def _write_project(self) -> None:
        if self.program == "main.tf":
            self._write("aws.tf.json", {"provider": {"aws": tools.AWS_SETTINGS}})
        else:
            config = {f"tf-aws:{key}": value for key, value in tools.AWS_SETTINGS.items()}
            command = self._python(self.program)
            self._write("resmon.yaml", {"name": "bench", "command": command, "config": config})

    def run(self, operation: str, graph: graphs.Graph, limit: float) -> Usage | None:
        if operation == rows.CREATE:
            self._start()
        deadline, timer = time.monotonic() + limit, threading.Timer(limit, stop, [self.process])
        timer.start()
        try:
            if operation == rows.CREATE:
                meter = Meter(self.process.pid, warm=False)
                self._finish_run(create=len(graph))
                return meter.read()
            edits = sorted((self._edit(graph, n) for n in range(EDITS)), key=lambda it: it.lag)
            return replace(edits[EDITS // 2], worst_lag=edits[-1].lag)
        except Failure:
            if time.monotonic() >= deadline:
                return None
            raise
        finally:
            timer.cancel()

    def _start(self) -> None:
        flags = [rows.YES] if self.case.tool.endswith(rows.YES) else []
        self.printed: deque[str] = deque(maxlen=20)
        process = subprocess.Popen(
            [tools.RESMON, "dev", "--json", *flags],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.process = self.cleanup.enter_context(process)
        self.cleanup.callback(stop, process)

    def _edit(self, graph: graphs.Graph, number: int) -> Usage:
        # The edits go from the top of the file to its end.
        node, value = graph[number * (len(graph) - 1) // (EDITS - 1)], f"edit-{number}"
        node.fields["field0"] = value
        time.sleep(PAUSE_SECONDS)
        meter = Meter(self.process.pid, warm=True)
        self.declare(graph)
        while self.program not in self._until("change")[-1]["files"]:
            pass
        events = self._finish_run(update=1, same=len(graph) - 1)
        usage = meter.read()
        if value not in self._tags(node.name):
            raise Failure(f"{self.case.tool} did not change {node.name} in moto")
        steps = {it["status"]: it for it in events if it.get("action") == "update"}
        started, done, waiting = (
            it["time_ms"] / 1000 - self.saved
            for it in (steps["started"], steps["done"], events[-1])
        )
        return replace(
            usage, wall=round(waiting, 3), lag=round(started, 3), call=round(done - started, 3)
        )

    def _finish_run(self, **counts: int) -> list[Event]:
        events = self._until("waiting")
        summaries = [it["counts"] for it in events if it["event"] == "summary"]
        if not events[-1]["succeeded"] or not counts.items() <= summaries[-1].items():
            raise Failure(f"{self.case.tool} did not count {counts}:\n{''.join(self.printed)}")
        return events

    def _until(self, name: str) -> list[Event]:
        events: list[Event] = []
        for line in self.process.stdout or ():
            self.printed.append(line.decode(errors="replace"))
            if line.startswith(b"{") and line.endswith(b"\n"):
                events.append(json.loads(line))
                if events[-1]["event"] == name:
                    return events
        raise Failure(f"{self.case.tool} ended before `{name}`:\n{''.join(self.printed)}")

    def _tags(self, topic: str) -> str:
        arn = f"arn:aws:sns:us-east-1:123456789012:{topic}"
        query = urllib.parse.urlencode({"Action": "ListTagsForResource", "ResourceArn": arn})
        # moto checks no signature, but finds the service in it.
        signed = {"Authorization": "AWS4-HMAC-SHA256 Credential=test/0/us-east-1/sns/aws4_request"}
        request = urllib.request.Request(self.env["AWS_ENDPOINT_URL"], query.encode(), signed)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return str(answer.read().decode())
