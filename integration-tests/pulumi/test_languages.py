"""The same shop in each language, and every way in which a program can end too soon."""

import os
import shutil
import time

import pytest
from harness import PROGRAMS, TOOLS

SECRET = "hunter2-f00dfeed"
PYTHON_SHOP = """
    import os, sys

    settings = pulumi.Config()
    site = pulumi.ComponentResource("shop:index:Site", "site")
    net = Thing("net", inside(site), name="net", value=settings.require("size"))
    if settings.get("mode") == "exit":
        sys.exit(0)
    if settings.get("mode") == "throw":
        raise RuntimeError("planted program failure")
    vm = Thing("vm", inside(site), name="vm", needs=[net.id], value=settings.require_secret("password"))
    pulumi.export("url", vm.url)
    pulumi.export("password", vm.value)
"""  # noqa: E501


def set_up_shop(world, sdk):
    if sdk.startswith("python"):
        world.python(PYTHON_SHOP, sdk)
    elif sdk.startswith("node"):
        world.runtime("nodejs")
        world.install_node_sdk(".", sdk)
        shutil.copy(PROGRAMS / "typescript/index.ts", world.project)
        world.env["PULUMI_NODEJS_TRANSPILE_ONLY"] = "true"
    else:
        # With a lasting target, Go links once.
        world.runtime("go", buildTarget="bin/shop")
        shutil.copytree(PROGRAMS / "go", world.project, dirs_exist_ok=True)
        world.env["GOFLAGS"] = world.env.get("GOFLAGS", "") + " -buildvcs=false"


@pytest.mark.parametrize("sdk", ["go", "python", "python-2023", "node", "node-2023"])
def test_a_program_deploys_and_one_cut_short_deletes_nothing(world, sdk):
    set_up_shop(world, sdk)
    world.configure({"shop:size": 3})
    world.run("config", "set", "--secret", "password", SECRET)
    first = world.run("up", "--yes")
    assert first.ops == ["create net", "create vm"]
    assert SECRET not in first.text
    cloud = world.objects()
    assert (cloud["net"]["value"], cloud["vm"]["value"]) == ("3", SECRET)
    assert world.outputs() == {"url": cloud["vm"]["url"], "password": "[secret]"}

    world.run("config", "set", "mode", "exit")
    early = world.apply(ok=False)
    assert early.ops == [] and "before its end" in early.text

    world.run("config", "set", "mode", "throw")
    thrown = world.apply(ok=False)
    assert thrown.ops == [] and "\x1b" not in thrown.text
    assert sum(line.endswith("planted program failure") for line in thrown.text.splitlines()) == 1
    assert world.outputs()["url"] == cloud["vm"]["url"]


@pytest.mark.parametrize(
    ("language", "ending", "cause"),
    [
        ("python", "import os; a.id.apply(lambda _: os._exit(0))", "before its end"),
        ("python", "pulumi.log.error('no budget')", "no budget"),
        ("node", "pulumi.log.error('no budget')", "no budget"),
        ("node", "new Thing('b', { value: new Promise(() => {}) })", "exit code 1"),
    ],
)
def test_a_doubtful_end_deletes_nothing(world, language, ending, cause):
    write, new = {"python": (world.python, ""), "node": (world.node, "new ")}[language]
    write(f"a = {new}Thing('a')\n{new}Thing('b')\n")
    world.apply()
    write(f"a = {new}Thing('a')\n{ending}\n")
    run = world.apply(ok=False)
    assert run.ops == [] and cause in run.text


def test_a_late_failure_ends_a_python_program_that_would_wait_for_ever(world):
    world.python("Thing('a'); Thing('b')")
    world.apply()
    world.python("""
        import asyncio

        def fail(_):
            raise RuntimeError("planted late failure")

        def branch_off(id_):
            pulumi.Output.from_input(id_).apply(fail)

        pulumi.Output.from_input(asyncio.Future())
        Thing("a").id.apply(branch_off)
    """)
    run = world.apply(ok=False)
    assert run.ops == [] and "planted late failure" in run.text


