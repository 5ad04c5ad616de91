"""The one version that all packages carry."""

import json
import tomllib
from pathlib import Path

from .common import Failure


def agreed_version(root: Path) -> str:
    cargo, python = "Cargo.toml", "client-sdk/python/pyproject.toml"
    npm = "client-sdk/typescript/package.json"
    versions: dict[str, str] = {
        cargo: tomllib.loads((root / cargo).read_text("utf-8"))["workspace"]["package"]["version"],
        python: tomllib.loads((root / python).read_text("utf-8"))["project"]["version"],
        npm: json.loads((root / npm).read_text("utf-8"))["version"],
    }
    if len(set(versions.values())) > 1:
        found = ", ".join(f"{file} has {version}" for file, version in versions.items())
        raise Failure(f"the versions must agree, but {found}")
    return versions[cargo]
