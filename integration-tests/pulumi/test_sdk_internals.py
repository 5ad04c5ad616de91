"""What the launchers do with private parts of Pulumi's SDKs, and when those are not as expected."""

import shutil

import pytest
from harness import TOOLS, World

REPORT_REPLACEMENTS = """
    import asyncio

    log = pulumi.runtime.settings.get_engine().Log
    pulumi.log.debug("planted debug line")
    pulumi.export("replaced", [pulumi.runtime.stack.asyncio is not asyncio, hasattr(log, "__code__")])
    Thing("a").id.apply(lambda _: Thing("b"))
"""  # noqa: E501


@pytest.mark.parametrize("sdk", ["python", "python-2023"])
def test_a_tested_python_sdk_is_sped_up(world: World, sdk: str) -> None:
    world.python(REPORT_REPLACEMENTS, sdk)
    assert world.apply().ops == ["create a", "create b"]
    assert world.outputs() == {"replaced": [True, True]}


def test_any_other_python_sdk_runs_as_it_is(world: World) -> None:
    world.python(REPORT_REPLACEMENTS)
    metadata = "Metadata-Version: 2.1\nName: pulumi\nVersion: 3.999.0\n"
    world.file("newer/pulumi-3.999.0.dist-info/METADATA", metadata)
    world.env["PYTHONPATH"] = str(world.project / "newer")
    run = world.apply()
    assert run.ops == ["create a", "create b"] and "planted debug line" not in run.text
    assert world.outputs() == {"replaced": [False, False]}


def test_a_node_sdk_that_hides_its_open_promises_deletes_nothing(world: World) -> None:
    world.node("new Thing('a'); new Thing('b');")
    world.apply()

    sdk = world.project / "node_modules/@pulumi/pulumi"
    original = sdk.resolve()
    sdk.unlink()
    shutil.copytree(original, sdk, ignore=shutil.ignore_patterns("*.map", "*.d.ts"))
    for file in sdk.glob("runtime/*.js"):
        file.write_text(file.read_text().replace("leakCandidates", "openPromises"))
    world.env["NODE_PATH"] = str(TOOLS / "pulumi/node/node_modules")

    world.node("new Thing('a'); new Thing('b', { value: new Promise(() => {}) });")
    run = world.apply(ok=False)
    assert run.ops == [] and "has no `leakCandidates`" in run.text
