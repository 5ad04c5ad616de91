"""Replies and requests that are beyond the daemon's limits."""

import pytest
from harness import World, resource, thing

BYTES, DEPTH = "--max-resource-bytes", "--max-depth"


@pytest.mark.parametrize(("kind", "limit"), [("items", BYTES), ("text", BYTES), ("depth", DEPTH)])
def test_an_object_whose_reply_is_refused_stays_on_record(
    world: World, kind: str, limit: str
) -> None:
    world.plugin("sim", "lavish_provider.py")
    assert limit in world.up([thing("a", value=kind)], ok=False).text
    assert world.entry("a")["outputs"]["url"].startswith("sim://")
    assert world.destroy().ops == ["delete a"]


def test_a_plugin_that_prints_an_endless_line_is_ended(world: World) -> None:
    world.plugin("sim", "lavish_provider.py")
    text = world.up([thing("a", value="line")], ok=False).text
    assert BYTES in text and len(text) < 1 << 20
    assert world.json("stack", "export")["deployment"]["pending_operations"]


def test_a_command_that_prints_without_end_can_still_be_deleted(world: World) -> None:
    made = world.project / "made"
    endless = resource("resmon:local:Command", "a", create="touch made; yes", delete="rm made")
    assert BYTES in world.up([endless], ok=False).text and made.exists()
    world.destroy()
    assert not made.exists()


@pytest.mark.parametrize(
    ("filling", "limit"),
    [
        ("value.list_value.MergeFromString(b'\\n\\0' * 3_000_000)", BYTES),
        ("for _ in range(200): value = value.list_value.values.add()", DEPTH),
        ("for _ in range(300): value = value.list_value.values.add()", DEPTH),
    ],
    ids=["items", "depth-200", "depth-300"],
)
def test_a_request_is_refused_before_anything_is_made(
    world: World, filling: str, limit: str
) -> None:
    world.python(f"""
        from pulumi.runtime.proto.resource_pb2 import RegisterResourceRequest

        request = RegisterResourceRequest(type="sim:index:Thing", name="a", custom=True)
        value = request.object.fields["value"]
        {filling}
        pulumi.runtime.settings.get_monitor().RegisterResource(request)
    """)
    run = world.apply(ok=False)
    assert run.ops == [] and limit in run.text
