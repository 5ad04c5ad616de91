"""The checkout, and running other programs in it."""

import os
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
HCL = REPOSITORY / "client-sdk/hcl"
PYTHON_SDK = REPOSITORY / "client-sdk/python"
TYPESCRIPT_SDK = REPOSITORY / "client-sdk/typescript"


class Failure(Exception):
    """Ends the build with a message, and no traceback."""


def run(*command: str | Path, cwd: Path = REPOSITORY, env: dict[str, str] | None = None) -> str:
    """Returns what the command prints. Its progress and errors go to the terminal."""
    try:
        done = subprocess.run(
            command, cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.PIPE, encoding="utf-8"
        )
    except OSError as error:
        raise Failure(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise Failure(f"`{' '.join(map(str, command))}` failed\n{done.stdout}".strip())
    return done.stdout
