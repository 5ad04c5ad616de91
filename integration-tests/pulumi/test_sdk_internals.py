"""What the launchers do with private parts of Pulumi's SDKs, and when those are not as expected."""

import json
import shutil
from pathlib import Path

import pytest
from harness import TOOLS, World
from sim_provider import UNKNOWN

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


def own_node_sdk(world: World) -> Path:
    """Gives the project a copy of its SDK, to edit."""
    sdk = world.project / "node_modules/@pulumi/pulumi"
    original = sdk.resolve()
    sdk.unlink()
    shutil.copytree(original, sdk, ignore=shutil.ignore_patterns("*.map", "*.d.ts"))
    world.env["NODE_PATH"] = str(TOOLS / "pulumi/node/node_modules")
    return sdk


def test_a_node_sdk_that_hides_its_open_promises_deletes_nothing(world: World) -> None:
    world.node("new Thing('a'); new Thing('b');")
    world.apply()

    for file in own_node_sdk(world).glob("runtime/*.js"):
        file.write_text(file.read_text().replace("leakCandidates", "openPromises"))

    world.node("new Thing('a'); new Thing('b', { value: new Promise(() => {}) });")
    run = world.apply(ok=False)
    assert run.ops == [] and "has no `leakCandidates`" in run.text


# Each reader turns "LATER" into an unknown as its reference is answered, and has `report` write
# down an output as [value, known, secret, depends on the reference].
PYTHON_READER = """
    import asyncio, json
    from google.protobuf import json_format

    monitor = pulumi.runtime.settings.get_monitor()
    read = monitor.ReadResource

    def plant(request):
        answer = read(request)
        text = json_format.MessageToJson(answer).replace("LATER", pulumi.runtime.rpc.UNKNOWN)
        return json_format.Parse(text, type(answer)())

    monitor.ReadResource = plant
    ref = pulumi.StackReference("upstream")
    get, need = ref.get_output, ref.require_output

    def write(name, found):
        with open(f"{name}.seen", "w") as file:
            json.dump(found, file)

    def report(name, it):
        async def look():
            flags = [await it.is_known(), await it.is_secret(), ref in await it.resources()]
            write(name, [await it.future(), *flags])

        pulumi.Output.from_input(look())

    def details(name):
        async def look():
            write(f"{name}-details", (await ref.get_output_details(name)).value)

        pulumi.Output.from_input(look())
"""
NODE_READER = """
    const { ResourceMonitorClient } = require("@pulumi/pulumi/proto/resource_grpc_pb");
    const read = ResourceMonitorClient.prototype.readResource;
    ResourceMonitorClient.prototype.readResource = function (request, done) {
      return read.call(this, request, (error, answer) => {
        const given = answer.getProperties();
        const text = JSON.stringify(given.toJavaScript());
        const planted = JSON.parse(text.replaceAll("LATER", pulumi.runtime.unknownValue));
        done(error, answer.setProperties(given.constructor.fromJavaScript(planted)));
      });
    };
    const ref = new pulumi.StackReference("upstream");
    const [get, need] = [(name) => ref.getOutput(name), (name) => ref.requireOutput(name)];
    const write = (name, found) =>
      require("fs").writeFileSync(`${name}.seen`, JSON.stringify(found ?? null));
    const report = async (name, it) => {
      const flags = [await it.isKnown, await it.isSecret, (await it.allResources()).has(ref)];
      write(name, [await it.promise(), ...flags]);
    };
    const details = async (name) =>
      write(`${name}-details`, (await ref.getOutputDetails(name)).value);
"""
SDKS = ["python", "python-2023", "node", "node-2023"]


def reader(world: World, sdk: str, *lines: str) -> None:
    is_python = sdk.startswith("python")
    start = PYTHON_READER if is_python else NODE_READER
    (world.python if is_python else world.node)(start + "".join(f"    {it}\n" for it in lines), sdk)


def deploy_upstream(world: World) -> None:
    world.python("""
        pulumi.export("known", "a")
        pulumi.export("hidden", pulumi.Output.secret("hunter2"))
        pulumi.export("later", "LATER")
        pulumi.export("nested", {"list": ["a", "LATER"]})
        pulumi.export("withheld", pulumi.Output.secret("LATER"))
    """)
    world.apply("--stack", "upstream", "--create")


