"""Builds the packages, and stands in for a machine that has no Rust, Go or resmon."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
RESMON = Path(os.environ.get("RESMON_BIN") or REPOSITORY / "target/debug/resmon").resolve()
TOOLS = Path(os.environ.get("RESMON_TEST_TOOLS") or Path.home() / ".cache/resmon-test")
NO_DOWNLOADS = {
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": str(TOOLS / "package/wheels"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_COMPILE": "0",  # pip reads this as the value of `compile`.
    "npm_config_prefer_offline": "true",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
}
ABSENT = re.compile(r"cargo.*|rust.*|go|gofmt|resmon.*|tsx")


def shell(script, folder, env):
    command = ["bash", "-eo", "pipefail", "-c", script]
    done = subprocess.run(
        command, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def build_packages(root):
    """From the debug build, stripped because compressing it takes most of the time."""
    env = os.environ | NO_DOWNLOADS | {"BUILT": str(RESMON.parent), "SRC": str(REPOSITORY)}
    script = """
        mkdir bin && strip -o bin/resmon "$BUILT/resmon" && cp "$BUILT/resmon-hcl" bin
        "$SRC/scripts/package" --binaries bin --out dist
    """
    shell(script, root, env)
    return root / "dist"


def documented(heading):
    """The shell blocks of one section of docs/install.md."""
    sections = (REPOSITORY / "docs/install.md").read_text().split("\n## ")
    [section] = [it for it in sections if it.startswith(f"{heading}\n")]
    return re.findall(r"^```sh\n(.*?)^```", section, re.S | re.M)


def link_system_commands(folder):
    commands = {it.name: it for system in ("/bin", "/usr/bin") for it in Path(system).iterdir()}
    commands |= {name: Path(shutil.which(name)) for name in ("node", "npm", "npx")}
    commands["python3"] = Path(sys.executable).resolve()
    folder.mkdir()
    for name, path in commands.items():
        if not ABSENT.fullmatch(name):
            (folder / name).symlink_to(path)


class Machine:
    def __init__(self, root, dist):
        self.home = root / "home"
        self.home.mkdir()
        link_system_commands(root / "bin")
        # npm keeps the real user's registry, and the cache that the set-up filled.
        npm = re.compile("npm_config_|NODE_EXTRA_CA_CERTS", re.I)
        self.env = {
            "npm_config_cache": str(Path.home() / ".npm"),
            "npm_config_userconfig": str(Path.home() / ".npmrc"),
            **{name: value for name, value in os.environ.items() if npm.match(name)},
            **NO_DOWNLOADS,
            "npm_config_prefix": str(self.home / ".local"),
            "DIST": str(dist),
            "HOME": str(self.home),
            "NO_COLOR": "1",
            "PATH": f"{self.home}/.local/bin:{root}/bin",
        }

    def folder(self, name):
        (self.home / name).mkdir(exist_ok=True)
        return self.home / name

    def run(self, script, folder="shop"):
        return shell(script, self.folder(folder), self.env)

    def go_offline(self):
        self.env |= {"npm_config_offline": "true", "npm_config_cache": str(self.folder(".npm"))}
        del self.env["PIP_FIND_LINKS"]
