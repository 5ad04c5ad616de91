"""What a program can say and ask, besides declaring resources."""

from . import _pass, _source
from ._output import write_map
from ._resources import Handle, address_of
from .v1.event_pb2 import PASS_KIND_APPLY, SEVERITY_INFO, SEVERITY_WARNING, Severity


def export(name: str, value: object) -> None:
    """Adds to the stack's outputs."""
    with _pass.current().message() as message:
        write_map({name: value}, message.export.outputs)
        message.export.source.CopyFrom(_source.caller())


def delete_first(target: Handle | str) -> None:
    """Deletes dropped resources, by name, address or glob, before the creates declared after it."""
    with _pass.current().message() as message:
        message.delete_marker.target = address_of(target)
        message.delete_marker.source.CopyFrom(_source.caller())


def info(text: str) -> None:
    """Adds a note to the run's events."""
    _log(SEVERITY_INFO, text)


def warn(text: str) -> None:
    """Adds a warning to the run's events."""
    _log(SEVERITY_WARNING, text)


def project_name() -> str:
    return _pass.current().start.stack.project


def stack_name() -> str:
    return _pass.current().start.stack.stack


def is_dry_run() -> bool:
    """Whether this execution changes nothing. A program that asks is executed for every pass."""
    running = _pass.current()
    running.depends_on_pass = True
    return running.start.kind != PASS_KIND_APPLY


def _log(severity: Severity, text: str) -> None:
    with _pass.current().message() as message:
        message.log.severity, message.log.message = severity, text
        message.log.source.CopyFrom(_source.caller())