def test_a_second_edit_within_one_second_is_deployed(world):
    world.python("import settings; pulumi.export('size', settings.SIZE)")
    world.env.pop("PYTHONDONTWRITEBYTECODE", None)
    # Ahead of the clock, so that the file is still new however slow the run is.
    second = time.time() + 3600
    for size in "12":
        world.file("settings.py", f"SIZE = '{size}'")
        os.utime(world.project / "settings.py", (second, second))
        world.apply()
        assert world.outputs() == {"size": size}


def test_a_binary_that_never_connects_deletes_nothing(world):
    world.python("Thing('a')")
    world.apply()
    world.runtime("go", binary="true")
    assert world.apply(ok=False).ops == []


@pytest.mark.parametrize("sdk", ["python", "python-2023", "node", "node-2023"])
@pytest.mark.parametrize("flags", [(), ("--continue-on-error",)], ids=["stop", "continue"])
def test_a_failed_resource_is_the_one_cause_shown(world, sdk, flags):
    if sdk.startswith("python"):
        world.python("Thing('child', needs=[Thing('bad').id]); Thing('slow', delayMs=300)", sdk)
    else:
        program = "new Thing('child', { needs: [new Thing('bad').id] });"
        world.node(program + "new Thing('slow', { delayMs: 300 });", sdk)
    world.fault("create", "bad")
    run = world.apply(*flags, ok=False)
    assert run.text.count("planted create failure") == 1
    assert run.text.lower().count("error:") == 1, run.text
    assert "create child" not in run.ops and ("create slow" in run.ops or not flags)


@pytest.mark.parametrize("sdk", ["python", "node", "node-2023"])
def test_config_may_be_larger_than_an_environment_variable(world, sdk):
    world.configure({"shop:big": "é" * 100_000})
    if sdk == "python":
        world.python("""
            import subprocess
            subprocess.run(["true"], check=True)
            pulumi.export("length", len(pulumi.Config().require("big")))
        """)
    else:
        program = """
            exports.length = new pulumi.Config().require("big").length;
            require("child_process").execFileSync("true");
        """
        world.node(program, sdk)
    world.apply()
    assert world.outputs() == {"length": 100_000}


def test_typescript_is_type_checked(world):
    world.runtime("nodejs")
    world.install_node_sdk(".", "node")
    world.file("tsconfig.json", '{"compilerOptions": {"skipLibCheck": true, "types": []}}')
    world.file("index.ts", 'export const size: number = "large";')
    assert world.apply(ok=False).text.count("not assignable") == 1


def test_an_es_module_can_be_the_program(world):
    world.node("")
    world.file("package.json", '{"type": "module"}')
    world.file(
        "index.js", 'import * as p from "@pulumi/pulumi"; export const stack = p.getStack();'
    )
    world.apply()
    assert world.outputs() == {"stack": "dev"}


def test_the_environment_of_uv_is_found_by_its_lock_file(world):
    world.python("import sys; pulumi.export('prefix', sys.prefix)")
    world.runtime("python")
    world.file("uv.lock", "")
    (world.project / ".venv").symlink_to(TOOLS / "pulumi/python-2023")
    world.apply()
    assert world.outputs() == {"prefix": str(world.project.resolve() / ".venv")}


@pytest.mark.parametrize(
    ("runtime", "options", "told"),
    [
        ("yaml", {}, "`pulumi-language-yaml` is not on PATH"),
        ("python", {"virtualenv": "venv"}, "python3 -m venv"),
        ("python", {"toolchain": "uv"}, "uv sync"),
        ("python", {"toolchain": "conda"}, "pip, uv or poetry"),
        ("nodejs", {}, "npm install"),
        ("java", {}, "pom.xml"),
        ("go", {}, "`go build` failed"),
    ],
)
def test_a_program_that_cannot_start_says_what_to_do(world, runtime, options, told):
    world.runtime(runtime, **options)
    assert told in world.apply(ok=False).text
