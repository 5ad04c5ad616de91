"""Moving and renaming the stacks of Pulumi programs, and locking their plugins."""

import json
import shutil

from harness import group, ref, thing

DATABASE = [group("data"), thing("db", {"parent": "data"})]


def test_a_moved_component_and_a_renamed_stack_make_nothing_again(world):
    world.up([*DATABASE, thing("web", value=ref("db"))])
    world.run("stack", "init", "data")
    shutil.copy(world.project / "Pulumi.dev.yaml", world.project / "Pulumi.data.yaml")
    moved = world.run("state", "move", "data", "--stack=dev", "--dest=data", "--yes")
    assert "web" in moved.text
    world.run("stack", "rename", "prod", "--stack=data")
    assert world.up([], "--stack=prod", ok=False).ops == []
    assert world.up(DATABASE, "--stack=prod", "--expect-no-changes").ops == []
    assert world.destroy("--stack=prod").ops == ["delete db"]


def test_a_locked_plugin_runs_only_as_it_was_locked(world):
    plugin = world.root / "pulumi-home/plugins/resource-sim-v1.0.0/pulumi-resource-sim"
    plugin.parent.mkdir(parents=True)
    (world.root / "bin/pulumi-resource-sim").rename(plugin)
    world.up([thing("a")])
    world.run("install")
    [locked] = json.loads((world.project / "resmon.lock").read_text())["providers"]
    assert (locked["package"], locked["version"]) == ("sim", "1.0.0")
    world.apply("--expect-no-changes")
    plugin.write_text(plugin.read_text() + "# changed\n")
    assert "resmon.lock" in world.apply(ok=False).text


def test_a_transform_that_leaves_protect_alone_does_not_lift_it(world):
    program = """
        pulumi.runtime.registerResourceTransform(({ props, opts }) => ({ props, opts }));
        new Thing("db", { name: "%s" });
    """
    world.node(program % "one")
    world.apply()
    world.run("state", "protect", "db")
    world.apply()
    world.node(program % "two")
    refused = world.apply(ok=False)
    assert "state unprotect" in refused.text and refused.ops == []


def test_unprotect_reaches_the_children_that_protect_did(world):
    world.up(DATABASE)
    world.run("state", "protect", "data")
    assert world.destroy(ok=False).ops == []
    world.run("state", "unprotect", "data")
    assert world.destroy().ops == ["delete db"]
