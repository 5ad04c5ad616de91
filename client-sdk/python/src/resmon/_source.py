"""Finds the user's line, so that the daemon's errors can point at it."""

import functools
import os
import sys
from types import FrameType

from .v1.value_pb2 import SourcePosition

_PACKAGE = os.path.dirname(__file__) + os.sep
_NOT_THE_USERS = (_PACKAGE, os.path.dirname(functools.__file__) + os.sep, "<frozen ")


def caller(constructing: object = None) -> SourcePosition:
    """The nearest line outside this package, and outside the constructors of `constructing`."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (is_ours(frame) or _constructs(frame, constructing)):
        frame = frame.f_back
    if frame is None:
        return SourcePosition()
    return SourcePosition(file=shorten(frame.f_code.co_filename), line=frame.f_lineno)


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def users_place(frame: FrameType | None) -> str | None:
    """`FILE:LINE`, unless the frame is in the standard library or an installed package."""
    if frame is None:
        return None
    file = frame.f_code.co_filename
    if file.startswith(_NOT_THE_USERS) or f"-packages{os.sep}" in file:
        return None
    return f"{shorten(file)}:{frame.f_lineno}"


def _constructs(frame: FrameType, instance: object) -> bool:
    return (
        instance is not None
        and frame.f_code.co_name == "__init__"
        and frame.f_locals.get("self") is instance
    )


@functools.cache
def shorten(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep).encode(errors="backslashreplace").decode()
