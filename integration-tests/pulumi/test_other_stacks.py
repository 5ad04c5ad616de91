"""Naming and reading other stacks."""

import json

from harness import World, thing


def refer_to(world: World, name: str) -> None:
    world.python(f"Thing('a', value=pulumi.StackReference({name!r}).get_output('zone'))")


def export_zone(world: World, stack: str) -> None:
    world.python("pulumi.export('zone', 'z1')")
    world.apply("--stack", stack, "--create")


def test_an_organization_that_is_also_a_project_is_refused(world: World) -> None:
    world.up([thing("database")], "--stack", "network/dev")
    world.run("stack", "init", "organization/network/dev")
    for command in "destroy --yes", "stack rm --yes --force", "stack select", "config set a b":
        run = world.run(*command.split(), "--stack", "network/dev", ok=False)
        assert "organization/network/dev" in run.text and "organization/shop/dev" in run.text
    for name in "acme/dev", "organization/dev", "shop/dev":
        assert "1 unchanged" in world.run("preview", "--stack", name).text


def test_a_reference_that_has_become_ambiguous_can_be_spelled_out(world: World) -> None:
    export_zone(world, "base")
    refer_to(world, "network/base")
    world.apply()
    world.run("stack", "init", "organization/network/base")
    assert "organization/network/base" in world.apply(ok=False).text
    refer_to(world, "organization/shop/base")
    assert world.apply("--refresh").ops == []


def test_a_removed_stack_is_gone_and_a_damaged_one_is_an_error(world: World) -> None:
    export_zone(world, "base")
    refer_to(world, "organization/shop/base")
    world.apply()

    database = world.root / "state/state/stacks/shop/base/state.db"
    sound = database.read_bytes()
    database.write_text("junk")
    assert "could not be read" in world.run("refresh", "--yes", ok=False).text
    database.write_bytes(sound)

    world.run("stack", "rm", "base", "--yes", "--force")
    assert "shop/base does not exist" in world.run("preview", "--refresh", ok=False).text
    assert "gone" in world.run("refresh", "--yes").text
    assert "StackReference" not in json.dumps(world.entries())
    assert "shop/base does not exist" in world.apply(ok=False).text
    world.python("Thing('a', value='z2')")
    assert world.apply("--refresh").ops == ["update a"]
