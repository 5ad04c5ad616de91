"""Only a lasting clash is a reason to delete something early."""

from harness import thing

ON_CONFLICT = "--delete-before-create=on-conflict"


def test_throttling_is_no_reason_to_delete(world):
    world.up([thing("db", name="db", fixed=1), thing("volume")])
    before = world.objects()
    world.fault("create", "db", "throttle", times=1000)
    run = world.up([thing("db", name="db", fixed=2)], ON_CONFLICT, ok=False)
    assert set(run.ops) == {"refused-create db"} and "rate limit" in run.text
    assert world.objects() == before


def test_a_clash_that_passes_is_waited_out(world):
    world.up([thing("old")])
    world.fault("create", "new", "clash")
    run = world.up([thing("new")], ON_CONFLICT)
    assert run.ops == ["refused-create new", "create new", "delete old"]


def test_a_refusal_to_delete_first_holds_against_a_clash(world):
    def program(version):
        return [thing("db", {"delete_before_replace": False}, name="db", fixed=version)]

    world.up(program(1))
    run = world.up(program(2), ON_CONFLICT, ok=False)
    assert set(run.ops) == {"refused-create db"} and "already exists" in run.text
