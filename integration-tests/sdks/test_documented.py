"""The examples, the snippets in docs/ and the Pulumi wrappers, on the installed SDKs."""

import json
import re
import shutil
import sys
import textwrap
from hashlib import sha256
from pathlib import Path

import pytest
from harness import SOURCES, installed, need_providers, use_go, use_node, use_python
from install import PROGRAMS, REPOSITORY, shell, snippet, snippets

SNIPPETS = snippets()


def use_pulumi(project, runtime):
    (project.folder / "resmon.yaml").unlink()
    project.write("Pulumi.yaml", f"name: wrappers\nruntime: {runtime}\n")
    if runtime == "python":
        # The tests' own Python has Pulumi, and the wheel's environment has not.
        [packages] = installed().glob("from-wheel/lib/*/site-packages")
        project.env |= {"PULUMI_PYTHON_CMD": sys.executable, "PYTHONPATH": str(packages)}


def assert_files_hold_each_others_path(project):
    assert project.read("a.txt") == str(project.folder / "b.txt")
    assert project.read("b.txt") == str(project.folder / "a.txt")


def test_every_snippet_has_a_test():
    code = re.compile(r"^```(python|ts|go|rust)$", re.M)
    pages = {page.name for page in REPOSITORY.glob("docs/*.md") if code.search(page.read_text())}
    elsewhere = {"testing.md", "tutorial.md", "typed-classes.md"}
    assert pages == {"cycles.md", "pulumi.md", "sdks.md"} | elsewhere
    assert set(SNIPPETS) == {
        ("Python", "sh"),
        ("Python", "python"),
        ("TypeScript", "sh"),
        ("TypeScript", "ts"),
        ("Go", "sh"),
        ("Go", "go"),
        ("Rust", "rust"),
        ("Opening a run yourself", "python"),
        ("In Pulumi programs", "python"),
    }


@pytest.mark.parametrize(
    ("key", "use", "command"),
    [
        (("Python", "python"), use_python, "python main.py"),
        (("TypeScript", "ts"), use_node, "node --import tsx main.ts"),
        (("Go", "go"), use_go, "go run main.go"),
    ],
    ids=["python", "typescript", "go"],
)
def test_the_first_program_works_as_printed(project, key, use, command):
    project.write(command.split()[-1], SNIPPETS[key])
    use(project)
    project.resmon("up", "--yes", "--", *command.split())
    assert_files_hold_each_others_path(project)


def test_the_rust_snippet_is_the_conformance_scenario():
    assert SNIPPETS["Rust", "rust"] in SOURCES["rust"].read_text()


def test_the_cycle_snippet_is_part_of_the_first_program():
    assert textwrap.indent(snippet("cycles.md", "python"), "    ") in SNIPPETS["Python", "python"]


def test_the_snippet_with_a_terraform_type_in_a_pulumi_program_works_as_printed(project):
    need_providers("random")
    use_pulumi(project, "python")
    project.write("__main__.py", "import pulumi\n" + snippet("pulumi.md", "python"))
    project.resmon("up", "--yes")
    assert len(project.read("word.txt")) == 12


def test_the_snippet_that_opens_a_run_works_as_printed(project):
    project.serve()
    use_python(project)
    text = project.execute("python", "-c", SNIPPETS["Opening a run yourself", "python"]).stdout
    assert "ACTION_CREATE" in text and text.endswith("size: 5\n")
    assert project.read("motd.txt") == "hello"


def test_the_pulumi_snippet_works_as_printed(project):
    use_pulumi(project, "python")
    project.write("__main__.py", SNIPPETS["In Pulumi programs", "python"])
    project.resmon("up", "--yes")
    assert_files_hold_each_others_path(project)


@pytest.mark.parametrize("example", ["python", "typescript", "go"])
def test_an_example_goes_up_settles_and_comes_down(project, example):
    shutil.copytree(installed() / "clone/examples" / example, project.folder, dirs_exist_ok=True)
    if example == "go":
        shell(SNIPPETS["Go", "sh"], project.folder, SRC=REPOSITORY)
    else:
        {"python": use_python, "typescript": use_node}[example](project)

    project.resmon("up", "--yes")
    outputs = project.outputs()
    web, api = (json.loads(Path(outputs[name]).read_text()) for name in ("web", "api"))
    assert web == {"backend": outputs["api"], "port": 8080}
    assert api["allow"] == outputs["web"] and len(api["key"]) == 32
    assert outputs["version"] == sha256(Path(outputs["web"]).read_bytes()).hexdigest()[:8]

    project.resmon("preview", "--expect-no-changes")
    project.resmon("destroy", "--yes")
    assert not (project.folder / "out").exists()


def python_wrappers(project):
    use_pulumi(project, "python")
    shutil.copy(PROGRAMS / "wrappers.py", project.folder / "__main__.py")


def typescript_wrappers(project):
    use_pulumi(project, "nodejs")
    modules, tools = project.folder / "node_modules", installed() / "clone/client-sdk/typescript"
    shutil.copytree(installed() / "node/node_modules/resmon", modules / "resmon")
    for scope in "@pulumi", "@types":
        (modules / scope).symlink_to(tools / "node_modules" / scope)
    shutil.copy(PROGRAMS / "wrappers.ts", project.folder / "index.ts")
    project.write("package.json", "{}")
    # Pulumi's own defaults, with the module resolution that predates `exports`.
    flags = "--strict --skipLibCheck --module commonjs --target es2020 --types node"
    shell(
        f'"$TSC" {flags} index.ts && rm index.ts',
        project.folder,
        TSC=tools / "node_modules/.bin/tsc",
    )


def go_wrappers(project):
    use_pulumi(project, "{name: go, options: {binary: ./wrappers}}")
    shell('go build -o "$OUT"', PROGRAMS / "pulumi-go", OUT=project.folder / "wrappers")


@pytest.mark.parametrize("prepare", [python_wrappers, typescript_wrappers, go_wrappers])
def test_the_pulumi_wrappers_close_a_cycle_and_wait_for_a_delete(project, prepare):
    prepare(project)
    project.resmon("up", "--yes", "--skip-preview")
    outputs = project.outputs()
    assert outputs["value"] == outputs["b"]
    assert outputs["final"] == project.state()["a"]["outputs"]["peer"] == f"id={outputs['b']}"

    project.resmon("up", "--yes", "--skip-preview", env={"SWAP": "1"})
    assert project.read("log").splitlines() == ["create old", "delete old", "create new"]


def test_the_main_sdks_do_not_bring_pulumi_along():
    assert not list(installed().glob("from-*/lib/*/site-packages/pulumi"))
    assert not (installed() / "node/node_modules/@pulumi").exists()
    assert "pulumi" not in (REPOSITORY / "client-sdk/go/go.mod").read_text()
