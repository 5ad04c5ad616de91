"""Building the two executables, or finding them built."""

import json
import os
from pathlib import Path

from .common import HCL, Failure, run
from .target import Target


def build(target: Target, folder: Path) -> list[Path]:
    # Go first: it takes a minute to fail, where Cargo takes twenty.
    hcl = folder / "resmon-hcl"
    flags = ["-trimpath", "-buildvcs=false", "-ldflags=-s -w"]
    run("go", "build", *flags, "-o", hcl, cwd=HCL, env=target.go_env)

    flags = ["--release", "--locked", "--message-format=json-render-diagnostics"]
    stripped = {"CARGO_PROFILE_RELEASE_STRIP": "symbols"}
    messages = run("cargo", "build", *flags, "--package", "resmon", env=stripped).splitlines()
    built = [Path(json.loads(message).get("executable") or "") for message in messages]
    [resmon] = [path for path in built if path.name == "resmon"]
    return [resmon, hcl]


def find(folder: Path, version: str) -> list[Path]:
    resmon, hcl = folder / "resmon", folder / "resmon-hcl"
    for path in resmon, hcl:
        if not (path.is_file() and os.access(path, os.X_OK)):
            raise Failure(f"{folder} has no executable {path.name}")
    said = run(resmon, "--version").strip()
    if version not in said.split():
        raise Failure(f"{resmon} is `{said}`, but this checkout is at {version}")
    return [resmon, hcl]
