"""Sets each tool up in a folder of its own, offline, and names its commands."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import graphs
import rows
from measure import Failure, Usage, measure, stop

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
TOOLS = Path(os.environ.get("RESMON_TEST_TOOLS") or Path.home() / ".cache/resmon-test")
RESMON = Path(os.environ.get("RESMON_BIN") or REPOSITORY / "target/release/resmon").resolve()
RUST_PROGRAM = RESMON.parent / "examples/bench"
MIRRORS = [path for path in (TOOLS / "conda/plugins", TOOLS / "plugins") if path.is_dir()]
FOLDERS = ("pulumi-interop/cli/bin", "conda/bin", "bin", "moto/bin")
PATH = os.pathsep.join([*(str(TOOLS / folder) for folder in FOLDERS), os.environ["PATH"]])
SET_UP_SECONDS = 300

AWS_SETTINGS = {
    "region": "us-east-1",
    "access_key": "test",
    "secret_key": "test",
    "skip_metadata_api_check": "true",
    "skip_credentials_validation": "true",
    "skip_requesting_account_id": "true",
}


@dataclass(frozen=True)
class Kind:
    """A provider's resource type, and the map attribute that takes a node's fields and links."""

    token: str
    terraform: str | None
    attribute: str
    required: dict[str, list[str]] | None = None


KINDS = {
    "value": Kind("resmon:local:Value", "terraform_data", "input"),
    "plugin": Kind("bench:index:Item", None, "input"),
    "random": Kind("tf-random:index:random_uuid", "random_uuid", "keepers"),
    "shuffle": Kind("tf-random:index:random_shuffle", None, "keepers", {"input": ["a", "b"]}),
    "aws": Kind("tf-aws:index:aws_sns_topic", "aws_sns_topic", "tags"),
}


def find(name: str) -> str:
    found = shutil.which(name, path=PATH)
    if not found:
        raise Failure(f"{name} is not installed: put it, or micromamba, on the PATH")
    return found


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


class Tool(ABC):
    """One empty stack. What it starts ends with `cleanup`."""

    def __init__(self, case: rows.Case, root: Path, cleanup: ExitStack) -> None:
        self.case, self.root, self.cleanup = case, root, cleanup
        self.kind, self.folder = KINDS[case.provider], root / "project"
        self.folder.mkdir()
        self.daemon: int | None = None
        self.env = {"PATH": PATH, "HOME": str(root), "NO_COLOR": "1"}
        if case.provider == "aws":
            self._start_moto()
        if case.provider == "plugin":
            self._install_plugin()

    @abstractmethod
    def declare(self, graph: graphs.Graph) -> None:
        """Writes the program, or what it reads."""

    @abstractmethod
    def initialize(self) -> None:
        """Does what a user does once, before the first run."""

    @abstractmethod
    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]: ...

    @abstractmethod
    def report(self, operation: str, size: int) -> str:
        """A pattern for what the tool prints when it has done exactly this."""

    def run(self, operation: str, graph: graphs.Graph, limit: float) -> Usage | None:
        """None if it takes longer than the limit."""
        command = self.command(operation, graph)
        measured = measure(command, self.folder, self.env, limit, self.daemon)
        if measured is None:
            return None
        usage, output = measured
        pattern, ending = self.report(operation, len(graph)), output[-3000:]
        if not re.search(pattern, ending):
            raise Failure(f"{self.case.tool}'s {operation} did not print /{pattern}/:\n{ending}")
        return usage

    def _set_up(self, *command: str | Path) -> None:
        if measure(command, self.folder, self.env, SET_UP_SECONDS) is None:
            raise Failure(f"{command[0]} took over {SET_UP_SECONDS} s to set up")

    def _serve(self, command: Sequence[str | Path], ready: Callable[[], bool]) -> int:
        log = self.cleanup.enter_context(open(os.memfd_create("log")))  # noqa: SIM115
        process = subprocess.Popen(command, cwd=self.root, env=self.env, stdout=log, stderr=log)
        self.cleanup.callback(stop, process)
        deadline = time.monotonic() + SET_UP_SECONDS
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                raise Failure(f"{command[0]} did not start:\n{log.read()}")
            time.sleep(0.05)
        return process.pid

    def _start_moto(self) -> None:
        port = free_port()

        def listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        self.env["AWS_EC2_METADATA_DISABLED"] = "true"
        self.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        self._serve([find("moto_server"), "-H", "127.0.0.1", "-p", str(port)], listening)

    def _install_plugin(self) -> None:
        folder = self.root / ".pulumi/plugins/resource-bench-v1.0.0"
        folder.mkdir(parents=True)
        (folder / "pulumi-resource-bench").symlink_to(TOOLS / "bench/pulumi-resource-bench")
        self.env["PULUMI_HOME"] = str(self.root / ".pulumi")

    def _write(self, name: str, document: object) -> None:
        (self.folder / name).write_text(json.dumps(document))

    def _write_pulumi_project(self) -> None:
        runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
        self._write("Pulumi.yaml", {"name": "bench", "runtime": runtime})
        shutil.copy(HERE / "programs/with_pulumi.py", self.folder / "__main__.py")


class Resmon(Tool):
    has_daemon = True
    """With the aws provider."""

    def declare(self, graph: graphs.Graph) -> None:
        graphs.write(graph, self.folder / "graph.jsonl")

    def initialize(self) -> None:
        self.env["RESMON_PLUGIN_PATH"] = os.pathsep.join(map(str, MIRRORS))
        if self.case.tool == rows.ADAPTER:
            self._write_pulumi_project()
        else:
            self._write_project()
        self._set_up(RESMON, "stack", "init", "dev")
        if self.case.provider == "aws" and self.has_daemon:
            self.daemon = self._serve([RESMON, "serve"], (self.root / ".resmon/resmon.sock").exists)

    def _python(self, script: str | Path) -> list[str]:
        """The command for a program, which gets this checkout's SDK."""
        self.env["PYTHONPATH"] = str(REPOSITORY / "client-sdk/python/src")
        return [sys.executable, str(script)]

    def _write_project(self) -> None:
        program = [str(RUST_PROGRAM)]
        if self.case.tool == rows.PYTHON:
            program = self._python(HERE / "programs/with_resmon.py")
        settings = AWS_SETTINGS if self.case.provider == "aws" else {}
        required = [json.dumps(self.kind.required)] if self.kind.required else []
        project = {
            "name": "bench",
            "command": [*program, self.kind.token, self.kind.attribute, *required],
            "config": {f"tf-aws:{key}": value for key, value in settings.items()},
        }
        self._write("resmon.yaml", project)

    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]:
        flags = ["--detect-renames"] if operation == rows.RENAME else []
        if operation == rows.TARGETED:
            flags = [f"--target={pattern}" for pattern in graphs.patterns(graph)]
        return [RESMON, *_pulumi_arguments(operation), *flags]

    def report(self, operation: str, size: int) -> str:
        return {
            rows.PREVIEW: rf"\b{size:,} to create",
            rows.CREATE: rf"\b{size:,} created",
            rows.UPDATE: rf"\b1 updated, {size - 1:,} unchanged",
            rows.RENAME: rf"\b{size:,} moved",
            rows.AFTER_DELETES: rf"\b{size:,} created, {size:,} deleted",
            rows.DROP: rf"\b{size:,} deleted, {size:,} unchanged",
            rows.DESTROY: rf"\b{size:,} deleted",
        }.get(operation, rf"\b{size:,} unchanged")


