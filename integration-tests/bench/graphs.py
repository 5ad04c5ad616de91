"""The graphs that every tool is given."""

import base64
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

FIELDS, FIELD_BYTES = 10, 46
KEY_BYTES = 2400
LAYERS = 10
LANE_STEPS, SLOW_SECONDS, QUICK_SECONDS = 4, 3.0, 0.1
STACK_LAYERS, STACK_SECONDS = 5, (6, 6, 7, 7, 8, 9, 10, 12, 14, 18)


@dataclass
class Node:
    name: str
    fields: dict[str, str]
    needs: list[str]
    later: list[str] = field(default_factory=list)
    """Links that close a cycle."""
    secret: bool = False
    parent: str | None = None
    depends_on: str | None = None
    """A component."""
    after_delete_of: str | None = None


Graph = list[Node]


def build(shape: str, size: int, time_scale: float = 1) -> Graph:
    """Each node has 1 KB of random text, and comes after those that it needs."""
    text = random.Random(0)
    graph = [
        Node(
            f"r{index}",
            {f"field{key}": text.randbytes(FIELD_BYTES).hex() for key in range(FIELDS)},
            [f"r{need}" for need in sorted(_needs(shape, index, size))],
        )
        for index in range(size)
    ]
    for index, node in enumerate(graph):
        if shape == "cycles" and index % 2 == 0 and index + 1 < size:
            node.later.append(f"r{index + 1}")
        if shape in ("keys", "secret keys"):
            node.fields = {"key": base64.encodebytes(text.randbytes(KEY_BYTES)).decode()}
            node.secret = shape == "secret keys"
        if shape == "component" and index < size // 2:
            node.parent = "group"
        elif shape == "component":
            node.depends_on = "group"
        if shape == "slow":
            node.fields["delay"] = f"{time_scale:f}s"
        if shape == "stacks":
            # Each layer has the same durations, in an order of its own.
            layer, place = divmod(index, len(STACK_SECONDS))
            order = random.Random(layer).sample(STACK_SECONDS, len(STACK_SECONDS))
            node.fields["delay"] = f"{order[place] * time_scale:f}s"
        if shape == "uneven":
            # Each lane is slow at a different step, which costs most where work goes in waves.
            lane, step = divmod(index, LANE_STEPS)
            seconds = SLOW_SECONDS if step == lane % LANE_STEPS else QUICK_SECONDS
            node.fields["delay"] = f"{seconds * time_scale:f}s"
    return graph


def _needs(shape: str, index: int, size: int) -> set[int]:
    match shape:
        case "wide" | "slow" | "keys" | "secret keys" | "component" | "count" | "vpc":
            return set()
        case "layered" | "stacks":
            width = max(size // (STACK_LAYERS if shape == "stacks" else LAYERS), 1)
            layer, place = divmod(index, width)
            return {(layer - 1) * width + (place + step) % width for step in (0, 1) if layer}
        case "chain":
            return {index - 1} if index else set()
        case "cycles":
            return {index - 1} if index % 2 else set()
        case "uneven":
            return {index - 1} if index % LANE_STEPS else set()
    raise ValueError(f"there is no shape `{shape}`")


def rename(graph: Graph, *, after_deletes: bool) -> None:
    for node, pattern in zip(graph, patterns(graph), strict=True):
        node.after_delete_of = pattern if after_deletes else None
        node.name, node.needs = (f"new-{node.name}", [f"new-{need}" for need in node.needs])


def patterns(graph: Graph) -> list[str]:
    """One for each node: names and globs in turn."""
    return [f"*::{node.name}" if index % 2 else node.name for index, node in enumerate(graph)]


def write(graph: Graph, path: Path) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(vars(node)) + "\n" for node in graph)


def depth(graph: Graph) -> int:
    """How many operations must follow one another. Closing a cycle is one more."""
    return int(_longest_path(graph, lambda _: 1)) + any(node.later for node in graph)


def critical_path(graph: Graph) -> float:
    """The seconds that the provider sleeps along the slowest path."""
    return _longest_path(graph, _delay)


def layer_by_layer(graph: Graph) -> float:
    """The same, if each layer had to wait for all of the one before."""
    layers: dict[str, int] = {}
    slowest: dict[int, float] = {}
    for node in graph:
        layer = layers[node.name] = 1 + max((layers[need] for need in node.needs), default=0)
        slowest[layer] = max(slowest.get(layer, 0), _delay(node))
    return sum(slowest.values())


def _delay(node: Node) -> float:
    return float(node.fields.get("delay", "0s")[:-1])


def _longest_path(graph: Graph, cost: Callable[[Node], float]) -> float:
    ends: dict[str, float] = {}
    for node in graph:
        ends[node.name] = cost(node) + max((ends[need] for need in node.needs), default=0)
    return max(ends.values())
