"""Commands and flags that Pulumi's users reach for, under resmon's own name."""

import json

from harness import ref, thing, urn


def test_the_bare_stack_command_shows_the_stack(world):
    world.up([thing("web")], exports={"plain": "shown", "key": {"$secret": "hunter2-f00dfeed"}})
    text = world.run("stack", "--show-urns").text
    assert urn("web") in text and "shown" in text and "hunter2" not in text
    assert world.run("stack", "--show-name").text.split()[-1] == "dev"


def test_tags_stay_through_runs_and_a_rename(world):
    world.up([thing("a")])
    world.run("stack", "tag", "set", "team", "payments")
    world.run("stack", "tag", "set", "tier", "1")
    world.run("stack", "tag", "rm", "tier")
    world.up([])
    world.run("stack", "rename", "staging")
    assert world.json("stack", "tag", "ls", "--json", "-s", "staging") == {"team": "payments"}


def test_what_a_run_shows_can_be_chosen(world):
    world.up([thing("steady")], exports={"plain": "not-in-logs"})
    assert "steady" not in world.apply().text and "steady" in world.apply("--show-sames").text
    assert "not-in-logs" not in world.apply("--suppress-outputs", "--suppress-progress").text


def test_destroy_can_spare_the_protected_with_their_needs_and_remove_the_stack(world):
    world.up([thing("net"), thing("db", {"protect": True}, within=ref("net")), thing("web")])
    assert world.destroy("--exclude-protected").ops == ["delete web"]
    assert world.destroy("--exclude-protected", "--remove", ok=False).ops == []
    world.run("state", "unprotect", "--all", "--yes")
    assert world.destroy("--remove").ops == ["delete db", "delete net"]
    assert world.json("stack", "ls", "--json") == []


def test_a_file_lists_what_to_import(world):
    for name in "ab":
        props = json.dumps({"name": name})
        world.db.execute("insert into objects values(?,?,?)", (f"{name}/0", name, props))
    listed = [
        {"type": "sim:index:Thing", "name": "a", "id": "a/0", "parent": "g"},
        {"type": "shop:index:Group", "name": "g", "component": True},
        {"type": "sim:index:Thing", "name": "b", "id": "b/0"},
    ]
    world.file("import.json", json.dumps({"resources": [*listed, listed[2] | {"id": ""}]}))
    assert "needs" in world.run("import", "--file", "import.json", "--yes", ok=False).text
    world.file("import.json", json.dumps({"resources": listed}))
    assert world.run("import", "--file", "import.json", "--yes").ops == []
    world.python("Thing('a', inside(Group('g')), name='a'); Thing('b', name='b')")
    assert world.apply().ops == []
    world.assert_in_step()
