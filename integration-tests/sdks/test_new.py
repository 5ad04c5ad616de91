"""`resmon new` with no package installed, and the unit tests of docs/testing.md in its projects."""

import json
import re

import pytest
from harness import use_python
from install import NO_DOWNLOADS, PROGRAMS, TOOLS, snippet

OFFLINE = NO_DOWNLOADS | {
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
    "CARGO_TARGET_DIR": str(TOOLS / "sdks/target"),
}


@pytest.fixture
def empty(project):
    (project.folder / "resmon.yaml").unlink()
    project.env |= OFFLINE
    project.env.pop("RUSTC_WORKSPACE_WRAPPER", None)
    return project


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def more_tests(language):
    """The manual's example, and a test that gives every setting."""
    if language == "python":  # test_unit_tests.py has those.
        return {}
    ending, folder, settings = {
        "typescript": (".test.ts", "", "settings.test.ts"),
        "go": ("_test.go", "", "go/settings_test.go"),
        "rust": (".rs", "tests/", "settings.rs"),
    }[language]
    return {
        f"{folder}network{ending}": snippet("testing.md", language.replace("typescript", "ts")),
        f"{folder}settings{ending}": (PROGRAMS / settings).read_text(),
    }


@pytest.mark.parametrize(
    ("language", "source", "tested"),
    [
        ("python", "main.py", "Ran 1 test"),
        ("typescript", "program.ts", "pass 3"),
        ("go", "main.go", "PASS"),
        ("rust", "src/main.rs", "every_setting_reaches_the_program ... ok"),
    ],
)
def test_a_new_project_passes_its_test_and_deploys(empty, language, source, tested):
    said = empty.resmon("new", language, "my shop").text
    *steps, up = re.findall(r"^  (.*)$", said, re.M)
    shop = empty.folder / "my shop"
    for name, code in more_tests(language).items():
        (shop / name).parent.mkdir(exist_ok=True)
        (shop / name).write_text(code)
    text = empty.execute("bash", "-euc", "\n".join([*steps, f"{up} --yes"]), timeout=900).text
    assert tested in text and "my-shop/dev" in text and "warning:" not in text, text
    assert re.fullmatch(r"Hello, \w{6}!\n", (shop / "out/dev/hello.txt").read_text())

    listing = "git init -q && git ls-files --others --exclude-standard"
    tracked = empty.execute("bash", "-euc", f"cd 'my shop' && {listing}").stdout
    assert source in tracked.split()
    assert not re.search(r"^(out|\.venv|node_modules)/|\.pyc$", tracked, re.M)

    (shop / source).write_text((shop / source).read_text().replace("!\\n", "?\\n", 1))
    assert "abc123?" in empty.execute("bash", "-euc", "\n".join(steps), ok=False).text


def test_a_new_configuration_passes_its_test_and_deploys(empty):
    empty.resmon("new", "hcl", "--name", "123")
    empty.resmon("up", "--yes")
    assert empty.outputs() == {"message": "Hello, dev!"}
    assert empty.execute("sh", "test.sh").text == "ok\n"
    assert "123/dev" in empty.resmon("preview", "--expect-no-changes").text
    empty.write("main.tf", empty.read("main.tf").replace("${var.greeting}", "Bye"))
    assert "FAILED" in empty.execute("sh", "test.sh", ok=False).text


def test_an_installed_python_sdk_is_not_copied(empty):
    use_python(empty)
    assert "pip install" not in empty.resmon("new", "python").text
    assert not (empty.folder / "resmon").exists()
    empty.resmon("up", "--yes")


def test_a_python_without_the_requirements_says_what_to_install(empty):
    empty.resmon("new", "python")
    empty.execute("python3", "-m", "venv", "--without-pip", "bare")
    failed = empty.resmon("up", "--yes", "--", "bare/bin/python", "main.py", ok=False)
    assert "pip install grpcio protobuf" in failed.text


@pytest.mark.parametrize("name", ["main.go", "sdk", "resmon.yml", "Pulumi.yaml", "main.tf"])
def test_nothing_is_overwritten_and_no_project_is_taken_over(empty, name):
    empty.write(name, "mine")
    refusal = empty.resmon("new", "go", ok=False)
    assert refusal.code == 2 and "already" in refusal.text
    assert files(empty.folder) == {empty.folder / name: b"mine"}


def test_a_new_project_does_not_take_the_stacks_of_its_namesake(empty):
    for folder in "a/infra", "b/infra":
        empty.resmon("new", "hcl", folder)
    empty.resmon("up", "--yes", "-C", "a/infra", "--stack", "prod", "--create")
    for command in "up --yes", "destroy --yes --stack prod", "preview":
        refusal = empty.resmon(*command.split(), "-C", "b/infra", ok=False)
        assert "infra/prod" in refusal.text and "change `name`" in refusal.text
    empty.resmon("preview", "--expect-no-changes", "-C", "a/infra", "--stack", "prod")
    empty.resmon("up", "--yes", "-C", "b/infra", "--stack", "infra/prod")
    empty.resmon("destroy", "--yes", "-C", "b/infra", "--stack", "prod")


def test_a_bad_name_makes_nothing(empty):
    assert "--name" in empty.resmon("new", "go", "日本", ok=False).text
    assert "a/b" in empty.resmon("new", "go", "shop", "--name", "a/b", ok=False).text
    assert not list(empty.folder.iterdir())


def test_a_gitignore_and_a_package_json_are_added_to(empty):
    empty.write(".gitignore", "secrets\r\nnode_modules/")
    empty.write("package.json", '{"version": "1.0.0", "name": "mine", "scripts": {"test": "own"}}')
    empty.resmon("new", "typescript")
    assert (empty.folder / ".gitignore").read_bytes() == b"secrets\r\nnode_modules/\n/out/\n"
    manifest = json.loads(empty.read("package.json"))
    assert list(manifest)[:2] == ["version", "name"] and manifest["scripts"] == {"test": "own"}
    assert manifest["dependencies"] == {"resmon": "file:sdk", "tsx": "^4"}
