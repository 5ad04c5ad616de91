"""The oldest system that the executables run on, as a wheel's platform tag."""

import re
from pathlib import Path

from .common import Failure, run
from .target import Target

# What a manylinux wheel may expect of every system.
SYSTEM_LIBRARY = re.compile(r"(ld-linux[\w-]*|lib(c|dl|gcc_s|m|pthread|rt|util))\.so\.\d+")
OLDEST_GLIBC = (2, 17)


def platform_tag(target: Target, executables: list[Path]) -> str:
    if target.os == "linux":
        flags = ["--wide", "--dynamic", "--version-info"]
        return manylinux(run("readelf", *flags, *executables, env={"LC_ALL": "C"}), target.arch)
    return macosx(run("otool", "-l", *executables), target.arch)


def manylinux(readelf: str, arch: str) -> str:
    for library in re.findall(r"\(NEEDED\).*\[(.+)\]", readelf):
        if not SYSTEM_LIBRARY.fullmatch(library):
            raise Failure(f"an executable needs {library}, which not every Linux has")
    needed = [OLDEST_GLIBC, *_versions(r"Name: GLIBC_(\d+)\.(\d+)", readelf)]
    if "GLIBC_ABI_DT_RELR" in readelf:
        needed.append((2, 36))
    major, minor = max(needed)
    return f"manylinux_{major}_{minor}_{arch}"


def macosx(otool: str, arch: str) -> str:
    needed = _versions(
        r"(?:minos|LC_VERSION_MIN_MACOSX\s+cmdsize \d+\s+version) (\d+)\.(\d+)", otool
    )
    if not needed:
        raise Failure("the executables name no oldest version of macOS")
    major, minor = max(needed)
    # From macOS 11 on, pip knows only tags whose minor version is 0.
    if major >= 11 and minor > 0:
        major, minor = major + 1, 0
    return f"macosx_{major}_{minor}_{arch}"


def _versions(pattern: str, text: str) -> list[tuple[int, int]]:
    return [(int(major), int(minor)) for major, minor in re.findall(pattern, text)]
