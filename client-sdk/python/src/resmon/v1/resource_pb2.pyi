from resmon.v1 import value_pb2 as _value_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ResourceKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESOURCE_KIND_UNSPECIFIED: _ClassVar[ResourceKind]
    RESOURCE_KIND_MANAGED: _ClassVar[ResourceKind]
    RESOURCE_KIND_COMPONENT: _ClassVar[ResourceKind]
    RESOURCE_KIND_PROVIDER: _ClassVar[ResourceKind]
    RESOURCE_KIND_EXTERNAL: _ClassVar[ResourceKind]
    RESOURCE_KIND_FUNCTION: _ClassVar[ResourceKind]
    RESOURCE_KIND_LOCAL: _ClassVar[ResourceKind]
RESOURCE_KIND_UNSPECIFIED: ResourceKind
RESOURCE_KIND_MANAGED: ResourceKind
RESOURCE_KIND_COMPONENT: ResourceKind
RESOURCE_KIND_PROVIDER: ResourceKind
RESOURCE_KIND_EXTERNAL: ResourceKind
RESOURCE_KIND_FUNCTION: ResourceKind
RESOURCE_KIND_LOCAL: ResourceKind

class Registration(_message.Message):
    __slots__ = ("kind", "type", "name", "parent", "inputs", "options", "source", "id")
    class InputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Expression
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ...) -> None: ...
    KIND_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    kind: ResourceKind
    type: str
    name: str
    parent: str
    inputs: _containers.MessageMap[str, _value_pb2.Expression]
    options: ResourceOptions
    source: _value_pb2.SourcePosition
    id: _value_pb2.Expression
    def __init__(self, kind: _Optional[_Union[ResourceKind, str]] = ..., type: _Optional[str] = ..., name: _Optional[str] = ..., parent: _Optional[str] = ..., inputs: _Optional[_Mapping[str, _value_pb2.Expression]] = ..., options: _Optional[_Union[ResourceOptions, _Mapping]] = ..., source: _Optional[_Union[_value_pb2.SourcePosition, _Mapping]] = ..., id: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ...) -> None: ...

class ResourceOptions(_message.Message):
    __slots__ = ("depends_on", "providers", "provider_version", "aliases", "protect", "retain_on_delete", "deleted_with", "replace_with", "replacement_trigger", "ignore_changes", "replace_on_changes", "delete_before_replace", "delete_before_create", "after_delete_of", "import_id", "secret_outputs", "timeouts", "input_dependencies", "replace_triggered_by", "ephemeral_inputs", "after_create", "may_fail")
    class InputDependenciesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Addresses
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Addresses, _Mapping]] = ...) -> None: ...
    DEPENDS_ON_FIELD_NUMBER: _ClassVar[int]
    PROVIDERS_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_VERSION_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    PROTECT_FIELD_NUMBER: _ClassVar[int]
    RETAIN_ON_DELETE_FIELD_NUMBER: _ClassVar[int]
    DELETED_WITH_FIELD_NUMBER: _ClassVar[int]
    REPLACE_WITH_FIELD_NUMBER: _ClassVar[int]
    REPLACEMENT_TRIGGER_FIELD_NUMBER: _ClassVar[int]
    IGNORE_CHANGES_FIELD_NUMBER: _ClassVar[int]
    REPLACE_ON_CHANGES_FIELD_NUMBER: _ClassVar[int]
    DELETE_BEFORE_REPLACE_FIELD_NUMBER: _ClassVar[int]
    DELETE_BEFORE_CREATE_FIELD_NUMBER: _ClassVar[int]
    AFTER_DELETE_OF_FIELD_NUMBER: _ClassVar[int]
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    SECRET_OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    INPUT_DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    REPLACE_TRIGGERED_BY_FIELD_NUMBER: _ClassVar[int]
    EPHEMERAL_INPUTS_FIELD_NUMBER: _ClassVar[int]
    AFTER_CREATE_FIELD_NUMBER: _ClassVar[int]
    MAY_FAIL_FIELD_NUMBER: _ClassVar[int]
    depends_on: _containers.RepeatedScalarFieldContainer[str]
    providers: _containers.RepeatedScalarFieldContainer[str]
    provider_version: str
    aliases: _containers.RepeatedScalarFieldContainer[str]
    protect: bool
    retain_on_delete: bool
    deleted_with: str
    replace_with: _containers.RepeatedScalarFieldContainer[str]
    replacement_trigger: _value_pb2.Expression
    ignore_changes: _containers.RepeatedScalarFieldContainer[str]
    replace_on_changes: _containers.RepeatedScalarFieldContainer[str]
    delete_before_replace: bool
    delete_before_create: bool
    after_delete_of: _containers.RepeatedScalarFieldContainer[str]
    import_id: str
    secret_outputs: _containers.RepeatedScalarFieldContainer[str]
    timeouts: Timeouts
    input_dependencies: _containers.MessageMap[str, Addresses]
    replace_triggered_by: _containers.RepeatedCompositeFieldContainer[_value_pb2.Reference]
    ephemeral_inputs: _containers.RepeatedScalarFieldContainer[str]
    after_create: bool
    may_fail: bool
    def __init__(self, depends_on: _Optional[_Iterable[str]] = ..., providers: _Optional[_Iterable[str]] = ..., provider_version: _Optional[str] = ..., aliases: _Optional[_Iterable[str]] = ..., protect: bool = ..., retain_on_delete: bool = ..., deleted_with: _Optional[str] = ..., replace_with: _Optional[_Iterable[str]] = ..., replacement_trigger: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ..., ignore_changes: _Optional[_Iterable[str]] = ..., replace_on_changes: _Optional[_Iterable[str]] = ..., delete_before_replace: bool = ..., delete_before_create: bool = ..., after_delete_of: _Optional[_Iterable[str]] = ..., import_id: _Optional[str] = ..., secret_outputs: _Optional[_Iterable[str]] = ..., timeouts: _Optional[_Union[Timeouts, _Mapping]] = ..., input_dependencies: _Optional[_Mapping[str, Addresses]] = ..., replace_triggered_by: _Optional[_Iterable[_Union[_value_pb2.Reference, _Mapping]]] = ..., ephemeral_inputs: _Optional[_Iterable[str]] = ..., after_create: bool = ..., may_fail: bool = ...) -> None: ...

class Addresses(_message.Message):
    __slots__ = ("addresses",)
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    addresses: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, addresses: _Optional[_Iterable[str]] = ...) -> None: ...

class Timeouts(_message.Message):
    __slots__ = ("create", "update", "delete")
    CREATE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    create: float
    update: float
    delete: float
    def __init__(self, create: _Optional[float] = ..., update: _Optional[float] = ..., delete: _Optional[float] = ...) -> None: ...

class CloseComponent(_message.Message):
    __slots__ = ("component", "outputs")
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Expression
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ...) -> None: ...
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    component: str
    outputs: _containers.MessageMap[str, _value_pb2.Expression]
    def __init__(self, component: _Optional[str] = ..., outputs: _Optional[_Mapping[str, _value_pb2.Expression]] = ...) -> None: ...

class DeleteMarker(_message.Message):
    __slots__ = ("target", "source")
    TARGET_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    target: str
    source: _value_pb2.SourcePosition
    def __init__(self, target: _Optional[str] = ..., source: _Optional[_Union[_value_pb2.SourcePosition, _Mapping]] = ...) -> None: ...
