"""Numbers that a double cannot hold."""

import json

import pytest
from harness import TOOLS, World

BIG = 7201559834126650123


def test_a_64_bit_output_arrives_and_flows_on_with_every_digit(world: World) -> None:
    if not (TOOLS / "conda/plugins").is_dir():
        pytest.skip("needs the Terraform providers that `scripts/install test` installs")
    world.env["RESMON_PLUGIN_PATH"] = str(TOOLS / "conda/plugins")
    world.python(f"""
        def exactly(name, number):
            inputs = {{"min": number, "max": number, "result": None}}
            return pulumi.CustomResource("tf-random:index:random_integer", name, inputs).result

        pulumi.export("copy", exactly("second", exactly("first", "{BIG}")))
        pulumi.export("small", exactly("small", 7))
    """)
    text = world.run("up", "--yes").text
    assert "warning" in text and "`result`" in text
    assert world.entry("second")["outputs"]["result"] == BIG
    assert world.outputs() == {"copy": str(BIG), "small": 7}
    world.run("preview", "--expect-no-changes")


def test_another_stacks_numbers_are_exact_and_a_secret_one_is_not_shown(world: World) -> None:
    world.python("pulumi.export('id', 1); pulumi.export('pin', 1)")
    world.apply("--stack", "base", "--create")
    state = world.json("stack", "export", "--stack", "base")
    secret = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}
    outputs = {"id": BIG, "pin": secret | {"plaintext": str(BIG + 2)}}
    state["deployment"]["resources"][0]["outputs"] = outputs
    world.file("state.json", json.dumps(state))
    world.run("stack", "import", "--stack", "base", "--file", "state.json")

    world.python("""
        base = pulumi.StackReference("base")
        pulumi.export("id", base.get_output("id"))
        pulumi.export("pin", base.get_output("pin"))
        read = pulumi.runtime.invoke("pulumi:pulumi:readStackOutputs", {"name": "base"}).value
        pulumi.export("invoked", read["outputs"]["id"])
    """)
    text = world.apply().text
    assert "`outputs.pin`" in text and "readStackOutputs" in text and str(BIG + 2) not in text
    expected = {"id": str(BIG), "pin": str(BIG + 2), "invoked": str(BIG)}
    assert world.outputs("--show-secrets") == expected
