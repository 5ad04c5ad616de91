"""Outputs: expressions that the daemon evaluates once what they read exists."""

from __future__ import annotations

import enum
import math
import os
import string
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeAlias, TypeVar, overload

from . import _pass, _source, _values
from .v1.resource_pb2 import RESOURCE_KIND_LOCAL
from .v1.value_pb2 import Expression, SourcePosition, Value

if TYPE_CHECKING:
    from google.protobuf.internal.containers import MessageMap

T = TypeVar("T")
U = TypeVar("U")
T_co = TypeVar("T_co", covariant=True)

_CALLBACK_TYPE = "resmon:index:Callback"
# `repr` has to work, for debuggers, and `str([output])` calls it. So inputs are searched for this.
_REPR_PREFIX = "<resmon.Output "
_NOT_A_STRING = (
    "an output is not a string, since its value may not exist yet: "
    "use `resmon.format`, `resmon.to_json` or `output.apply`"
)
_NOT_KNOWN = "an output's value may not exist yet: test, compare or loop over it in `output.apply`"


class Symbolic:
    """What resources and outputs share: each stands for a value that only the daemon has."""

    __slots__ = ()

    def _write(self, into: Expression) -> None:
        raise NotImplementedError

    def __getitem__(self, key: str | int) -> Output[Any]:
        selected = Expression()
        self._write(selected)
        _select(selected, key)
        return Output(selected)

    if not TYPE_CHECKING:  # A typed resource has only the attributes that it declares.

        def __getattr__(self, key):
            if key.startswith("_"):
                raise AttributeError(key)
            return self[key]

        def __add__(self, other):
            raise TypeError(_NOT_A_STRING)

        __radd__ = __add__

    def __str__(self) -> NoReturn:
        raise TypeError(_NOT_A_STRING)

    def __format__(self, spec: str) -> NoReturn:
        raise TypeError(_NOT_A_STRING)

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        """`yaml.dump` would write out what this returns."""
        raise TypeError(_NOT_A_STRING)

    def __copy__(self: T) -> T:
        return self

    def __deepcopy__(self: T, memo: object) -> T:
        return self

    def __iter__(self) -> NoReturn:
        raise TypeError(_NOT_KNOWN)

    def __repr__(self) -> str:
        whole = expression(self)
        if not whole.HasField("reference"):
            return f"{_REPR_PREFIX}{whole.WhichOneof('kind')}>"
        keys = (part.key if part.HasField("key") else part.index for part in whole.reference.path)
        return f"{_REPR_PREFIX}{whole.reference.resource}{''.join(f'[{key!r}]' for key in keys)}>"


class Output(Symbolic, Generic[T_co]):
    """A value that may not exist yet. `output.key` and `output[0]` select a part of it."""

    __slots__ = ("_expression",)

    def __init__(self, expression: Expression) -> None:
        self._expression = expression

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Output[Any]: ...

    @overload
    def apply(self, callback: Callable[[T_co], Output[U]]) -> Output[U]: ...
    @overload
    def apply(self, callback: Callable[[T_co], U]) -> Output[U]: ...
    def apply(self, callback: Callable[[T_co], Any]) -> Output[Any]:
        """Computes on the value once it exists. See `resmon.apply`."""
        return apply(callback, self)

    def optional(self) -> Output[T_co | None]:
        """Gives None, in place of an error, if the path does not exist."""
        copy = inner = expression(self)
        while inner.HasField("secret"):
            inner = inner.secret
        if not inner.HasField("reference"):
            raise TypeError("only a path into a resource's outputs can be optional")
        inner.reference.optional = True
        return Output(copy)

    def _write(self, into: Expression) -> None:
        into.CopyFrom(self._expression)

    def __bool__(self) -> NoReturn:
        raise TypeError(_NOT_KNOWN)

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError(_NOT_KNOWN)

    def __hash__(self) -> NoReturn:
        """Or `sizes.get(output, default)` would always give the default."""
        raise TypeError(_NOT_KNOWN)


#: A value, or an output that will be one.
Input: TypeAlias = T | Output[T]


def output(value: object) -> Output[Any]:
    """Makes one output of a value with outputs anywhere in it, or of all of a resource's."""
    return Output(expression(value))


def secret(value: Input[T]) -> Output[T]:
    """Marks a value as secret, and with it all that is computed from it."""
    result = Expression()
    write(value, result.secret)
    return Output(result)


def concat(*parts: object) -> Output[str]:
    """Joins strings, numbers and booleans, or outputs of those, into a string."""
    result = Expression()
    result.concat.SetInParent()
    for part in parts:
        write(part, result.concat.items.add())
    return Output(result)


def format(template: str, /, *args: object, **kwargs: object) -> Output[str]:
    """`str.format` for outputs: `format("https://{}/", site.host)`."""
    formatter = string.Formatter()
    parts: list[object] = []
    position = 0
    for text, field, spec, conversion in formatter.parse(template):
        parts.append(text)
        if field is None:
            continue
        if not field or field[0] in ".[":
            field, position = f"{position}{field}", position + 1
        value, _ = formatter.get_field(field, args, kwargs)
        if value is None:  # As for an output that turns out to be null.
            raise TypeError(f"the field `{{{field}}}` is None, which cannot go into a string")
        if not isinstance(value, Symbolic):
            value = formatter.format_field(formatter.convert_field(value, conversion), spec or "")
        elif spec or conversion:
            raise ValueError("an output takes no format spec or conversion: use `output.apply`")
        parts.append(value)
    return concat(*parts)


