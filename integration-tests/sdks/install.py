"""Installs the SDKs outside the checkout, with the commands that docs/sdks.md gives."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).parent / "programs"
TOOLS = Path(os.environ.get("RESMON_TEST_TOOLS") or Path.home() / ".cache/resmon-test")
NO_DOWNLOADS = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": str(TOOLS / "sdks/wheels"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_prefer_offline": "true",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
}


def blocks(page):
    """A page's code blocks: the language, the attributes that follow it, and the code."""
    found = re.findall(
        r"^```(\w+)(.*?)\n(.*?)^```", (REPOSITORY / "docs" / page).read_text(), re.S | re.M
    )
    return [(kind, dict(re.findall(r'(\w+)="(.*?)"', rest)), code) for kind, rest, code in found]


def snippet(page, language):
    [code] = [code for kind, _, code in blocks(page) if kind == language]
    return code


def snippets():
    """The code blocks of docs/sdks.md, by heading and language."""
    found = {}
    for section in (REPOSITORY / "docs/sdks.md").read_text().split("\n## "):
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", section, re.S | re.M):
            key = section.split("\n", 1)[0], language
            assert key not in found, key
            found[key] = code
    return found


def shell(script, folder, **variables):
    env = os.environ | NO_DOWNLOADS | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def install(root):
    clone = clone_working_tree(root / "clone")
    with ThreadPoolExecutor() as pool:
        for job in [pool.submit(step, root, clone) for step in (python, typescript, go)]:
            job.result()


def clone_working_tree(clone):
    """A repository of the files that Git would track, committed or not."""
    listing = "git ls-files --cached --others --exclude-standard client-sdk examples .gitignore"
    for name in shell(listing, REPOSITORY).splitlines():
        if (REPOSITORY / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, clone / name)
    identity = "-c user.name=test -c user.email=test@resmon.invalid -c commit.gpgsign=false"
    shell(f"git init -q && git add . && git {identity} commit -qnm test", clone)
    return clone


def python(root, clone):
    """`from-git` and `from-wheel` are environments with nothing but the SDK and what it needs."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell("for v in from-git from-wheel; do python -m venv --without-pip $v; done", root, PATH=path)
    shell(snippets()["Python", "sh"], root, SRC=clone, PATH=path, PIP_PYTHON=root / "from-git")
    shell('pip wheel --no-deps "$SRC/client-sdk/python"', root, SRC=clone, PATH=path)
    shell("pip install resmon-*.whl", root, PATH=path, PIP_PYTHON=root / "from-wheel")


def typescript(root, clone):
    """Compiling is also the test that these programs fit the types in the tarball."""
    project = root / "node"
    shutil.copytree(clone / "examples/typescript", project)
    shell(snippets()["TypeScript", "sh"], project, SRC=clone)
    (project / "snippet.ts").write_text(snippets()["TypeScript", "ts"])
    for name in "conformance.ts", "units.ts":
        shutil.copy(PROGRAMS / name, project)
    compile_typescript(project, clone)


def compile_typescript(project, clone):
    modules = clone / "client-sdk/typescript/node_modules"
    flags = "--strict --skipLibCheck --module node16 --target es2022 --sourceMap --types node"
    shell(f'"$M/.bin/tsc" {flags} --typeRoots "$M/@types" *.ts', project, M=modules)


def go(root, clone):
    shell('go build -o "$OUT"', PROGRAMS / "go", OUT=root / "conformance-go")
