"""What Pulumi's Automation API does between runs: stacks, config, tags, state and plugins."""

import json

import pytest
from automation import LANGUAGES, Script, plain, raises, secret

READER = {
    "python": """
        config = pulumi.Config()
        pulumi.export("db", config.require_object("db"))
        pulumi.export("password", config.require_secret("password"))
    """,
    "node": """
        const config = new pulumi.Config();
        exports.db = config.requireObject("db");
        exports.password = config.requireSecret("password");
    """,
}


@pytest.fixture(params=LANGUAGES)
def script(request, world):
    return Script.on_new_stack(world, request.param, inline=True)


def own_config(stack):
    entries = stack.get_all_config().items()
    return {key[5:]: it["value"] for key, it in entries if key.startswith("shop:")}


def stacks(script):
    return {it["name"]: it["current"] for it in script.workspace.list_stacks()}


def test_stacks_are_made_selected_and_tagged(script):
    stack = script.stack
    with raises("StackNotFoundError"):
        script.open.select_stack("prod")
    with raises("StackAlreadyExistsError"):
        script.open.create_stack("dev")
    script.open.create_or_select_stack("prod")
    assert stacks(script) == {"dev": False, "prod": True}

    stack.set_tag("team", "the web team")
    stack.set_tag("tier", "1")
    stack.remove_tag("tier")
    assert stack.get_tag("team") == "the web team" and "tier" not in stack.list_tags()
    with raises("CommandError", "tier"):
        stack.get_tag("tier")

    script.open.create_or_select_stack("organization/shop/dev")
    assert stacks(script) == {"dev": True, "prod": False}
    assert "team" not in stack.list_tags()
    assert script.workspace.list_tags("prod")["team"] == "the web team"

    # `dev` is the one that resmon, under its own name, makes on first use.
    script.workspace.remove_stack("dev")
    with raises("StackNotFoundError"):
        stack.up()
    who = script.workspace.who_am_i()
    assert who["user"] and who["url"]


def test_config_is_set_read_and_removed(script):
    stack = script.stack
    stack.set_config("flag", plain("--not-a-flag"))
    stack.set_all_config({"query": plain("a=b,c"), "empty": plain(""), "x.y": plain("007")})
    assert own_config(stack) == {
        "flag": "--not-a-flag",
        "query": "a=b,c",
        "empty": "",
        "x.y": "007",
    }
    assert stack.get_config("query") == plain("a=b,c")
    stack.remove_config("flag")
    stack.remove_all_config(["query", "shop:empty", "x.y"])
    with raises("CommandError", "flag"):
        stack.get_config("flag")

    stack.set_config("db.port", plain("5432"), path=True)
    stack.set_all_config({"db.hosts[0]": plain("h"), "db.tls": plain("true")}, path=True)
    assert stack.get_config("db.hosts[0]", path=True)["value"] == "h"
    stack.remove_all_config(["db.hosts"], path=True)
    zones = {"value": '["a"]', "objectValue": ["a"], "secret": False}
    stack.set_all_config_json(json.dumps({"shop:zones": zones}))
    values = {key: json.loads(text) for key, text in own_config(stack).items()}
    assert values == {"db": {"port": 5432, "tls": True}, "zones": ["a"]}


def test_an_inline_program_reads_structured_and_secret_config(script):
    stack = script.stack
    stack.set_all_config({"db.port": plain("5432"), "password": secret("open-sesame")}, path=True)
    assert "open-sesame" not in (script.folder / "Pulumi.dev.yaml").read_text()
    assert stack.get_config("password") == secret("open-sesame")
    script.program(READER)
    result = stack.up(on_event=True, show_secrets=False)
    assert result["outputs"] == {"db": plain({"port": 5432}), "password": secret("open-sesame")}
    assert result["summary"]["config"]["shop:password"]["secret"]
    assert "open-sesame" not in json.dumps([script.events, result["stdout"], result["summary"]])


def test_state_survives_an_export_a_removal_an_import_and_a_rename(script, world):
    stack = script.stack
    script.program(a={})
    stack.up()
    state = stack.export_stack()
    script.workspace.remove_stack("dev", force=True, preserve_config=True)
    script.open.create_stack("dev")
    stack.import_stack(state)
    stack.up(expect_no_changes=True)

    stack.rename(stack_name="live")
    (listed,) = script.workspace.list_stacks()
    assert (listed["name"], listed["resourceCount"]) == ("live", 3) and listed["lastUpdate"]
    assert stack.preview()["changeSummary"] == {"same": 2}
    assert world.log() == ["create a"]


def test_plugins_are_listed_and_removed(script, world):
    def plugins():
        found = script.workspace.list_plugins()
        return sorted((it["kind"], it["name"], it["version"], it["size"]) for it in found)

    for name, version in [("one", "1.0.0"), ("one", "2.0.0"), ("two", "1.0.0")]:
        folder = world.root / f"pulumi-home/plugins/resource-{name}-v{version}"
        folder.mkdir(parents=True)
        (folder / f"pulumi-resource-{name}").write_text("#!/bin/sh\n")
    script.workspace.remove_plugin("one", "1.0.0")
    assert plugins() == [("resource", "one", "2.0.0", 10), ("resource", "two", "1.0.0", 10)]
    script.workspace.remove_plugin("two")
    assert plugins() == [("resource", "one", "2.0.0", 10)]
