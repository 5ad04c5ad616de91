"""Declare infrastructure in Python, for the resmon daemon to build.

import resmon

def program() -> None:
    token = resmon.Resource("resmon:local:Random", "token")
    resmon.export("token", token.result)

resmon.run(program)
"""

from . import _requirements, config  # noqa: F401
from ._endpoint import Endpoint
from ._errors import ConfigError, DaemonError, Error
from ._launched import run
from ._options import Options, Policy, RunOptions, Timeouts
from ._output import (
    Input,
    Output,
    apply,
    concat,
    deferred,
    format,
    generated_name,
    output,
    secret,
    to_json,
)
from ._program import delete_first, export, info, is_dry_run, project_name, stack_name, warn
from ._resources import (
    Component,
    Handle,
    Provider,
    Ref,
    Resource,
    TypedResource,
    address_of,
    data,
    external,
    outputs_of,
    ref,
)
from ._stack import Result, RunError, Stack
from ._values import Withheld
from .v1.event_pb2 import Counts, Diagnostic, Event

__all__ = [
    "Component",
    "ConfigError",
    "Counts",
    "DaemonError",
    "Diagnostic",
    "Endpoint",
    "Error",
    "Event",
    "Handle",
    "Input",
    "Options",
    "Output",
    "Policy",
    "Provider",
    "Ref",
    "Resource",
    "Result",
    "RunError",
    "RunOptions",
    "Stack",
    "Timeouts",
    "TypedResource",
    "Withheld",
    "address_of",
    "apply",
    "concat",
    "config",
    "data",
    "deferred",
    "delete_first",
    "export",
    "external",
    "format",
    "generated_name",
    "info",
    "is_dry_run",
    "output",
    "outputs_of",
    "project_name",
    "ref",
    "run",
    "secret",
    "stack_name",
    "to_json",
    "warn",
]
