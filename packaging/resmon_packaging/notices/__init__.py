"""The third-party notices. The image's build runs this, so it uses only the standard library."""

from ..target import Target
from . import go, rust
from .component import Component

RULE = "=" * 100


def generate(target: Target) -> str:
    programs = {"resmon": rust.components(target), "resmon-hcl": go.components(target)}
    lines = [
        f"Third-party software in resmon and resmon-hcl, for {target.os} on {target.arch}",
        "",
        "Each is linked unchanged, and its source code is at the address given with it.",
        "For those marked MPL-2.0, you may have that source under the Mozilla Public License.",
    ]
    printed: dict[str, str] = {}
    for program, components in programs.items():
        for component in components:
            lines += _section(program, component, printed)
    return "\n".join(lines) + "\n"


def _section(program: str, component: Component, printed: dict[str, str]) -> list[str]:
    """`printed` has the place of each text so far, since hundreds are the same."""
    title = f"{component.name} {component.version}"
    lines = ["", RULE, title, f"In: {program}", f"License: {component.license}"]
    lines += [f"Source: {component.source}", RULE]
    for name, text in component.texts.items():
        words = " ".join(text.split())
        lines += ["", f"--- {name}", "", printed.get(words) or text.strip("\n")]
        printed.setdefault(words, f"The same text as {name} of {title}, above.")
    return lines
