"""Under `--all`, a stack reference has the outputs that the other stack's preview plans."""

import json
import shutil
import sys

import pytest
from harness import PROGRAMS

BASE = """
    import pulumi

    token = pulumi.CustomResource("resmon:local:Random", "token", {"length": 8, "result": None})
    pulumi.export("token", token.result)
    pulumi.export("zone", "z1")
"""
NODE_READER = """
const base = new pulumi.StackReference("organization/base/dev");
for (const name of ["zone", "token"]) new Thing(name, { name, value: base.getOutput(name) });
"""


@pytest.mark.parametrize("sdk", ["node", "go"])
def test_one_output_is_unknown_and_another_is_known(world, sdk):
    runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
    world.file("base/Pulumi.yaml", json.dumps({"name": "base", "runtime": runtime}))
    world.file("base/__main__.py", BASE)
    if sdk == "node":
        world.node(NODE_READER)
    else:
        world.runtime("go", buildTarget="bin/shop")
        for file in "go.mod", "go.sum", "reader/main.go":
            shutil.copy(PROGRAMS / "go" / file, world.project)
        world.env["GOFLAGS"] = world.env.get("GOFLAGS", "") + " -buildvcs=false"

    lines = world.run("preview", "--all", "--json").text.splitlines()
    planned = {
        event["urn"].split("::")[-1]: change["after"]
        for event in map(json.loads, lines)
        for change in event.get("changes", [])
        if change["path"] == "value"
    }
    assert planned == {"zone": "z1", "token": "[unknown]"}

    world.run("up", "--all", "--yes")
    assert {name: it["value"] for name, it in world.objects().items()} == world.outputs(
        "-C", "base"
    )
