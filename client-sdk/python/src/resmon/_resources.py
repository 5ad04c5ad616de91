"""Declaring resources. Nothing here waits for the daemon."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _pass, _source
from ._options import Options, checked
from ._output import Input, Output, Symbolic, plain, write, write_map
from .v1 import resource_pb2 as wire
from .v1.value_pb2 import Expression

if TYPE_CHECKING:
    from typing_extensions import Unpack

Inputs = Mapping[str, object]

_ADDRESS_LISTS = {"depends_on", "providers", "aliases", "replace_with", "after_delete_of"}


class Handle(Symbolic):
    """Names a resource. Its attributes are the resource's outputs, as are `handle["key"]`."""

    id: Output[str]

    def __init__(self, type: str, name: str, parent: Handle | None = None) -> None:
        if not isinstance(type, str) or not isinstance(name, str):
            raise TypeError("a resource's type and name must be strings, and cannot be outputs")
        if parent is not None and not isinstance(parent, Handle):
            raise TypeError("a parent must be a resource, or a `resmon.ref` to one")
        ancestors = parent._address.partition("::")[0] + "$" if parent else ""
        self._address: str = f"{ancestors}{type}::{plain(name)}"

    def _write(self, into: Expression) -> None:
        into.reference.resource = self._address


class Ref(Handle):
    """A handle on which a type checker allows any attribute."""

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Output[Any]: ...


class TypedResource(Handle):
    """The base for classes that declare their outputs, as in `arn: Output[str]`."""

    _kind = wire.RESOURCE_KIND_MANAGED

    def __init__(
        self, type: str, name: str, inputs: Inputs | None = None, **options: Unpack[Options]
    ) -> None:
        _register(self, self._kind, type, name, inputs, options)


class Resource(TypedResource, Ref):
    """An object that a provider creates, updates and deletes.

    `type` is `package:module:Name`, or a Terraform type such as `aws_vpc`.
    """


class Provider(Resource):
    """A provider with settings of its own, for the option `providers`."""

    _kind = wire.RESOURCE_KIND_PROVIDER

    def __init__(
        self, package: str, name: str, settings: Inputs | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(f"pulumi:providers:{package}", name, settings, **options)


class Component(Resource):
    """A group of resources: those that name it as their `parent`."""

    _kind = wire.RESOURCE_KIND_COMPONENT

    def close(self, /, **outputs: object) -> None:
        """Says that all of its children are declared, and gives its outputs."""
        with _pass.current().message() as message:
            message.close_component.component = self._address
            write_map(outputs, message.close_component.outputs)


def ref(type: str, name: str, *, parent: Handle | None = None) -> Ref:
    """Names a resource that is declared elsewhere in the program, perhaps further on."""
    return Ref(type, name, parent)


def external(
    type: str, name: str, id: Input[str], inputs: Inputs | None = None, **options: Unpack[Options]
) -> Ref:
    """Someone else's object, which is read on every run and never changed."""
    handle = Ref.__new__(Ref)
    _register(handle, wire.RESOURCE_KIND_EXTERNAL, type, name, inputs, options, id)
    return handle


def data(type: str, name: str, inputs: Inputs | None = None, **options: Unpack[Options]) -> Ref:
    """Calls a data source or provider function. Its result is its outputs, and is not stored."""
    handle = Ref.__new__(Ref)
    _register(handle, wire.RESOURCE_KIND_FUNCTION, type, name, inputs, options)
    return handle


def outputs_of(stack: Input[str]) -> Output[dict[str, Any]]:
    """The outputs of `STACK` or `PROJECT/STACK`, which may be this one."""
    name = f"outputs-{_pass.current().next_id()}"
    return data("resmon:index:StackOutputs", name, {"name": stack})["outputs"]


def address_of(resource: Handle | str) -> str:
    """`TYPE::NAME`, as commands and run options take it."""
    if isinstance(resource, Handle):
        return resource._address
    if isinstance(resource, str):
        return resource
    raise TypeError(f"expected a resource or its address, not `{type(resource).__name__}`")


def _register(
    handle: Handle,
    kind: wire.ResourceKind,
    type: str,
    name: str,
    inputs: Inputs | None,
    options: Options,
    id: Input[str] | None = None,
) -> None:
    """Also initializes the handle, so that a bad name fails the pass as a bad input does."""
    with _pass.current().message() as message:
        Handle.__init__(handle, type, name, options.get("parent"))
        if inputs is not None and not isinstance(inputs, Mapping):
            raise TypeError("a resource's inputs must be a dict, though its values may be outputs")
        registration = message.register
        registration.kind, registration.type, registration.name = kind, type, name
        registration.source.CopyFrom(_source.caller(handle))
        write_map(inputs or {}, registration.inputs)
        if id is not None:
            write(id, registration.id)
        if options:
            _write_options(options, registration)


def _write_options(options: Options, into: wire.Registration) -> None:
    fields = checked(options, Options)
    into.parent = address_of(fields.pop("parent", ""))
    for name in _ADDRESS_LISTS & fields.keys():
        fields[name] = [address_of(resource) for resource in fields[name]]
    if "deleted_with" in fields:
        fields["deleted_with"] = address_of(fields["deleted_with"])
    trigger = fields.pop("replacement_trigger", None)
    into.options.CopyFrom(wire.ResourceOptions(**fields))
    if trigger is not None:
        write(trigger, into.options.replacement_trigger)
