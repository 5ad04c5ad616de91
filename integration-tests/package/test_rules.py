"""What the build refuses, and how it tags a wheel."""

import shutil

import pytest
from harness import REPOSITORY
from resmon_packaging import binaries, wheel_tag
from resmon_packaging.common import Failure
from resmon_packaging.notices import go, rust
from resmon_packaging.version import agreed_version

MANIFESTS = ["Cargo.toml", "client-sdk/python/pyproject.toml", "client-sdk/typescript/package.json"]


@pytest.mark.parametrize("changed", MANIFESTS)
def test_the_versions_must_agree(tmp_path, changed):
    for name in MANIFESTS:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / name)
    version, file = agreed_version(tmp_path), tmp_path / changed
    file.write_text(file.read_text().replace(f'"{version}"', '"99.0.0"'))
    with pytest.raises(Failure, match=f"{changed} has 99"):
        agreed_version(tmp_path)


def test_given_binaries_must_be_both_there_and_of_this_version(tmp_path):
    for name in "resmon", "resmon-hcl":
        with pytest.raises(Failure, match=f"no executable {name}$"):
            binaries.find(tmp_path, "2.0.0")
        (tmp_path / name).write_text("#!/bin/sh\necho resmon 1.0.0\n")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(Failure, match="this checkout is at 2"):
        binaries.find(tmp_path, "2.0.0")


def crate(folder, license):
    package = {"name": "acme", "version": "1.0.0", "authors": ["Ann"], "license_file": None}
    return rust.crate(package | {"license": license, "manifest_path": folder / "Cargo.toml"})


def test_a_dependency_with_no_licence_of_its_own_fails_the_build(tmp_path):
    (tmp_path / "vendored").mkdir()
    for name in "NOTICE", "license.go", "vendored/LICENSE":
        (tmp_path / name).write_text("text")
    with pytest.raises(Failure, match="has no licence"):
        crate(tmp_path, None)
    with pytest.raises(Failure, match="has no licence"):
        go.module("acme", "v1.0.0", tmp_path, [tmp_path / "vendored"])


def test_a_crate_that_only_names_its_licence_gets_the_standard_text(tmp_path):
    [text] = crate(tmp_path, "Zlib OR MIT").texts.values()
    assert text.startswith("Copyright (c) Ann\n\nPermission is hereby granted")
    with pytest.raises(Failure, match="lacks the text"):
        crate(tmp_path, "MIT OR Apache-2.0 AND Zlib")


def test_a_linux_wheel_names_the_newest_glibc_that_is_needed():
    readelf = "(NEEDED) Shared library: [libc.so.6]\nName: GLIBC_2.34\nName: GLIBC_2.9\n"
    assert wheel_tag.manylinux(readelf, "x86_64") == "manylinux_2_34_x86_64"
    with pytest.raises(Failure, match="needs libssl"):
        wheel_tag.manylinux(f"{readelf}(NEEDED) Shared library: [libssl.so.3]", "x86_64")


@pytest.mark.parametrize(
    ("more", "tag"), [("", "10_12"), ("minos 12.0\n sdk 15.2", "12_0"), ("minos 13.3", "14_0")]
)
def test_a_macos_wheel_names_the_newest_deployment_target(more, tag):
    otool = f"cmd LC_VERSION_MIN_MACOSX\n  cmdsize 16\n  version 10.12\n  sdk 15.2\n{more}"
    assert wheel_tag.macosx(otool, "x86_64") == f"macosx_{tag}_x86_64"
