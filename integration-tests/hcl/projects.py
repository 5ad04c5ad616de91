"""Projects in Python beside those in HCL, and what a run of them all reports."""

import json
import sys

from folders import REPOSITORY

UNKNOWN = "[unknown]"


def with_sdk(folder, name, program):
    folder.env["PYTHONPATH"] = str(REPOSITORY / "client-sdk/python/src")
    project = {"name": name, "command": [sys.executable, "main.py"]}
    folder.write(**{f"{name}/resmon.yaml": json.dumps(project), f"{name}/main.py": program})


def with_pulumi(folder, name, program):
    folder.env["PULUMI_SKIP_UPDATE_CHECK"] = "true"
    project = {"name": name, "runtime": {"name": "python", "options": {"virtualenv": sys.prefix}}}
    folder.write(**{f"{name}/Pulumi.yaml": json.dumps(project), f"{name}/__main__.py": program})


def reading(stack):
    """Gives a configuration the stack's outputs, as `local.read`."""
    return f"""
        data "terraform_remote_state" "it" {{
          backend = "resmon"
          config  = {{ stack = "{stack}" }}
        }}
        locals {{ read = data.terraform_remote_state.it.outputs }}
    """


def events(run, kind):
    return [it for it in map(json.loads, run.out.splitlines()) if it["event"] == kind]


def changes(run, status):
    """The steps that change an object, in order, each by `ACTION PROJECT NAME`."""
    found = {}
    for it in events(run, "step"):
        is_change = it["action"] not in ("same", "read", "refresh") and not it["structural"]
        if is_change and it["status"] == status:
            _, project, _, name = it["urn"].split("::")
            inputs = {change["path"]: change.get("after") for change in it["changes"]}
            found[f"{it['action']} {project} {name}"] = inputs
    return found
