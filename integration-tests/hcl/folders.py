"""A folder of Terraform files, for OpenTofu, for resmon, or for both side by side."""

import json
import os
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("RESMON_TEST_TOOLS") or Path.home() / ".cache/resmon-test")
RESMON = Path(os.environ.get("RESMON_BIN") or REPOSITORY / "target/debug/resmon").resolve()
PLUGINS = TOOLS / "conda/plugins" if (TOOLS / "conda/plugins").is_dir() else TOOLS / "plugins"
PATH = os.pathsep.join([os.environ["PATH"], *(str(TOOLS / it) for it in ("conda/bin", "bin"))])
DEADLINE = 240


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def start(command, folder, env):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes)


def finish(process, ok):
    """Gives the process its standard output as `out`, and all that it printed as `text`."""
    with process:
        try:
            process.out, errors = process.communicate(timeout=DEADLINE)
        finally:
            process.kill()
    process.text = process.out + errors
    assert "panic" not in process.text, process.text
    assert (process.returncode == 0) == ok, f"{process.args}\n{process.text}"
    return process


class Folder:
    def __init__(self, root):
        self.root, self.path, self.mirror = root, root / "infra", root / "mirror"
        self.path.mkdir(parents=True)
        need(PLUGINS.is_dir(), "`scripts/install test`")
        shutil.copytree(
            PLUGINS / "registry.terraform.io",
            self.mirror / "registry.opentofu.org",
            copy_function=os.symlink,
        )
        self.env = {
            "PATH": PATH,
            "HOME": str(root),
            "NO_COLOR": "1",
            "CHECKPOINT_DISABLE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "RESMON_HOME": str(root / "home"),
            "RESMON_PLUGIN_PATH": str(self.mirror),
        }

    def write(self, main=None, **files):
        """`main` is main.tf. A file whose text is None is removed."""
        for name, text in (files | ({} if main is None else {"main.tf": main})).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                (self.path / name).unlink()
            else:
                (self.path / name).write_text(textwrap.dedent(text))
        return self

    def read(self, name):
        return (self.path / name).read_text()

    def start(self, *arguments):
        return start([self.program, *arguments], self.path, self.env)

    def run(self, *arguments, ok=True):
        return finish(self.start(*arguments), ok)

    def journal(self):
        """Takes the lines that provisioners have added to the file `journal`."""
        file = self.path / "journal"
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines


def _changes(plan):
    """What a plan does to each managed resource, but for nothing."""
    found = {}
    for it in plan.get("resource_changes", []):
        actions = it["change"]["actions"] + ["import"] * ("importing" in it["change"])
        actions += [f"from {it['previous_address']}"] if "previous_address" in it else []
        actions = [action for action in actions if action != "no-op"]
        if it["mode"] == "managed" and actions:
            found[it["address"] + " (deposed)" * ("deposed" in it)] = actions
    return found


class Tofu(Folder):
    program = "tofu"

    def __init__(self, root):
        super().__init__(root)
        need(shutil.which("tofu", path=PATH), "`scripts/install test`")

    def run(self, *arguments, ok=True):
        if arguments[0] in ("plan", "apply", "destroy"):
            super().run("init", f"-plugin-dir={self.mirror}")
            arguments = (arguments[0], "-no-color", "-input=false", *arguments[1:])
        return super().run(*arguments, ok=ok)

    def changes(self, *flags):
        self.run("plan", "-out=plan", *flags)
        return _changes(json.loads(self.run("show", "-json", "plan").out))

    def up(self, *flags, ok=True):
        return self.run("apply", "-auto-approve", *flags, ok=ok)

    def destroy(self, *flags, ok=True):
        return self.run("destroy", "-auto-approve", *flags, ok=ok)

    def assert_settled(self, *flags):
        self.run("plan", "-detailed-exitcode", *flags)

    def outputs(self):
        return {k: it["value"] for k, it in json.loads(self.run("output", "-json").out).items()}

    def state(self):
        return json.loads(self.run("state", "pull").out)


class Resmon(Folder):
    program = RESMON

    def changes(self, *flags):
        return _changes(json.loads(self.run("preview", "--format=plan-json", *flags).out))

    def up(self, *flags, ok=True):
        return self.run("up", "--yes", *flags, ok=ok)

    def destroy(self, *flags, ok=True):
        return self.run("destroy", "--yes", *flags, ok=ok)

    def assert_settled(self, *flags):
        self.run("preview", "--expect-no-changes", *flags)

    def outputs(self):
        return json.loads(self.run("stack", "output", "--json", "--show-secrets").out)

    def state(self):
        return json.loads(self.run("stack", "export", "--format=tfstate", "--show-secrets").out)


def addresses(state):
    """Those of a state file's managed instances."""
    return sorted(
        ".".join(filter(None, [resource.get("module"), resource["type"], resource["name"]]))
        + (f"[{json.dumps(it['index_key'])}]" if "index_key" in it else "")
        for resource in state["resources"]
        if resource["mode"] == "managed"
        for it in resource["instances"]
    )


class Both:
    """Does the same with each tool, and asserts that the same comes of it."""

    def __init__(self, ours, theirs):
        self.ours, self.theirs = ours, theirs

    def write(self, main=None, **files):
        self.ours.write(main, **files)
        self.theirs.write(main, **files)
        return self

    def up(self, *flags, settles=True):
        """Returns the planned changes."""
        planned = self.theirs.changes(*flags)
        assert self.ours.changes(*flags) == planned
        self.theirs.run("apply", *(it for it in flags if it.startswith("--var")), "plan")
        self.ours.up(*flags)
        assert self.ours.outputs() == self.theirs.outputs()
        if settles:
            self.ours.assert_settled(*flags)
        return planned

    def destroy(self):
        self.theirs.destroy()
        self.ours.destroy()

    def refuse(self, *flags):
        """Returns what resmon says."""
        self.theirs.up(*flags, ok=False)
        return self.ours.up(*flags, ok=False).text

    def journal(self):
        lines = self.theirs.journal()
        assert self.ours.journal() == lines
        return lines


def logged(name, body=""):
    """A terraform_data that notes its creates and deletes in the journal."""
    return f"""
        resource "terraform_data" "{name}" {{
          {body}
          provisioner "local-exec" {{ command = "echo create {name} >> journal" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "echo delete {name} >> journal"
          }}
        }}
    """


CALL = 'module "%s" {\n source = "./m"\n%s\n}\n'


def moved(*pairs):
    return "".join(f"moved {{\n from = {old}\n to = {new}\n}}\n" for old, new in pairs)


def take_over(ours, theirs, *flags):
    if (theirs.path / ".terraform.lock.hcl").exists():
        shutil.copy(theirs.path / ".terraform.lock.hcl", ours.path)
    (ours.root / "state.json").write_text(theirs.run("state", "pull").out)
    ours.run("stack", "import", "--file", ours.root / "state.json", *flags)


def hand_back(ours, theirs):
    state = ours.run("stack", "export", "--format=tfstate", "--show-secrets").out
    theirs.write(**{"back.json": state}).run("state", "push", "back.json")