def to_json(value: object) -> Output[str]:
    """The value as compact JSON with sorted keys. It may have outputs anywhere in it."""
    result = Expression()
    write(value, result.json)
    return Output(result)


def generated_name(prefix: str = "") -> Output[str]:
    """A unique name for the resource whose inputs hold it, stable while its object lives."""
    result = Expression()
    result.generated_name.prefix = plain(prefix)
    return Output(result)


def deferred(value: Input[T], initial: Input[T] | None = None) -> Output[T]:
    """A link that a cycle may cut: its holder is created with `initial`, and updated later."""
    result = Expression()
    write(value, result.deferred.value)
    write(initial, result.deferred.initial)
    return Output(result)


def apply(callback: Callable[..., object], /, *values: object) -> Output[Any]:
    """Calls `callback(*values)` once they all exist, and stands for what it returns.

    The result is secret if any value is, and depends on all that they do. Callbacks run one at a
    time, after the program has returned. A preview skips those whose values it cannot know.
    """
    running = _pass.current()
    awaited, source = expression(values), _source.caller()
    name = f"callback-{running.next_id()}"

    def resume(answer: Value | None) -> None:
        if answer is None:
            running.skipped.append(source)
            result = awaited  # It has failed, so the daemon skips whatever reads the result.
        elif _values.contains(answer, "unknown"):
            running.skipped.append(source)
            result = Expression(unknown={})
        else:
            result = expression(running.watch.invoke(callback, *_values.decode(answer)))
        if answer is not None and _values.contains(answer, "secret"):
            result = secret(Output(result))._expression
        _publish(running, name, result, awaited, source)

    running.wait_for(awaited, source, resume)
    return Output(Expression(reference={"resource": f"{_CALLBACK_TYPE}::{name}"}))["value"]


def _publish(
    running: _pass.Pass, name: str, result: Expression, awaited: Expression, source: SourcePosition
) -> None:
    with running.message() as message:
        local = message.register
        local.kind, local.type, local.name = RESOURCE_KIND_LOCAL, _CALLBACK_TYPE, name
        local.source.CopyFrom(source)
        local.inputs["value"].CopyFrom(result)
        local.inputs["argument"].CopyFrom(awaited)  # So that readers depend on what it read.


def _select(whole: Expression, key: str | int) -> None:
    """Narrows an expression, in place, to one of its parts."""
    if isinstance(key, bool) or not isinstance(key, (str, int)):
        raise TypeError("a key must be a string or an index: for others, use `resmon.apply`")
    if isinstance(key, int) and key < 0:
        raise IndexError("an output cannot be indexed from its end: use `output.apply`")
    match whole.WhichOneof("kind"), key:
        case "reference", str():
            whole.reference.path.add().key = key
        case "reference", int():
            whole.reference.path.add().index = key
        case "secret", _:
            _select(whole.secret, key)
        case "map", str() if key in whole.map.entries:
            whole.CopyFrom(expression(Output(whole.map.entries[key])))
        case "list", int() if key < len(whole.list.items):
            whole.CopyFrom(expression(Output(whole.list.items[key])))
        case _:
            raise TypeError(f"this output has no part {key!r}: select first, or use `output.apply`")


def expression(value: object) -> Expression:
    result = Expression()
    write(value, result)
    return result


def write(value: object, into: Expression) -> None:
    match value:
        case str():
            into.string_value = plain(value)
        case Symbolic():
            value._write(into)
        case dict():  # The commonest come first. `Mapping()`, below, is slow to test for.
            _write_mapping(value, into)
        case enum.Enum() if not isinstance(value, _values.Withheld):
            write(value.value, into)
        case None:
            into.null_value.SetInParent()
        case bool():
            into.bool_value = value
        case int() if -(2**63) <= value < 2**63:
            into.int_value = value
        case float() if math.isfinite(value):
            into.float_value = value
        case int() | Decimal() if Decimal(value).is_finite():
            into.decimal_value = str(Decimal(value))
        case float() | Decimal():
            raise ValueError(f"{value} cannot be sent: a number must be finite")
        case Mapping():
            _write_mapping(value, into)
        case Sequence() if not isinstance(value, bytes | bytearray | memoryview):
            into.list.SetInParent()
            for item in value:
                write(item, into.list.items.add())
        case os.PathLike():
            write(os.fspath(value), into)
        case _:
            raise TypeError(
                f"a value of type `{type(value).__name__}` cannot be sent: "
                "use strings, numbers, booleans, None, lists, dicts and outputs"
            )


def write_map(values: Mapping[str, object], into: MessageMap[str, Expression]) -> None:
    for key, value in values.items():
        if not isinstance(key, str):
            raise TypeError(f"a key must be a string, not `{type(key).__name__}`")
        write(value, into[plain(key)])


def _write_mapping(values: Mapping[str, object], into: Expression) -> None:
    if values:
        write_map(values, into.map.entries)
    else:
        into.map.SetInParent()


def plain(text: str) -> str:
    if _REPR_PREFIX in text:
        raise TypeError(_NOT_A_STRING)
    return text
