"""The fenced blocks of the pages in docs/."""

import re
import textwrap

from folders import REPOSITORY

DOCS = REPOSITORY / "docs"
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.S | re.M)


def snippets(page):
    """The blocks that have a language. `text` is sample output."""
    found = FENCE.findall((DOCS / page).read_text())
    return [textwrap.dedent(code) for _, language, code in found if language not in ("", "text")]


def find(page, mark):
    found = [code for code in snippets(page) if mark in code]
    assert len(found) == 1, f"{len(found)} blocks of {page} have `{mark}`"
    return found[0]


def swap(code, replacements):
    """Puts the scene's addresses and names in the place of the page's."""
    for printed, ours in replacements.items():
        assert printed in code
        code = code.replace(printed, str(ours))
    return code
