"""Unit tests for programs: the real engine runs one, and fakes stand in for the providers."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from ._endpoint import Endpoint
from ._errors import DaemonError
from ._pass import Program
from ._stack import Stack

__all__ = ["Declared", "Deployment", "run"]


@dataclass(frozen=True)
class Declared:
    """A resource that the program declared. Secrets are in the clear."""

    #: "managed", "component", "provider", "external" or "data".
    kind: str
    type: str
    name: str
    #: `TYPE::NAME`. Other resources are given by theirs.
    address: str
    parent: str | None
    #: None for the default provider.
    provider: str | None
    dependencies: list[str]
    inputs: dict[str, Any]
    #: The names of the inputs that hold a secret.
    secret_inputs: list[str]
    outputs: dict[str, Any]
    #: By their keywords, such as "protect".
    options: dict[str, Any]


@dataclass(frozen=True)
class Deployment:
    """What a program declared and exported."""

    #: In the order of their addresses.
    resources: list[Declared]
    outputs: dict[str, Any]
    #: The names of the outputs that hold a secret.
    secret_outputs: list[str]

    def resource(self, name: str) -> Declared:
        """The one resource with this name or address."""
        found = [it for it in self.resources if name in (it.name, it.address)]
        if len(found) != 1:
            addresses = ", ".join(it.address for it in found or self.resources)
            raise LookupError(f"{len(found)} resources are called `{name}`; there are: {addresses}")
        return found[0]


def run(
    program: Program,
    *,
    fakes: Mapping[str, Mapping[str, object]] | None = None,
    secret_fakes: Mapping[str, Mapping[str, object]] | None = None,
    stacks: Mapping[str, Mapping[str, object]] | None = None,
    config: Mapping[str, object] | None = None,
    secret_config: Mapping[str, object] | None = None,
    project: str = "test",
    stack: str = "dev",
) -> Deployment:
    """Deploys the program to an empty stack in name only. Raises `RunError` if that fails.

    A resource's outputs are its inputs, an id, and the `fakes` for its type, name or address.
    `secret_fakes` are outputs that its provider would mark as secret.
    `stacks` has the outputs of other stacks, by the names that the program reads them under.
    """
    given = {"fakes": fakes, "secret_fakes": secret_fakes, "stacks": stacks}
    request = json.dumps(given, allow_nan=False)
    with _start_engine() as engine:
        endpoint = Endpoint(_ask(engine, request)["address"])
        Stack(
            project,
            stack,
            config=config or {},
            secret_config=secret_config or {},
            create=True,
            endpoint=endpoint,
        ).up(program, skip_preview=True)
        report = _ask(engine, "")
    # A newer engine may tell more.
    names = [field.name for field in fields(Declared)]
    resources = [Declared(*(it[name] for name in names)) for it in report["resources"]]
    return Deployment(resources, report["outputs"], report["secret_outputs"])


def _start_engine() -> subprocess.Popen[bytes]:
    from_wheel = shutil.which("resmon", path=sysconfig.get_path("scripts"))
    command = os.environ.get("RESMON_BIN") or from_wheel or "resmon"
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen([command, "test-engine"], stdin=pipe, stdout=pipe)
    except OSError as error:
        advice = "put `resmon` on the PATH, or its path in RESMON_BIN"
        raise DaemonError(f"cannot start `{command}` ({error.strerror}): {advice}") from None


def _ask(engine: subprocess.Popen[bytes], request: str) -> Any:
    assert engine.stdin and engine.stdout
    # Past the buffer, which would fail again on closing. The missing answer reports it.
    with suppress(BrokenPipeError), open(engine.stdin.fileno(), "w", closefd=False) as requests:
        print(request, file=requests)
    line = engine.stdout.readline()
    answer = json.loads(line) if line else {"error": "it has exited: is `resmon` up to date?"}
    if "error" in answer:
        raise DaemonError(f"the test engine failed: {answer['error']}")
    return answer
