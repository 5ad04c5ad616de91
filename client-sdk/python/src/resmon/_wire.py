"""Reading the daemon's messages."""

import threading
from typing import TypeVar

from google.protobuf.internal import api_implementation
from google.protobuf.message import DecodeError, Message

from ._errors import DaemonError

M = TypeVar("M", bound=Message)

_lifting = threading.Lock()


def parse(kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError:
        return _parse_deep(kind, data)


def _parse_deep(kind: type[M], data: bytes) -> M:
    """protobuf stops at 100 messages, which is about 30 levels of a value.

    Its switch for that is for the whole process, so it is on only for as long as this takes.
    """
    native = getattr(api_implementation, "_c_module", None)
    lift_limit = getattr(native, "SetAllowOversizeProtos", lambda _: None)
    with _lifting:
        lift_limit(True)
        try:
            return kind.FromString(data)
        except DecodeError as error:
            raise DaemonError(
                "cannot read a message from the daemon. This build of protobuf may refuse a value "
                "that is nested more than about 30 deep: pass such a one through `resmon.to_json`"
            ) from error
        finally:
            lift_limit(False)
