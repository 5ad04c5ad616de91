"""Resource options and the commands that edit state, from a Pulumi program."""

import json

from harness import group, provider, ref, thing, urn


def test_deleted_with_leaves_the_delete_to_the_container(world):
    world.up([thing("net"), thing("rule", {"deleted_with": "net"})])
    assert world.up([]).ops == ["delete net"]
    assert world.state_ids() == []


def test_replace_with_a_trigger_and_replace_on_changes_each_replace(world):
    def program(version):
        return [
            thing("host", fixed=version),
            thing("key", {"replace_with": ["host"]}),
            thing("job", {"replacement_trigger": version}),
            thing("disk", {"replace_on_changes": ["value"]}, value=version),
            thing("other"),
        ]

    world.up(program(1))
    replaced = ("disk", "host", "job", "key")
    expected = [f"{op} {name}" for op in ("create", "delete") for name in replaced]
    assert sorted(world.up(program(2)).ops) == expected


def test_children_inherit_protection_until_it_is_lifted(world):
    world.up([group("vault", {"protect": True}), thing("db", {"parent": "vault"})])
    assert world.destroy(ok=False).ops == []
    world.run("state", "unprotect", "--all", "--yes")
    assert world.destroy().ops == ["delete db"]


def test_an_object_is_imported_by_option_or_by_command(world):
    for name in "ab":
        props = json.dumps({"name": name, "value": 1})
        world.db.execute("insert into objects values(?,?,?)", (f"{name}/0", name, props))
    program = [thing("a", {"import_": "a/0"}, name="a", value=1)]
    assert world.up(program).ops == []
    assert world.run("import", "sim:index:Thing", "b", "b/0", "--yes").ops == []
    assert world.up([*program, thing("b", name="b", value=2)]).ops == ["update b"]
    world.assert_in_step()


def test_timeouts_secret_outputs_and_dependencies_are_recorded(world):
    options = {"custom_timeouts": {"delete": "1h30m"}, "additional_secret_outputs": ["url"]}
    program = [thing("a"), thing("b", options, needs=[ref("a")], value=1)]
    world.up(program, exports={"url": ref("b", "url")})
    entry = world.entry("b")
    assert entry["customTimeouts"]["delete"] == 5400
    assert {key: urns for key, urns in entry["propertyDependencies"].items() if urns} == {
        "needs": [urn("a")]
    }
    assert world.outputs() == {"url": "[secret]"}


def test_only_a_replaced_provider_replaces_its_resources(world):
    def program(**settings):
        return [
            provider("sim", "cloud", dir=str(world.cloud), **settings),
            thing("a", {"provider": "cloud"}),
        ]

    world.up(program(region="east"))
    relabelled = program(region="east", label="new")
    assert "`label`" in world.up(relabelled, ok=False).text
    assert world.up(relabelled, "--provider-change=same-place").ops == []
    assert world.up(program(region="west")).ops == ["create a", "delete a"]


def test_a_new_provider_version_touches_no_resource(world):
    world.up([thing("a", {"version": "1.0.0"})])
    assert "::default_1_0_0::" in world.entry("a")["provider"]
    assert world.up([thing("a", {"version": "1.1.0"})]).ops == []
    assert "::default_1_1_0::" in world.entry("a")["provider"]


def test_default_providers_can_be_disabled(world):
    world.configure({"pulumi:disable-default-providers": ["sim"]})
    run = world.up([thing("a")], ok=False)
    assert run.ops == [] and "disable-default-providers" in run.text


def test_destroy_can_use_the_programs_fresh_credentials(world):
    def program(token):
        (world.cloud / "token").write_text(token)
        cloud = provider("sim", "cloud", dir=str(world.cloud), token=token)
        return [cloud, thing("a", {"provider": "cloud"})]

    world.up(program("monday"))
    world.write(program("tuesday"))
    assert "expired" in world.destroy(ok=False).text
    assert world.destroy("--run-program").ops == ["delete a"]


def test_exclude_leaves_a_resource_alone(world):
    world.up([thing("a", value=1), thing("b", value=1), thing("c")])
    changed = [thing("a", value=2), thing("b", value=2)]
    assert world.up(changed, "--exclude", urn("a"), "--exclude", urn("c")).ops == ["update b"]


def test_state_can_be_renamed_tainted_and_forgotten(world):
    world.up([thing("a", name="a"), thing("b"), thing("c")])
    world.run("state", "rename", urn("a"), "first", "--yes")
    world.run("state", "taint", urn("b"), "--yes")
    world.run("state", "delete", urn("c"), "--yes")
    assert world.up([thing("first", name="a"), thing("b")]).ops == ["create b", "delete b"]


def test_config_can_mark_a_resource_to_be_deleted_first(world):
    world.configure({"resmon:deleteBeforeCreate": ["old-*"]})
    world.up([thing("old-web", name="web"), thing("stale")])
    run = world.up([thing("web", name="web", value=1)])
    assert run.ops == ["delete old-web", "create web", "delete stale"]
    world.configure({"resmon:deleteBeforeCreate": True})
    run = world.up([], ok=False)
    assert run.ops == [] and "must be a list" in run.text


def test_an_alias_from_an_old_node_sdk_keeps_the_resource(world):
    group = "const group = new pulumi.ComponentResource('shop:index:Group', 'group');"
    world.node("new Thing('a'); new Thing('b');", "node-2023")
    world.apply()
    renamed = "new Thing('x', {}, { aliases: [{ name: 'a' }] });"
    moved = (
        "new Thing('b', {}, { parent: group, aliases: [{ parent: pulumi.rootStackResource }] });"
    )
    world.node(group + renamed + moved, "node-2023")
    assert world.apply().ops == []


def test_go_durations_and_the_read_timeout_are_recorded(world):
    world.up([thing("a", {"custom_timeouts": {"create": ".2m", "read": "1.5s"}})])
    assert world.entry("a")["customTimeouts"] == {"create": 12, "read": 1.5}


def test_a_hidden_diff_names_the_property_and_not_its_values(world):
    world.up([thing("a", {"hide_diffs": ["value"]}, value="long-old")])
    run = world.up([thing("a", {"hide_diffs": ["value"]}, value="long-new")], "--diff")
    assert run.ops == ["update a"] and "value" in run.text and "long-" not in run.text
    assert world.entry("a")["hideDiff"] == ["value"]


def test_outputs_are_saved_after_a_failure_under_continue_on_error(world):
    world.up([], exports={"old": 1, "both": 1})
    world.fault("create", "bad")
    program = [thing("good", value=2), thing("bad")]
    world.up(program, "--continue-on-error", ok=False, exports={"both": ref("good", "value")})
    assert world.outputs() == {"old": 1, "both": 2}
