"""One piece of third-party software, and finding its licence files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

LICENSE_FILE = re.compile(r"\.?(unlicense|licen[cs]e|copying)", re.I)
NOTICE_FILE = re.compile(r"(notice|copyright|patents)", re.I)
CODE = {".c", ".go", ".h", ".py", ".rs", ".sh", ".toml", ".yaml", ".yml"}


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    license: str
    source: str
    texts: dict[str, str]


def legal_texts(root: Path, files: Iterable[Path]) -> dict[str, str]:
    """Those of the files that are licences or notices, or are in a folder of licences."""
    texts = {}
    for file in sorted(files):
        path = file.relative_to(root)
        named = NOTICE_FILE.match(path.name) or any(map(LICENSE_FILE.match, path.parts))
        if named and path.suffix not in CODE and file.is_file():
            texts[str(path)] = file.read_text("utf-8", errors="replace")
    return texts


def own_licenses(texts: dict[str, str]) -> list[str]:
    """Leaves out notices, and the licences of bundled code."""
    return [text for name, text in texts.items() if LICENSE_FILE.match(name)]
