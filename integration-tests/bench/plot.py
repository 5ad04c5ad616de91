"""Time against stack size, as SVG: a panel for each operation, with logarithmic axes."""

import math
from collections.abc import Iterator

import rows
from results import Results

SERIES = (
    (rows.RUST, "value", "#0072b2", ""),
    (rows.PYTHON, "value", "#56b4e9", ""),
    (rows.TOFU, "value", "#e69f00", ""),
    (rows.ADAPTER, "plugin", "#009e73", "6 3"),
    (rows.PULUMI, "plugin", "#d55e00", "6 3"),
    (rows.UNSAFE, "plugin", "#cc79a7", "6 3"),
)
OPERATIONS = (rows.CREATE, rows.DESTROY)
SIZES, SECONDS = range(2, 6), range(-2, 4)
"""The powers of ten on each axis."""
LEFT, TOP, PANEL, HEIGHT, GAP, LEGEND = 60, 36, 340, 300, 90, 110


def draw(results: Results) -> str:
    width, height = len(OPERATIONS) * (PANEL + GAP) + 10, TOP + HEIGHT + LEGEND
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">',
        "<title>Time against stack size, for wide graphs</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for index, operation in enumerate(OPERATIONS):
        parts.append(f'<g transform="translate({LEFT + index * (PANEL + GAP)} {TOP})">')
        parts += [*_axes(operation), *_lines(results, operation), "</g>"]
    return "\n".join([*parts, *_legend(), "</svg>\n"])


def _place(value: float, powers: range, length: float) -> float:
    return round((math.log10(value) - powers[0]) / (len(powers) - 1) * length, 1)


def _x(size: float) -> float:
    return _place(size, SIZES, PANEL)


def _y(seconds: float) -> float:
    return round(HEIGHT - _place(seconds, SECONDS, HEIGHT), 1)


def _text(x: float, y: float, anchor: str, text: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'


def _axes(operation: str) -> Iterator[str]:
    yield f'<text y="-14" font-size="14" font-weight="bold">{operation.capitalize()}</text>'
    yield _text(PANEL / 2, HEIGHT + 36, "middle", "resources")
    for size in (10**power for power in SIZES):
        yield f'<path d="M{_x(size)} 0v{HEIGHT}" stroke="#ddd"/>'
        yield _text(_x(size), HEIGHT + 18, "middle", f"{size:,}")
    for seconds in (10**power for power in SECONDS):
        yield f'<path d="M0 {_y(seconds)}h{PANEL}" stroke="#ddd"/>'
        yield _text(-8, _y(seconds) + 4, "end", f"{seconds:,g} s")


def _stroke(colour: str, dashes: str) -> str:
    return f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes or "none"}"'


def _lines(results: Results, operation: str) -> Iterator[str]:
    sizes = sorted({sample.case.size for sample in results.samples})
    for tool, provider, colour, dashes in SERIES:
        points = [
            (_x(size), _y(wall))
            for size in sizes
            if (wall := results.median(rows.Case(provider, size, "wide", tool), operation, "wall"))
        ]
        path = " ".join(f"{x},{y}" for x, y in points)
        yield f'<polyline points="{path}" {_stroke(colour, dashes)}/>'
        for x, y in points:
            yield f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>'


def _legend() -> Iterator[str]:
    for index, (tool, provider, colour, dashes) in enumerate(SERIES):
        line, column = divmod(index, 3)
        x, y = LEFT + column * 260, TOP + HEIGHT + 66 + line * 22
        yield f'<path d="M{x} {y - 4}h24" {_stroke(colour, dashes)}/>'
        yield _text(x + 32, y, "start", f"{tool} ({provider})")
