"""Every relative link in the repository's Markdown leads to a file, and to a heading in it."""

import re
import subprocess
from collections import Counter
from functools import cache
from urllib.parse import unquote

from folders import REPOSITORY
from pages import FENCE

LINK = re.compile(r'\]\(([^\s)]+)|^\[[^\]]+\]: +(\S+)|\b(?:href|src)="([^"]+)"', re.M)


@cache
def anchors(page):
    """As GitHub makes them."""
    text = FENCE.sub("", page.read_text())
    titles = [re.sub(r"\]\(.*?\)", "", it) for it in re.findall(r"^#+ +(.*)", text, re.M)]
    slugs = Counter(re.sub(r"[^\w -]", "", it.strip().lower()).replace(" ", "-") for it in titles)
    numbered = {f"{slug}-{n}" for slug, count in slugs.items() for n in range(1, count)}
    return {*slugs, *numbered, *re.findall(r'<a (?:id|name)="(.*?)"', text)}


def resolves(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


def test_every_link_resolves():
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(listing, cwd=REPOSITORY, text=True).splitlines()
    assert "README.md" in names
    broken = []
    for name in names:
        if (page := REPOSITORY / name).exists():
            prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
            links = [it for it in map("".join, LINK.findall(prose)) if not re.match(r"\w+:", it)]
            broken += [f"{name}: {link}" for link in links if not resolves(page, link)]
    assert not broken, "\n".join(broken)
