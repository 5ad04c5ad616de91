"""resmon with its state on a server: a bucket that is some way off, or PostgreSQL."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import graphs
import rows
import tools
from measure import Usage
from tools import free_port

DELAY_SECONDS = 0.03
FEW = 100
RUNS_AT_FULL_SIZE = 20


def http(method: str, port: int, path: str) -> bytes | None:
    request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", method=method)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(request) as answer:
        return bytes(answer.read())
    return None


class OnBucket(tools.Resmon):
    """SeaweedFS, behind a proxy that delays and counts requests."""

    def initialize(self) -> None:
        self.port, self.proxy = free_port(), free_port()
        self._start_server()
        script = tools.HERE / "delay.py"
        command = [sys.executable, str(script), *map(str, (self.proxy, self.port, DELAY_SECONDS))]
        self._serve(command, lambda: http("COUNT", self.proxy, "") is not None)
        self.env |= {
            "RESMON_STORE": "s3://state/bench",
            "RESMON_KEY_FILE": key_file(self.root),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.proxy}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        super().initialize()

    def _start_server(self) -> None:
        actions = ["Admin", "Read", "List", "Write"]
        key = {"accessKey": "test", "secretKey": "test"}
        user = {"name": "test", "credentials": [key], "actions": actions}
        settings = {"identities": [user, {"name": "anonymous", "actions": actions}]}
        (self.root / "s3.json").write_text(json.dumps(settings))
        command = [tools.find("weed"), "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1024"]
        command += ["-master.raftHashicorp", "-master.electionTimeout=500ms"]
        command += ["-volume.minFreeSpace=0", "-volume.max=100", "-filer.localSocket=filer.sock"]
        command += ["-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0"]
        command += [f"-s3.port={self.port}", f"-s3.port.grpc={free_port()}"]
        for part in ("master", "volume", "filer"):
            command += [f"-{part}.{port}={free_port()}" for port in ("port", "port.grpc")]

        def takes_objects() -> bool:
            http("PUT", self.port, "state")
            return http("PUT", self.port, "state/ready") is not None

        self._serve(command, takes_objects)

    def run(self, operation: str, graph: graphs.Graph, limit: float) -> Usage | None:
        if operation == rows.AGED:
            self._age(graph)
        before = self._requests()
        usage = super().run(operation, graph, limit)
        return usage and replace(usage, requests=self._requests() - before)

    def _requests(self) -> int:
        return int(http("COUNT", self.proxy, "") or 0)

    def _age(self, graph: graphs.Graph) -> None:
        """Makes a run for each ten resources, with no delay. Each changes one of them.

        To save time, the stack is small for all but the last runs.
        """
        self.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{self.port}"
        for left in range(max(len(graph) // 10, 2), 0, -1):
            declared = graph if left <= RUNS_AT_FULL_SIZE else graph[:FEW]
            declared[left % len(declared)].fields["field0"] = str(left)
            self.declare(declared)
            self._set_up(*self.command(rows.UPDATE, declared))
        self.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{self.proxy}"


class OnPostgres(tools.Resmon):
    """A server with its default settings, on loopback."""

    def initialize(self) -> None:
        port = free_port()
        folder = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        user: list[str] = []
        binaries = Path(tools.find("initdb")).parent
        if os.getuid() == 0:
            # It refuses to run as root, and another user cannot read root's own folders.
            of_debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
            binaries = of_debian[-1] if of_debian else Path("/var/cache/resmon-test/postgresql/bin")
            shutil.chown(folder, "nobody")
            user = ["setpriv", "--reuid=nobody", "--clear-groups", "env", "-C", str(folder)]
        data, where = ["-D", str(folder / "data")], ["-h", "127.0.0.1", "-p", str(port)]
        self._set_up(*user, binaries / "initdb", *data, "-U", "postgres", "-A", "trust")
        self._serve(
            [*user, binaries / "postgres", *data, *where, "-k", folder],
            lambda: subprocess.call([str(binaries / "pg_isready"), "-q", *where]) == 0,
        )
        self.env["RESMON_STORE"] = f"postgres://postgres@127.0.0.1:{port}/postgres"
        self.env["RESMON_KEY_FILE"] = key_file(self.root)
        super().initialize()


def key_file(folder: Path) -> str:
    (folder / "key").write_text(secrets.token_hex(32))
    return str(folder / "key")
