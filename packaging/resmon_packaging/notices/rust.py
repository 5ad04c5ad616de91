"""The crates that are linked into resmon, the C code in them, and Rust's standard library."""

import html
import json
import re
from pathlib import Path
from typing import Any

from ..common import REPOSITORY, Failure, run
from ..target import Target
from .component import Component, legal_texts, own_licenses

NOT_LINKED = {".github", "assets", "benches", "examples", "tests"}
# For crates that name a licence and leave its text out.
STANDARD_TEXTS = {
    "Apache-2.0": REPOSITORY / "LICENSE",
    **{file.stem: file for file in Path(__file__).with_name("texts").iterdir()},
}


def components(target: Target) -> list[Component]:
    found = [_standard_library()]
    for package in _linked(target):
        found.append(crate(package))
        if package["name"] == "libsqlite3-sys":
            found.append(_sqlite(Path(package["manifest_path"]).parent))
    return found


def _linked(target: Target) -> list[dict[str, Any]]:
    """Only `cargo tree` resolves features as a build of this one package does."""
    flags = ["--package=resmon", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never"]
    tree = run("cargo", "tree", "--locked", "--target", target.triple, *flags)
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.M))
    flags = ["--format-version=1", "--all-features", "--filter-platform", target.triple]
    metadata = json.loads(run("cargo", "metadata", "--locked", *flags))
    packages = {(it["name"], it["version"]): it for it in metadata["packages"]}
    ours = metadata["workspace_members"]
    return [packages[key] for key in sorted(linked) if packages[key]["id"] not in ours]


def crate(package: dict[str, Any]) -> Component:
    """Searches the whole crate, to find the licences of bundled code such as mimalloc's."""
    name, version, declared = package["name"], package["version"], package["license"]
    root = Path(package["manifest_path"]).parent
    files = (it for it in root.rglob("*") if it.relative_to(root).parts[0] not in NOT_LINKED)
    texts = legal_texts(root, files)
    if package["license_file"]:
        texts[package["license_file"]] = (root / package["license_file"]).read_text("utf-8")
    elif not own_licenses(texts):
        if not declared:
            raise Failure(f"the crate {name} {version} has no licence")
        texts |= _standard_text(package)
    source = f"https://crates.io/crates/{name}/{version}"
    return Component(name, version, declared or "as below", source, texts)


def _standard_text(package: dict[str, Any]) -> dict[str, str]:
    name, declared = package["name"], package["license"]
    choices = [] if " AND " in declared else re.split(r" OR | ?/ ?", declared)
    for choice in choices:
        if choice in STANDARD_TEXTS:
            holders = ", ".join(package["authors"]) or f"the authors of {name}"
            text = STANDARD_TEXTS[choice].read_text("utf-8").replace("<holders>", holders)
            return {f"{choice} (the standard text)": text}
    raise Failure(
        f"the crate {name} lacks the text of its licence: "
        f"add {declared} to {Path(__file__).with_name('texts')}"
    )


def _sqlite(crate_root: Path) -> Component:
    """It has no licence file, only a dedication at the top of its source."""
    header = (crate_root / "sqlite3/sqlite3.h").read_text("utf-8")
    [version] = re.findall(r'^#define SQLITE_VERSION +"(.+)"', header, re.M)
    dedication = re.sub(r"^(/\*|\*\* ?)", "", header.partition("*****")[0], flags=re.M)
    texts = {"sqlite3.h": dedication}
    return Component("SQLite", version, "public domain", "https://sqlite.org/", texts)


def _standard_library() -> Component:
    docs = Path(run("rustc", "--print", "sysroot").strip()) / "share/doc/rust"
    page = docs / "COPYRIGHT-library.html"
    if not page.is_file():
        raise Failure(f"there is no {page}: use a toolchain from https://rustup.rs")
    text = html.unescape(re.sub(r"<[^>]*>", "", page.read_text("utf-8")))
    texts = {page.name: re.sub(r"\n\s*\n", "\n\n", text)}
    for name in "Apache-2.0.txt", "MIT.txt", "Unicode-3.0.txt":
        texts[name] = (docs / "licenses" / name).read_text("utf-8")
    version, source = run("rustc", "--version").split()[1], "https://github.com/rust-lang/rust"
    return Component("The Rust standard library", version, "MIT OR Apache-2.0", source, texts)
