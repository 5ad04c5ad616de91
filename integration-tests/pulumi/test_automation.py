"""Pulumi's Automation API takes local and inline programs through a stack's whole life."""

import json

import pytest
from automation import LANGUAGES, Script, plain, raises, secret, steps
from harness import urn

EXPORTS = {
    "python": """
        pulumi.export("url", a.url)
        pulumi.export("release", pulumi.Config().require("release"))
        pulumi.export("token", pulumi.Output.secret("hush-hush"))
        pulumi.log.warn("mind the gap")
    """,
    "node": """
        exports.url = a.url;
        exports.release = new pulumi.Config().require("release");
        exports.token = pulumi.secret("hush-hush");
        pulumi.log.warn("mind the gap");
    """,
}
HOOK = {
    "python": """
        def note(args):
            with open("hooks.log", "a") as log:
                log.write(args.name + " ")

        hook = pulumi.ResourceHook("note", note)
        hooks = pulumi.ResourceHookBinding(after_create=[hook], after_delete=[hook])
    """,
    "node": """
        const note = (args) => require("fs").appendFileSync("hooks.log", args.name + " ");
        const hook = new pulumi.ResourceHook("note", note);
        const hooks = { afterCreate: [hook], afterDelete: [hook] };
    """,
}
HOOKED = {
    "python": HOOK["python"] + "    Thing('a', ResourceOptions(hooks=hooks))",
    "node": HOOK["node"] + "    new Thing('a', {}, { hooks });",
}
CYCLE = {
    "python": """
        slot = pulumi.CustomResource("resmon:index:Slot", "s", {"initial": "none", "token": None})
        b = Thing("b", name="b", value=Thing("a", name="a", value=slot.token).url)
        pulumi.CustomResource("resmon:index:Fill", "s", {"slot": slot.token, "value": b.url})
    """,
    "node": """
        const props = { initial: "none", token: undefined };
        const slot = new pulumi.CustomResource("resmon:index:Slot", "s", props);
        const a = new Thing("a", { name: "a", value: slot.token });
        const b = new Thing("b", { name: "b", value: a.url });
        new pulumi.CustomResource("resmon:index:Fill", "s", { slot: slot.token, value: b.url });
    """,
}
DYNAMIC = {
    "python": """
        import pulumi.dynamic

        class Provider(pulumi.dynamic.ResourceProvider):
            def create(self, props):
                return pulumi.dynamic.CreateResult(id_="made-" + props["word"], outs={})

        class Word(pulumi.dynamic.Resource):
            pass

        pulumi.export("id", Word(Provider(), "word", {"word": "here"}).id)
    """,
    "node": """
        class Word extends pulumi.dynamic.Resource {}
        const provider = { create: async (props) => ({ id: "made-" + props.word }) };
        exports.id = new Word(provider, "word", { word: "here" }).id;
    """,
}


def change_by_hand(world, name, **changes):
    props = world.objects()[name] | changes
    id_ = props.pop("id")
    world.db.execute("update objects set props=? where id=?", (json.dumps(props), id_))


def only(events, kind):
    (found,) = [event[kind] for event in events if kind in event]
    return found


def check_first_preview(script):
    assert script.stack.preview(on_event=True)["changeSummary"] == {"create": 4}
    events = script.events
    assert sorted(steps(events, "resourcePreEvent")) == ["create a", "create b", "create c"]
    assert all(it["resourcePreEvent"]["planning"] for it in events if "resourcePreEvent" in it)
    assert only(events, "preludeEvent")["config"]["shop:release"] == "one"
    said = [it["diagnosticEvent"] for it in events if "diagnosticEvent" in it]
    assert [it["severity"] for it in said if "mind the gap" in it["message"]] == ["warning"]
    assert script.world.log() == [] and script.stack.history() == []


def check_first_up(script):
    result, objects = script.stack.up(message="first", on_event=True), script.world.objects()
    assert result["outputs"] == {
        "url": plain(objects["a"]["url"]),
        "release": plain("one"),
        "token": secret("hush-hush"),
    }
    summary, events = result["summary"], script.events
    assert [summary[key] for key in ("kind", "result", "message")] == [
        "update",
        "succeeded",
        "first",
    ]
    assert summary["resourceChanges"] == {"create": 4}
    assert only(events, "summaryEvent")["resourceChanges"] == {"create": 4}
    made = steps(events, "resOutputsEvent")["create a"]["new"]
    assert (made["id"], made["outputs"]["url"]) == (objects["a"]["id"], objects["a"]["url"])
    numbers = [event["sequence"] for event in events]
    assert numbers == sorted(set(numbers)) and "cancelEvent" in events[-1]
    assert "hush-hush" not in json.dumps([events, result["stdout"], result["stderr"]])


