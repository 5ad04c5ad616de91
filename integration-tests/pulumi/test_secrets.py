"""A secret stays one when a plugin copies it, a callback uses it, or it is an import's id."""

import json

import pytest
from harness import World

SECRET, OTHER = "quince-Harbour-3318", "hunter2"


def shown(world: World) -> str:
    """All that can be seen of the stack without asking for its secrets."""
    runs = world.json("stack", "history", "--json")
    commands = [("stack", "export"), ("stack", "output"), *(("watch", run["id"]) for run in runs)]
    return "".join(world.run(*command, ok=None).text for command in commands)


@pytest.mark.parametrize("accepts", ["yes", "no"])
def test_a_plugins_copies_of_a_secret_are_secret(world: World, accepts: str) -> None:
    world.plugin("sim", "careless_provider.py")
    world.configure({"sim:acceptSecrets": accepts})
    for name in "taken", "theirs":
        props = json.dumps({"name": name, "value": SECRET})
        world.db.execute("insert into objects values(?,?,?)", (f"{name}/0", name, props))
    program = """
        def declare(name, secret, **options):
            copies = {{"applied": None, "dsn": None, "value": pulumi.Output.secret(secret)}}
            it = Thing(name, ResourceOptions(**options), name=name, **copies)
            pulumi.export(f"{{name}}-url", it.url)
            # No later search for the secret would find this.
            pulumi.export(name, it.dsn.apply(lambda dsn: dsn[::-1]))

        declare("made", {changing!r})
        declare("taken", {fixed!r}, import_="taken/0")
        declare("theirs", {fixed!r}, id="theirs/0")
        arguments = {{"value": pulumi.Output.secret({fixed!r})}}
        found = pulumi.runtime.invoke_output("sim:index:find", arguments)
        pulumi.export("found", found["dsn"].apply(lambda dsn: dsn[::-1]))
    """
    for changing, flags in (SECRET, []), (OTHER, []), (OTHER, ["--refresh"]):
        world.python(program.format(changing=changing, fixed=SECRET))
        text = world.run("up", "--yes", "--diff", *flags).text + shown(world)
        assert SECRET not in text and OTHER not in text
        outputs = world.outputs()
        assert {outputs[name] for name in ("made", "taken", "theirs", "found")} == {"[secret]"}
        assert outputs["made-url"].startswith("sim://")
    world.run("preview", "--expect-no-changes")


def test_an_export_hides_a_copy_that_was_stored_in_the_clear(world: World) -> None:
    world.python(f"Thing('a', value=pulumi.Output.secret({SECRET!r}))")
    world.apply()
    state = world.json("stack", "export")
    state["deployment"]["resources"][-1]["outputs"]["copy"] = f"<{SECRET}>"
    world.file("state.json", json.dumps(state))
    world.run("stack", "import", "--file", "state.json")
    assert SECRET not in shown(world)


def test_a_secret_that_a_callback_uses_is_secret_in_every_run(world: World) -> None:
    world.run("config", "set", "--secret", "token", SECRET)
    world.run("config", "set", "--secret", "user", "postgres")
    world.python("""
        def use(secrets):
            token, password = secrets
            Thing("app", value=[f"db://app:{password}@db", pulumi.StringAsset(token)])
            pulumi.CustomResource("resmon:local:Value", "copy", {"header": f"Bearer {token}"})

        inputs = {"secret": True, "length": 24, "result": None}
        password = pulumi.CustomResource("resmon:local:Random", "password", inputs).result
        pulumi.Output.all(pulumi.Config().require_secret("token"), password).apply(use)
        pulumi.export("password", password)
        pulumi.export("engine", Thing("db", value="postgres").value)
    """)
    world.run("up", "--yes")
    text = shown(world)
    assert SECRET not in text and world.outputs("--show-secrets")["password"] not in text
    assert world.outputs()["engine"] == "postgres"
    world.run("preview", "--expect-no-changes", "--save-plan", "plan.json")
    assert world.run("up", "--yes", "--expect-no-changes", "--plan", "plan.json").ops == []


@pytest.mark.parametrize("kind", ["randomPassword:RandomPassword", "other:Other"])
def test_a_password_that_is_its_own_import_id_is_not_shown(world: World, kind: str) -> None:
    world.plugin("random", "careless_provider.py")
    world.configure({"random:dir": str(world.cloud)})
    world.python(f"""
        options = ResourceOptions(import_={SECRET!r}, additional_secret_outputs=["result"])
        pulumi.CustomResource("random:index/{kind}", "password", {{}}, options)
    """)
    text = world.run("preview", "--json").text + world.run("up", "--yes").text + shown(world)
    assert "[secret]" in text and SECRET not in text

    world.run("stack", "export", "--file", "state.json")
    world.run("stack", "import", "--file", "state.json")
    world.run("preview", "--expect-no-changes")
    for_pulumi = world.json("stack", "export", "--show-secrets")["deployment"]["resources"]
    assert for_pulumi[-1]["importID"] == SECRET


def test_a_password_that_cannot_be_imported_is_not_quoted(world: World) -> None:
    world.plugin("random", "careless_provider.py")
    world.configure({"random:dir": str(world.cloud)})
    kind = "random:index/randomPassword:RandomPassword"
    text = world.run("import", "--yes", kind, "refused", SECRET, ok=False).text + shown(world)
    assert "cannot import [secret]" in text and SECRET not in text
