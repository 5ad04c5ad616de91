"""Follows docs/tutorial.md from top to bottom, as a reader would."""

import re

from harness import RESMON
from install import NO_DOWNLOADS, blocks


def edit(project, attributes, code):
    name, replaced = attributes["title"], attributes.get("replaces")
    if replaced:
        code, count = re.subn(rf"^ *{replaced}.*\n", lambda _: code, project.read(name), flags=re.M)
        assert count == 1, replaced
    project.write(name, code)


def as_pattern(sample):
    """`…` stands for any text, and a line of nothing else for any lines."""
    lines = [re.escape(line).replace("…", ".*") for line in sample.splitlines()]
    return "\n".join(lines).replace("\n.*\n", "\n(?:.*\n)*?")


def test_the_tutorial_works_as_printed(project):
    (project.folder / "resmon.yaml").unlink()
    project.env |= NO_DOWNLOADS
    prelude, printed = "", ""
    for language, attributes, code in blocks("tutorial.md"):
        if language == "sh":
            printed = project.execute("bash", "-euc", f"exec 2>&1\n{prelude}{code}").stdout
            assert "warning" not in printed, printed
            if not prelude:
                project.folder, prelude = project.folder / "shop", ". .venv/bin/activate\n"
        elif language == "text":
            assert re.search(as_pattern(code), printed), f"{code}\nis not in\n{printed}"
        elif attributes:
            edit(project, attributes, code)
        else:
            assert code in project.read("main.py")
    assert not [path for path in (project.folder / "out").rglob("*") if path.is_file()]


def test_the_readme_shows_what_the_quick_start_prints(project):
    [sample] = [code for language, _, code in blocks("../README.md") if language == "text"]
    project.write("resmon.yaml", f"name: quickstart\ncommand: [{RESMON.parent / 'quickstart'}]\n")
    printed = project.resmon("up", "--yes").text
    assert re.search(as_pattern(sample), printed), printed
