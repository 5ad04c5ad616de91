"""Sets each tool up in a folder of its own, offline, and times its commands."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
TOOLS = Path(os.environ.get("RESMON_TEST_TOOLS") or Path.home() / ".cache/resmon-test")
RESMON = Path(os.environ.get("RESMON_BIN") or REPOSITORY / "target/release/resmon").resolve()
MIRRORS = [path for path in (TOOLS / "conda/plugins", TOOLS / "plugins") if path.is_dir()]
FOLDERS = ("pulumi-interop/cli/bin", "conda/bin", "bin")
PATH = os.pathsep.join([*(str(TOOLS / folder) for folder in FOLDERS), os.environ["PATH"]])
ENVIRONMENT = {
    "PATH": PATH,
    "NO_COLOR": "1",
    "CHECKPOINT_DISABLE": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "true",
    "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    "PULUMI_SKIP_UPDATE_CHECK": "true",
}


class Failure(Exception):
    """A tool is missing, failed, or did other work than it was asked to."""


class Operation(Enum):
    """In the order in which a stack goes through them."""

    CREATE = "Create"
    NO_CHANGE = "No change"
    DESTROY = "Destroy"


class Program(Enum):
    """A file in programs/."""

    PULUMI = "with_pulumi.py"
    RANDOM = "random.tf"
    DATA = "terraform_data.tf"
    NATIVE = "with_resmon.py"


@dataclass(frozen=True)
class Sample:
    seconds: float
    memory: int
    """The peak resident bytes of the command's largest process."""


def measure(command: list[str], folder: Path, env: dict[str, str]) -> tuple[Sample, str]:
    """What the command cost, and what it printed."""
    # Output goes to memory, so that it costs no disk write and needs no reader.
    with open(os.memfd_create("output"), errors="replace") as output:
        started = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        sample = Sample(time.perf_counter() - started, 1024 * usage.ru_maxrss)
        output.seek(0)
        text = output.read()
    if process.returncode != 0:
        raise Failure(f"`{' '.join(command)}` failed:\n{text[-3000:]}")
    return sample, text


class Tool(ABC):
    """One program and its empty stack, with `home` as the home folder."""

    name: str

    def __init__(self, program: Program, size: int, home: Path) -> None:
        self.program, self.size, self.home, self.folder = program, size, home, home / "bench"
        self.env = ENVIRONMENT | {"HOME": str(home), "BENCH_SIZE": str(size)}
        self.folder.mkdir()
        self._write_project()
        self.initialize()

    @abstractmethod
    def initialize(self) -> None:
        """Does what a user does once, before the first run."""

    @abstractmethod
    def command(self, operation: Operation) -> list[str]: ...

    @abstractmethod
    def summaries(self, operation: Operation) -> list[str]:
        """What the tool prints when it has previewed, and then applied, every resource."""

    def run(self, operation: Operation) -> Sample:
        # No command pays for what the one before it left unwritten.
        os.sync()
        sample, output = measure(self.command(operation), self.folder, self.env)
        for summary in self.summaries(operation):
            if not re.search(rf"(?<!\S){re.escape(summary)}", output):
                raise Failure(f"{self.name} did not print `{summary}`:\n{output[-3000:]}")
        return sample

    def _write_project(self) -> None:
        source = HERE / "programs" / self.program.value
        if self.program is Program.PULUMI:
            shutil.copy(source, self.folder / "__main__.py")
            runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
            self._write("Pulumi.yaml", {"name": "bench", "runtime": runtime})
            plugin = self.home / ".pulumi/plugins/resource-bench-v1.0.0/pulumi-resource-bench"
            plugin.parent.mkdir(parents=True)
            plugin.symlink_to(TOOLS / "bench" / plugin.name)
            self.env["PULUMI_HOME"] = str(self.home / ".pulumi")
        elif self.program is Program.NATIVE:
            self._write("resmon.yaml", {"name": "bench", "command": [sys.executable, str(source)]})
            self.env["PYTHONPATH"] = str(REPOSITORY / "client-sdk/python/src")
        else:
            shutil.copy(source, self.folder)
            self._write("terraform.tfvars.json", {"size": self.size})

    def _write(self, name: str, document: object) -> None:
        (self.folder / name).write_text(json.dumps(document))

    def _set_up(self, *command: str) -> None:
        measure(list(command), self.folder, self.env)


class Resmon(Tool):
    name = "resmon"

    def initialize(self) -> None:
        self.env["RESMON_PLUGIN_PATH"] = os.pathsep.join(map(str, MIRRORS))
        self._set_up(str(RESMON), "stack", "init", "dev")

    def command(self, operation: Operation) -> list[str]:
        verb = "destroy" if operation is Operation.DESTROY else "up"
        return [str(RESMON), "--non-interactive", verb, "--yes"]

    def summaries(self, operation: Operation) -> list[str]:
        return {
            Operation.CREATE: [f"{self.size:,} to create", f"{self.size:,} created"],
            Operation.NO_CHANGE: [f"no changes, {self.size:,} unchanged"],
            Operation.DESTROY: [f"{self.size:,} to delete", f"{self.size:,} deleted"],
        }[operation]


class Pulumi(Tool):
    name = "Pulumi"

    def initialize(self) -> None:
        self.env["PULUMI_BACKEND_URL"] = f"file://{self.home}"
        self.env["PULUMI_CONFIG_PASSPHRASE"] = "bench"
        self._set_up("pulumi", "--non-interactive", "stack", "init", "dev")

    def command(self, operation: Operation) -> list[str]:
        verb = "destroy" if operation is Operation.DESTROY else "up"
        return ["pulumi", "--non-interactive", verb, "--yes"]

    def summaries(self, operation: Operation) -> list[str]:
        count = self.size + 1  # Pulumi counts the stack too.
        return {
            Operation.CREATE: [f"{count} to create", f"{count} created"],
            Operation.NO_CHANGE: [f"Resources:\n    {count} unchanged"],
            Operation.DESTROY: [f"{count} to delete", f"{count} deleted"],
        }[operation]


class PulumiWithoutCheckpoints(Pulumi):
    name = "Pulumi, checkpoints off"

    def initialize(self) -> None:
        self.env |= {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}
        super().initialize()


class Tofu(Tool):
    name = "OpenTofu"

    def initialize(self) -> None:
        mirrors = "".join(f"filesystem_mirror {{ path = {json.dumps(str(m))} }}\n" for m in MIRRORS)
        settings = self.home / "tofurc"
        settings.write_text(f"provider_installation {{\n{mirrors}}}\n")
        self.env["TF_CLI_CONFIG_FILE"] = str(settings)
        self._set_up("tofu", "init", "-no-color", "-input=false")

    def command(self, operation: Operation) -> list[str]:
        verb = "destroy" if operation is Operation.DESTROY else "apply"
        return ["tofu", verb, "-auto-approve", "-no-color", "-input=false"]

    def summaries(self, operation: Operation) -> list[str]:
        # With no changes OpenTofu gives no count, so the last instance's refresh stands for it.
        type_ = "random_uuid" if self.program is Program.RANDOM else "terraform_data"
        refreshed = f"{type_}.item[{self.size - 1}]: Refreshing state"
        return {
            Operation.CREATE: [f"{self.size} to add", f"{self.size} added"],
            Operation.NO_CHANGE: [refreshed, "No changes."],
            Operation.DESTROY: [refreshed, f"{self.size} to destroy", f"{self.size} destroyed"],
        }[operation]
