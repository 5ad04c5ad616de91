"""What a Pulumi user already relies on."""

from harness import group, ref, thing, urn

PAIR = [thing("net", name="net"), thing("vm", name="vm", needs=[ref("net")], value="one")]


def test_create_keep_update_destroy(world):
    assert world.up(PAIR).ops == ["create net", "create vm"]
    assert world.up(PAIR).ops == []
    changed = [PAIR[0], thing("vm", name="vm", needs=[ref("net")], value="two")]
    assert world.up(changed).ops == ["update vm"]
    world.assert_in_step()
    assert world.destroy().ops == ["delete vm", "delete net"]


def test_preview_changes_nothing(world):
    world.up([])
    world.write(PAIR)
    assert world.run("preview").ops == []
    assert world.state_ids() == []


def test_unregistered_resources_go_last_and_dependents_first(world):
    world.up(PAIR)
    assert world.up([thing("db")]).ops == ["create db", "delete vm", "delete net"]


def test_replacement_creates_repoints_then_deletes(world):
    user = thing("vm", needs=[ref("net")])
    world.up([thing("net", fixed=1), user])
    assert world.up([thing("net", fixed=2), user]).ops == ["create net", "update vm", "delete net"]
    world.assert_in_step()


def test_delete_before_replace_takes_down_only_what_it_must(world):
    def program(version):
        return [
            thing("net", {"delete_before_replace": True}, name="net", fixed=version),
            thing("subnet", name="subnet", within=ref("net")),
            thing("note", value=ref("net", "url")),
        ]

    world.up(program(1))
    run = world.up(program(2))
    assert run.ops[:3] == ["delete subnet", "delete net", "create net"]
    assert sorted(run.ops[3:]) == ["create subnet", "update note"]


def test_failed_delete_of_a_replaced_resource_is_retried(world):
    world.up([thing("a", fixed=1)])
    world.fault("delete", "a")
    world.up([thing("a", fixed=2)], ok=False)
    world.assert_in_step()
    assert world.up([thing("a", fixed=2)]).ops == ["delete a"]
    world.assert_in_step()


def test_a_failing_program_deletes_nothing(world):
    world.up(PAIR)
    run = world.up([PAIR[0]], crash_after="net", ok=False)
    assert run.ops == []
    assert "planted program failure" in run.text


def test_alias_on_a_component_carries_its_children(world):
    world.up([group("old"), thing("old-disk", {"parent": "old"})])
    moved = [group("new", {"aliases": ["old"]}), thing("new-disk", {"parent": "new"})]
    assert world.up(moved).ops == []


def test_protect_retain_and_ignore_changes(world):
    kept = thing("kept", {"retain_on_delete": True}, name="kept")
    world.up([thing("db", {"protect": True}, value=1), kept])
    ignoring = thing("db", {"protect": True, "ignore_changes": ["value"]}, value=2)
    assert world.up([ignoring]).ops == []
    assert "kept" in world.objects()
    assert world.up([], ok=False).ops == []


def test_target_and_replace_flags(world):
    world.up([thing("a", value=1), thing("b", value=1)])
    changed = [thing("a", value=2), thing("b", value=2)]
    assert world.up(changed, "--target", urn("a")).ops == ["update a"]
    assert world.up(changed, "--replace", urn("b")).ops == ["create b", "delete b"]


def test_continue_on_error_finishes_independent_work(world):
    world.fault("create", "bad")
    program = [
        thing("bad"),
        thing("child", needs=[ref("bad")]),
        thing("slow", delayMs=500),
        thing("after", needs=[ref("slow")]),
    ]
    run = world.up(program, "--continue-on-error", ok=False)
    assert sorted(run.ops) == ["create after", "create slow", "refused-create bad"]
    world.assert_in_step()


def test_refresh_notices_a_resource_deleted_elsewhere(world):
    world.up(PAIR)
    world.db.execute("delete from objects where name='vm'")
    assert world.up(PAIR, "--refresh").ops == ["create vm"]


def test_secrets_stay_out_of_state_and_output(world):
    secret = "hunter2-f00dfeed"
    program = [thing("db", value={"$secret": secret}), thing("app", value=ref("db", "value"))]
    run = world.up(program, exports={"password": ref("app", "value")})
    assert [o["value"] for o in world.objects().values()] == [secret, secret]
    assert secret not in run.text
    stored = [f for f in (world.root / "state").rglob("*") if f.is_file()]
    assert stored and not [f for f in stored if secret.encode() in f.read_bytes()]
    assert world.json("stack", "output", "--json", "--show-secrets") == {"password": secret}