class Pulumi(Tool):
    def declare(self, graph: graphs.Graph) -> None:
        graphs.write(graph, self.folder / "graph.jsonl")

    def initialize(self) -> None:
        self.env |= {
            "PULUMI_BACKEND_URL": f"file://{self.root}",
            "PULUMI_CONFIG_PASSPHRASE": "bench",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PIP_DISABLE_PIP_VERSION_CHECK": "true",
        }
        if self.case.tool == rows.UNSAFE:
            self.env |= {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}
        self._write_pulumi_project()
        self._set_up(find("pulumi"), "--non-interactive", "stack", "init", "dev")

    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]:
        return [find("pulumi"), *_pulumi_arguments(operation)]

    def report(self, operation: str, size: int) -> str:
        verbs = {rows.PREVIEW: "to create", rows.CREATE: "created", rows.DESTROY: "deleted"}
        # Pulumi counts the stack too.
        return rf"\b{size + 1} {verbs.get(operation, 'unchanged')}"


def _pulumi_arguments(operation: str) -> list[str]:
    if operation in (rows.PREVIEW, rows.NO_OP_PREVIEW):
        return ["--non-interactive", "preview"]
    verb = "destroy" if operation == rows.DESTROY else "up"
    return ["--non-interactive", verb, "--yes", "--skip-preview"]


class Tofu(Tool):
    def declare(self, graph: graphs.Graph) -> None:
        type_, provider = self.kind.terraform, self.case.provider
        resources = {
            node.name: {
                self.kind.attribute: node.fields
                | {need: f"${{{type_}.{need}.id}}" for need in node.needs}
            }
            for node in graph
        }
        document: dict[str, object] = {"resource": {type_: resources}}
        if provider != "value":
            source = {"source": f"registry.terraform.io/hashicorp/{provider}"}
            document["terraform"] = {"required_providers": {provider: source}}
        if provider == "aws":
            document["provider"] = {"aws": AWS_SETTINGS}
        self._write("main.tf.json", document)

    def initialize(self) -> None:
        mirrors = "".join(f"filesystem_mirror {{ path = {json.dumps(str(m))} }}\n" for m in MIRRORS)
        settings = self.root / "tofurc"
        settings.write_text(f"provider_installation {{\n{mirrors}}}\n")
        self.env |= {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1"}
        if self.case.provider != "value":
            self._set_up(find("tofu"), "init", "-no-color", "-input=false")

    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]:
        verb = ["destroy" if operation == rows.DESTROY else "apply", "-auto-approve"]
        if operation in (rows.PREVIEW, rows.NO_OP_PREVIEW):
            verb = ["plan"]
        # resmon reads the objects of Terraform providers, and not its own built-in ones.
        if self.case.provider == "value":
            verb.append("-refresh=false")
        return [find("tofu"), *verb, "-no-color", "-input=false"]

    def report(self, operation: str, size: int) -> str:
        return {
            rows.PREVIEW: rf"\b{size} to add",
            rows.CREATE: rf"\b{size} added",
            rows.DESTROY: rf"\b{size} destroyed",
        }.get(operation, "No changes")


def for_case(case: rows.Case, root: Path, cleanup: ExitStack) -> Tool:
    if case.tool == rows.TOFU:
        return Tofu(case, root, cleanup)
    return (Pulumi if case.is_peer else Resmon)(case, root, cleanup)
