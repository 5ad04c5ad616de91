"""Stands in for the four commands of `gh` that the manual's workflow uses."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path


def answer(value, query):
    subprocess.run(["jq", "-r", query], input=json.dumps(value), text=True, check=True)


site = Path(sys.argv[1])
runs, merges = json.loads((site / "known.json").read_text())
assert os.environ["GH_TOKEN"] and os.environ["GH_REPO"]
match sys.argv[2:]:
    case ["pr", "comment", number, "--body-file", file]:
        shutil.copy(file, site / f"comment-{number}")
    case ["api", path, "--jq", query]:
        commit = path.removeprefix("repos/acme/infra/commits/").removesuffix("/pulls")
        answer(merges[commit], query)
    case ["run", "list", "--workflow", "infra.yml", *flags, "--json", "databaseId", "--jq", query]:
        wanted = {flag[2:]: value for flag, value in zip(flags[::2], flags[1::2], strict=True)}
        answer([it for it in runs if wanted.items() <= it.items()], query)
    case ["run", "download", run, "--name", name, "--dir", folder]:
        shutil.copytree(site / run / "artifacts" / name, folder, dirs_exist_ok=True)
    case other:
        sys.exit(f"no stand-in for gh {other}")