def check_second_up(script):
    summary = script.stack.up(message="second", on_event=True)["summary"]
    assert summary["resourceChanges"] == {"same": 1, "update": 1, "replace": 1, "delete": 1}
    assert sorted(script.world.log()[3:]) == ["create b", "delete b", "delete c", "update a"]
    started, done = (steps(script.events, it) for it in ("resourcePreEvent", "resOutputsEvent"))
    replacement = ["create-replacement b", "replace b", "delete-replaced b"]
    assert [step for step in started if step.endswith(" b")] == replacement
    assert started.keys() == done.keys() == {"update a", "delete c", *replacement}
    update = started["update a"]
    assert [update[side]["inputs"]["value"] for side in ("old", "new")] == ["old", "new"]
    assert update["diffs"] == ["value"] and started["replace b"]["keys"] == ["name"]


def check_refresh(script):
    change_by_hand(script.world, "a", value="drifted")
    summary = script.stack.refresh()["summary"]
    assert summary["kind"] == "refresh" and summary["resourceChanges"]["update"] == 1
    resources = script.stack.export_stack()["deployment"]["resources"]
    assert [it["outputs"]["value"] for it in resources if it["urn"] == urn("a")] == ["drifted"]


def check_history(script):
    history = script.stack.history()
    assert [it["kind"] for it in history] == ["refresh", "update", "update"]
    assert [it["config"]["shop:release"]["value"] for it in history] == ["two", "two", "one"]
    assert all(it["startTime"] <= it["endTime"] for it in history)
    assert script.stack.history(page_size=2, page=1) == history[:2]
    assert script.stack.history(page_size=2, page=2) == history[2:]


@pytest.mark.parametrize("inline", [False, True], ids=["local", "inline"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_stack_from_its_creation_to_its_removal(world, language, inline):
    script = Script.on_new_stack(world, language, inline)
    script.stack.set_config("release", plain("one"))
    script.program(EXPORTS, a={"name": "a", "value": "old"}, b={"name": "b"}, c={})
    check_first_preview(script)
    check_first_up(script)

    script.stack.set_config("release", plain("two"))
    script.program(EXPORTS, a={"name": "a", "value": "new"}, b={"name": "b2"})
    check_second_up(script)
    check_refresh(script)
    check_history(script)

    with raises("CommandError"):
        script.workspace.remove_stack("dev")
    summary = script.stack.destroy(on_event=True)["summary"]
    assert (summary["kind"], summary["resourceChanges"]) == ("destroy", {"delete": 3})
    assert sorted(steps(script.events, "resOutputsEvent")) == ["delete a", "delete b"]
    assert world.objects() == {}
    script.workspace.remove_stack("dev")
    assert script.workspace.list_stacks() == []
    assert not (script.folder / "Pulumi.dev.yaml").exists()


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_inline_programs_hooks_run_even_after_its_end(world, language):
    script = Script.on_new_stack(world, language, inline=True)
    log = script.cwd / "hooks.log"
    script.program(HOOKED)
    script.stack.up()
    assert log.read_text() == "a "
    script.program(HOOK)
    script.stack.up()
    assert log.read_text() == "a a " and world.objects() == {}


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_imported_object_is_protected_and_outlasts_a_destroy_of_the_rest(world, language):
    script = Script.on_new_stack(world, language, inline=True)
    script.program(a={})
    script.stack.up()
    world.db.execute("insert into objects values('old/7', 'old', ?)", ['{"name": "old"}'])
    found = {"type": "sim:index:Thing", "name": "old", "id": "old/7"}
    summary = script.stack.import_resources(resources=[found], generate_code=False)["summary"]
    assert (summary["kind"], summary["resourceChanges"]["import"]) == ("resource-import", 1)

    assert script.stack.preview_destroy(exclude_protected=True)["changeSummary"]["delete"] == 1
    assert world.log() == ["create a"]
    script.stack.destroy(exclude_protected=True)
    assert world.state_ids() == ["old/7"] and list(world.objects()) == ["old"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_one_up_of_an_inline_program_closes_a_cycle(world, language):
    script = Script.on_new_stack(world, language, inline=True)
    script.program(CYCLE)
    script.stack.up(on_event=True)
    a, b = (world.objects()[name] for name in "ab")
    assert (a["value"], b["value"]) == (b["url"], a["url"])
    assert only(script.events, "summaryEvent")["resourceChanges"]["create"] >= 3


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_inline_programs_dynamic_provider_runs_on_the_scripts_sdk(world, language):
    script = Script.on_new_stack(world, language, inline=True)
    script.program(DYNAMIC)
    assert script.stack.up()["outputs"] == {"id": plain("made-here")}
    assert script.stack.destroy()["summary"]["resourceChanges"] == {"delete": 2}
