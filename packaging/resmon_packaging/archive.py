"""The archive: one folder, with the executables side by side."""

import tarfile
from pathlib import Path

from .payload import Payload


def build(payload: Payload, stage: Path) -> Path:
    name = f"resmon-{payload.version}-{payload.target.os}-{payload.target.arch}"
    payload.copy_executables(stage / name)
    payload.copy_licenses(stage / name)
    path = stage / f"{name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(stage / name, name, filter=_owned_by_root)
    return path


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Unpacked by root, the files would otherwise belong to whoever has the builder's id."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