def seen(world: World) -> dict[str, object]:
    return {file.stem: json.loads(file.read_text()) for file in world.project.glob("*.seen")}


@pytest.mark.parametrize("sdk", SDKS)
def test_each_output_of_a_reference_is_known_or_not_by_itself(world: World, sdk: str) -> None:
    deploy_upstream(world)
    names = ["known", "hidden", "later", "nested", "withheld", "missing"]
    reports = [f"report('{name}', get('{name}'))" for name in names]
    required = [f"report('{name}-required', need('{name}'))" for name in ("known", "later")]
    reader(world, sdk, *reports, *required, "details('known')", "details('nested')")
    assert "`nested` of the stack upstream is not known yet" in world.run("preview").text
    assert seen(world) == {
        "known": ["a", True, False, True],
        "hidden": ["hunter2", True, True, True],
        "later": [None, False, False, True],
        "nested": [None, False, False, True],
        "withheld": [None, False, True, True],
        "missing": [None, True, False, True],
        "known-required": ["a", True, False, True],
        "later-required": [None, False, False, True],
        "known-details": "a",
        "nested-details": None,
    }
    reader(world, sdk, "report('absent', need('absent'))")
    assert "'absent'" in world.run("preview", ok=False).text


@pytest.mark.parametrize("sdk", SDKS)
def test_an_apply_fails_only_if_it_asks_for_a_withheld_output(world: World, sdk: str) -> None:
    deploy_upstream(world)
    reader(world, sdk, "report('known', get('known'))")
    world.apply()
    assert seen(world) == {"known": ["a", True, False, True]}
    reader(world, sdk, "report('withheld', get('withheld'))")
    run = world.apply(ok=False)
    assert "`withheld` of the stack upstream is withheld" in run.text


def test_a_node_sdk_with_other_references_is_left_as_it_is(world: World) -> None:
    deploy_upstream(world)
    reader(world, "node", "report('known', get('known'))")
    file = own_node_sdk(world) / "stackReference.js"
    file.write_text(file.read_text().replace("readOutputValue", "readOne"))
    world.run("preview")
    assert seen(world) == {"known": [None, False, False, True]}


def test_a_python_sdk_with_other_references_is_left_as_it_is(world: World) -> None:
    deploy_upstream(world)
    reader(world, "python", "report('known', get('known'))")
    change = "import pulumi\ndel pulumi.StackReference.get_output_details\n"
    world.file("other/sitecustomize.py", change)
    world.env["PYTHONPATH"] = str(world.project / "other")
    world.run("preview")
    assert seen(world) == {"known": [None, False, False, True]}


PYTHON_CONFIG = """
    config = pulumi.Config()
    for way in ("get", "require"):
        for kind in ("", "_int", "_float", "_bool", "_object"):
            report(way + kind, getattr(config, f"{way}_secret{kind}")("lacking"))
    report("applied", config.require_secret(key="lacking").apply(str.upper))
    report("part", config.require_secret_object("part"))
    report("present", config.require_secret_int("present"))
    report("unset", config.get_secret_int("unset") or pulumi.Output.secret(8))
"""
NODE_CONFIG = """
    const config = new pulumi.Config();
    for (const way of ["get", "require"]) {
      for (const kind of ["", "Number", "Boolean", "Object"]) {
        report(way + kind, config[`${way}Secret${kind}`]("lacking"));
      }
    }
    report("applied", config.requireSecret("lacking").apply((it) => it.toUpperCase()));
    report("part", config.requireSecretObject("part"));
    report("present", config.requireSecretNumber("present"));
    report("unset", config.getSecretNumber("unset") ?? pulumi.secret(8));
"""


@pytest.mark.parametrize("sdk", SDKS)
def test_withheld_config_is_an_unknown_secret_of_any_type(world: World, sdk: str) -> None:
    deploy_upstream(world)
    world.configure({"shop:lacking": UNKNOWN, "shop:part": {"a": UNKNOWN}, "shop:present": 7})
    is_python = sdk.startswith("python")
    reader(world, sdk, PYTHON_CONFIG if is_python else NODE_CONFIG)
    world.run("preview")
    found = seen(world)
    assert found.pop("present") == [7, True, True, False]
    assert found.pop("unset") == [8, True, True, False]
    assert list(found.values()) == [[None, False, True, False]] * (12 if is_python else 10)
