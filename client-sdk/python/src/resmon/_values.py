"""Turns the daemon's values into Python's."""

import enum
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from .v1.value_pb2 import Value


class Withheld(enum.Enum):
    """Stands in a run's outputs for a value that the daemon did not send."""

    SECRET = "secret"
    UNKNOWN = "unknown"


def decode(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case None:
            return Withheld.SECRET
        case "unknown":
            return Withheld.UNKNOWN
        case "null_value":
            return None
        case "secret":
            return decode(value.secret)
        case "list":
            return [decode(item) for item in value.list.items]
        case "map":
            return decode_map(value.map.entries.items())
        case "decimal_value":
            number = Decimal(value.decimal_value)
            return int(number) if value.decimal_value.lstrip("-").isdigit() else number
        case "float_value" if value.float_value.is_integer():
            # The daemon keeps 10**23 as 1e23, which has the same digits but is another number.
            return int(Decimal(repr(value.float_value)))
        case kind:
            return getattr(value, kind)


def decode_map(entries: Iterable[tuple[str, Value]]) -> dict[str, Any]:
    """Sorts by key, since a callback must see the same order in every pass."""
    return {key: decode(value) for key, value in sorted(entries, key=lambda entry: entry[0])}


def contains(value: Value, wanted: str) -> bool:
    """Whether the value, or any part of it, is of the `wanted` kind."""
    match value.WhichOneof("kind"):
        case kind if kind == wanted:
            return True
        case "secret":
            return contains(value.secret, wanted)
        case "list":
            return any(contains(item, wanted) for item in value.list.items)
        case "map":
            return any(contains(item, wanted) for item in value.map.entries.values())
        case _:
            return False
