"""A stack goes from the real Pulumi CLI to resmon, and back."""

import json
import shutil
from pathlib import Path

SHOP = (Path(__file__).parent / "programs/shop.py").read_text()
PASSWORD = "open-sesame-42"
# Each takes another branch of Go's tar writer, or of its order of files.
AWKWARD_NAMES = [
    "a.txt",
    "a/b.txt",
    "a-b.txt",
    "é/naïve.txt",
    "n" * 100,
    "n" * 101,
    "d" * 60 + "/" + "f" * 100,
    "d" * 155 + "/f",
    "d" * 156 + "/f",
    "p" * 99 + "/" + "f" * 101,
    "q" * 87 + "/" + "f" * 101,
    "é" + "r" * 88,
    "é" + "r" * 89,
    ".pulumi/left-out",
]


def make_files(folder):
    (folder / "page.html").write_text("<p>Hello</p>")
    for size, name in enumerate(AWKWARD_NAMES):
        file = folder / "site" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"x" * 128 * size)
    for packing in ("zip", "gztar"):
        shutil.make_archive(str(folder / "packed"), packing, folder / "site")
    (folder / "site/to-file").symlink_to("a-b.txt")
    (folder / "site/to-folder").symlink_to("a")


def set_config(engine, **values):
    for key, value in values.items():
        engine("config", "set", key, value)


def test_a_stack_moves_to_resmon_is_changed_there_and_moves_back(project):
    pulumi, resmon, file = project.pulumi, project.resmon, project.root / "stack.json"
    make_files(project.folder)
    project.program(SHOP)
    pulumi("stack", "init", "dev")
    pulumi("config", "set", "--secret", "password", PASSWORD)
    pulumi("up", "--yes", "--skip-preview")
    pulumi("stack", "export", "--file", file)
    assert len(project.changes()) == 4

    assert "resmon stack import" in project.up(ok=False)
    resmon("stack", "import", "--file", file)
    resmon("preview", "--expect-no-changes")
    project.up("--refresh", "--expect-no-changes")
    assert project.changes() == []

    set_config(resmon, size="2", release="v2", cache="true")
    (project.folder / "site/a.txt").write_text("edited")
    assert PASSWORD not in project.up()
    assert sorted(project.changes()) == [
        "create app",
        "create cache",
        "delete app",
        "update bundle",
        "update database",
    ]

    resmon("stack", "export", "--file", file)
    assert PASSWORD not in file.read_text()
    pulumi("stack", "import", "--file", file)
    pulumi("up", "--yes", "--skip-preview", "--expect-no-changes")
    assert project.changes() == []
    outputs = json.loads(pulumi("stack", "output", "--json", "--show-secrets"))
    assert outputs["password"] == PASSWORD
    assert outputs["database"] in project.objects()


def test_a_checkpoint_is_imported_as_it_lies_but_only_with_its_passphrase(project):
    project.program("import kv, pulumi\nkv.Item('a', value=pulumi.Output.secret('hush'))")
    project.pulumi("stack", "init", "dev")
    project.pulumi("up", "--yes", "--skip-preview")
    checkpoint = project.root / "backend/.pulumi/stacks/shop/dev.json"
    right = project.env["PULUMI_CONFIG_PASSPHRASE"]

    project.env["PULUMI_CONFIG_PASSPHRASE"] = "wrong"
    assert "wrong passphrase" in project.resmon("stack", "import", "--file", checkpoint, ok=False)
    project.env["PULUMI_CONFIG_PASSPHRASE"] = right
    assert "resmon stack import" in project.up(ok=False)

    project.resmon("stack", "import", "--file", checkpoint)
    assert project.resources()["a"]["inputs"]["value"]["plaintext"] == '"hush"'
    project.resmon("destroy", "--yes", "--skip-preview")
    assert project.objects() == {}


def test_pulumi_takes_over_a_stack_that_resmon_made(project):
    file = project.root / "stack.json"
    project.program("import kv, pulumi\nkv.Item('a', value=pulumi.Output.secret('hush'))")
    project.up()
    project.resmon("stack", "export", "--file", file)
    project.pulumi("stack", "init", "dev")
    project.pulumi("stack", "import", "--file", file)
    project.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes")
    assert project.changes() == ["create a"]
