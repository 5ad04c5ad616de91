"""The wheel: the Python SDK, with the executables as its scripts."""

import shutil
import sys
from pathlib import Path

import tomlkit

from .common import PYTHON_SDK, run
from .payload import Payload
from .wheel_tag import platform_tag


def build(payload: Payload, stage: Path) -> Path:
    shutil.copytree(PYTHON_SDK / "src", stage / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(Path(__file__).with_name("wheel_hook.py"), stage)
    payload.copy_executables(stage / "bin")
    payload.copy_licenses(stage)

    manifest = tomlkit.parse((PYTHON_SDK / "pyproject.toml").read_text("utf-8")).unwrap()
    manifest["project"]["license-files"] = [file.name for file in payload.licenses]
    tag = f"py3-none-{platform_tag(payload.target, payload.executables)}"
    settings = manifest
    for key in "tool", "hatch", "build", "targets", "wheel":
        settings = settings.setdefault(key, {})
    settings["shared-scripts"] = {f"bin/{file.name}": file.name for file in payload.executables}
    settings["hooks"] = {"custom": {"path": "wheel_hook.py", "tag": tag}}
    (stage / "pyproject.toml").write_text(tomlkit.dumps(manifest), "utf-8")

    run(sys.executable, "-c", "import hatchling.build as it; it.build_wheel('dist')", cwd=stage)
    [wheel] = (stage / "dist").glob("*.whl")
    return wheel
