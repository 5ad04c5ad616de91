"""What goes into the packages."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from .target import Target


@dataclass(frozen=True)
class Payload:
    version: str
    target: Target
    executables: list[Path]
    licenses: list[Path]

    def copy_executables(self, folder: Path) -> None:
        _copy(self.executables, folder, 0o755)

    def copy_licenses(self, folder: Path) -> None:
        _copy(self.licenses, folder, 0o644)


def _copy(files: list[Path], folder: Path, mode: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
        (folder / file.name).chmod(mode)
