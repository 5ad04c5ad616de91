"""Finds the user's line, so that the daemon's errors can point at it."""

import functools
import os
import sys
from types import FrameType

from .v1.value_pb2 import SourcePosition

_PACKAGE = os.path.dirname(__file__) + os.sep


def caller(constructing: object = None) -> SourcePosition:
    """The nearest line outside this package, and outside the constructors of `constructing`."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (is_ours(frame) or _constructs(frame, constructing)):
        frame = frame.f_back
    if frame is None:
        return SourcePosition()
    return SourcePosition(file=_shorten(frame.f_code.co_filename), line=frame.f_lineno)


def is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def _constructs(frame: FrameType, instance: object) -> bool:
    return (
        instance is not None
        and frame.f_code.co_name == "__init__"
        and frame.f_locals.get("self") is instance
    )


@functools.cache
def _shorten(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep)
