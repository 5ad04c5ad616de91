"""The two npm packages.

Neither names the other: npm would look that name up in a registry, where it is someone else's.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from .common import TYPESCRIPT_SDK, run
from .payload import Payload

QUIET = ["--ignore-scripts", "--loglevel=error", "--no-audit", "--no-fund"]


def build_sdk(payload: Payload, stage: Path) -> Path:
    shutil.copytree(TYPESCRIPT_SDK / "src", stage / "src")
    for name in "package.json", "package-lock.json", "tsconfig.json":
        shutil.copy(TYPESCRIPT_SDK / name, stage)
    run("npm", "ci", "--include=dev", *QUIET, cwd=stage)
    run(stage / "node_modules/.bin/tsc", cwd=stage)

    manifest = _sdk_manifest()
    for for_development in "scripts", "devDependencies", "prettier":
        manifest.pop(for_development, None)
    return _pack(payload, stage, manifest)


def build_executables(payload: Payload, stage: Path) -> Path:
    payload.copy_executables(stage / "bin")
    sdk, target = _sdk_manifest(), payload.target
    manifest = {
        "name": f"resmon-{target.os}-{target.node_arch}",
        "description": f"The resmon command, for {target.os} on {target.node_arch}",
        **{key: sdk[key] for key in ("version", "license", "private", "engines")},
        "os": [target.os],
        "cpu": [target.node_arch],
        **({"libc": ["glibc"]} if target.os == "linux" else {}),
        "bin": {file.name: f"bin/{file.name}" for file in payload.executables},
        "files": ["bin"],
        # So that a new TypeScript project runs with no further install.
        "dependencies": {"tsx": "^4"},
    }
    return _pack(payload, stage, manifest)


def _sdk_manifest() -> dict[str, Any]:
    return dict(json.loads((TYPESCRIPT_SDK / "package.json").read_text("utf-8")))


def _pack(payload: Payload, stage: Path, manifest: dict[str, Any]) -> Path:
    payload.copy_licenses(stage)
    manifest["files"] += [file.name for file in payload.licenses]
    (stage / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")
    run("npm", "pack", *QUIET, cwd=stage)
    [package] = stage.glob("*.tgz")
    return package
