"""The Go modules that are linked into resmon-hcl, and Go's standard library."""

import re
from collections import defaultdict
from pathlib import Path

from ..common import HCL, REPOSITORY, Failure, run
from ..target import Target
from .component import Component, legal_texts, own_licenses

# A module declares no licence, so its text has to tell.
LICENSES = {
    "Apache-2.0": r"Apache License,? Version 2\.0",
    "BSD-2-Clause": r"Redistributions in binary form(?!.*endorse or promote)",
    "BSD-3-Clause": r"Redistributions in binary form.*endorse or promote",
    "MIT": r"Permission is hereby granted, free of charge, to any person obtaining a copy of this",
    "MPL-2.0": r"Mozilla Public License,? Version 2\.0",
    "Unicode-DFS-2016": r"Unicode data files and any associated documentation",
}


def components(target: Target) -> list[Component]:
    template = (
        "{{if .Module}}{{.Module.Path}}\t{{.Module.Version}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}"
    )
    packages = defaultdict(list)
    for line in run("go", "list", "-deps", "-f", template, cwd=HCL, env=target.go_env).splitlines():
        name, version, root, folder = line.split("\t")
        if Path(root).resolve().parent != REPOSITORY / "client-sdk":
            packages[name, version, Path(root)].append(Path(folder))
    return [_standard_library(), *(module(*key, packages[key]) for key in sorted(packages))]


def module(name: str, version: str, root: Path, packages: list[Path]) -> Component:
    """A licence counts if it is in the folder of a linked package, or above one."""
    folders = {it for package in packages for it in (package, *package.parents)}
    files = (file for it in folders if it.is_relative_to(root) for file in it.iterdir())
    texts = legal_texts(root, files)
    if not own_licenses(texts):
        raise Failure(f"the Go module {name} {version} has no licence")
    escaped = re.sub("[A-Z]", lambda it: "!" + it[0].lower(), f"{name}/@v/{version}")
    source = f"https://proxy.golang.org/{escaped}.zip"
    return Component(name, version, _identify(own_licenses(texts)), source, texts)


def _identify(texts: list[str]) -> str:
    flat = [" ".join(text.split()) for text in texts]
    found = [
        name for name, mark in LICENSES.items() if any(re.search(mark, it, re.I) for it in flat)
    ]
    return " AND ".join(found) or "as below"


def _standard_library() -> Component:
    goroot, version = run("go", "env", "GOROOT", "GOVERSION", cwd=HCL).splitlines()
    # Homebrew moves the licence up a folder.
    for root in Path(goroot), Path(goroot).parent:
        if (root / "LICENSE").is_file():
            texts = legal_texts(root, root.iterdir())
            source = "https://go.dev/dl/"
            return Component("The Go standard library", version, "BSD-3-Clause", source, texts)
    raise Failure(f"{goroot} lacks Go's LICENSE: use a toolchain from https://go.dev/dl/")
