from resmon.v1 import monitor_pb2 as _monitor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Language(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LANGUAGE_UNSPECIFIED: _ClassVar[Language]
    LANGUAGE_PYTHON: _ClassVar[Language]
    LANGUAGE_TYPESCRIPT: _ClassVar[Language]
    LANGUAGE_GO: _ClassVar[Language]

class TypeKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TYPE_KIND_UNSPECIFIED: _ClassVar[TypeKind]
    TYPE_KIND_DATA_SOURCE: _ClassVar[TypeKind]
    TYPE_KIND_EPHEMERAL: _ClassVar[TypeKind]

class Nesting(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NESTING_UNSPECIFIED: _ClassVar[Nesting]
    NESTING_SINGLE: _ClassVar[Nesting]
    NESTING_LIST: _ClassVar[Nesting]
    NESTING_SET: _ClassVar[Nesting]
    NESTING_MAP: _ClassVar[Nesting]
    NESTING_GROUP: _ClassVar[Nesting]
LANGUAGE_UNSPECIFIED: Language
LANGUAGE_PYTHON: Language
LANGUAGE_TYPESCRIPT: Language
LANGUAGE_GO: Language
TYPE_KIND_UNSPECIFIED: TypeKind
TYPE_KIND_DATA_SOURCE: TypeKind
TYPE_KIND_EPHEMERAL: TypeKind
NESTING_UNSPECIFIED: Nesting
NESTING_SINGLE: Nesting
NESTING_LIST: Nesting
NESTING_SET: Nesting
NESTING_MAP: Nesting
NESTING_GROUP: Nesting

class DescribeSchemaRequest(_message.Message):
    __slots__ = ("subject", "version", "workspace")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    subject: str
    version: str
    workspace: _monitor_pb2.Workspace
    def __init__(self, subject: _Optional[str] = ..., version: _Optional[str] = ..., workspace: _Optional[_Union[_monitor_pb2.Workspace, _Mapping]] = ...) -> None: ...

class DescribeSchemaResponse(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class GenerateClassesRequest(_message.Message):
    __slots__ = ("language", "provider", "types", "version", "workspace")
    LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    language: Language
    provider: str
    types: _containers.RepeatedScalarFieldContainer[str]
    version: str
    workspace: _monitor_pb2.Workspace
    def __init__(self, language: _Optional[_Union[Language, str]] = ..., provider: _Optional[str] = ..., types: _Optional[_Iterable[str]] = ..., version: _Optional[str] = ..., workspace: _Optional[_Union[_monitor_pb2.Workspace, _Mapping]] = ...) -> None: ...

class GenerateClassesResponse(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class GetSchemasRequest(_message.Message):
    __slots__ = ("provider", "version", "workspace", "source", "types")
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    provider: str
    version: str
    workspace: _monitor_pb2.Workspace
    source: str
    types: _containers.RepeatedCompositeFieldContainer[TypeName]
    def __init__(self, provider: _Optional[str] = ..., version: _Optional[str] = ..., workspace: _Optional[_Union[_monitor_pb2.Workspace, _Mapping]] = ..., source: _Optional[str] = ..., types: _Optional[_Iterable[_Union[TypeName, _Mapping]]] = ...) -> None: ...

class TypeName(_message.Message):
    __slots__ = ("kind", "name")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    kind: TypeKind
    name: str
    def __init__(self, kind: _Optional[_Union[TypeKind, str]] = ..., name: _Optional[str] = ...) -> None: ...

class GetSchemasResponse(_message.Message):
    __slots__ = ("settings", "types", "functions")
    class FunctionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: FunctionSchema
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[FunctionSchema, _Mapping]] = ...) -> None: ...
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    FUNCTIONS_FIELD_NUMBER: _ClassVar[int]
    settings: _containers.RepeatedCompositeFieldContainer[Attribute]
    types: _containers.RepeatedCompositeFieldContainer[TypeSchema]
    functions: _containers.MessageMap[str, FunctionSchema]
    def __init__(self, settings: _Optional[_Iterable[_Union[Attribute, _Mapping]]] = ..., types: _Optional[_Iterable[_Union[TypeSchema, _Mapping]]] = ..., functions: _Optional[_Mapping[str, FunctionSchema]] = ...) -> None: ...

class TypeSchema(_message.Message):
    __slots__ = ("attributes", "problem")
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    attributes: _containers.RepeatedCompositeFieldContainer[Attribute]
    problem: str
    def __init__(self, attributes: _Optional[_Iterable[_Union[Attribute, _Mapping]]] = ..., problem: _Optional[str] = ...) -> None: ...

class Attribute(_message.Message):
    __slots__ = ("name", "type", "nesting", "attributes", "block", "fewest", "most", "required", "computed", "read_only", "sensitive", "write_only")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    NESTING_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    FEWEST_FIELD_NUMBER: _ClassVar[int]
    MOST_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    COMPUTED_FIELD_NUMBER: _ClassVar[int]
    READ_ONLY_FIELD_NUMBER: _ClassVar[int]
    SENSITIVE_FIELD_NUMBER: _ClassVar[int]
    WRITE_ONLY_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    nesting: Nesting
    attributes: _containers.RepeatedCompositeFieldContainer[Attribute]
    block: bool
    fewest: int
    most: int
    required: bool
    computed: bool
    read_only: bool
    sensitive: bool
    write_only: bool
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., nesting: _Optional[_Union[Nesting, str]] = ..., attributes: _Optional[_Iterable[_Union[Attribute, _Mapping]]] = ..., block: bool = ..., fewest: _Optional[int] = ..., most: _Optional[int] = ..., required: bool = ..., computed: bool = ..., read_only: bool = ..., sensitive: bool = ..., write_only: bool = ...) -> None: ...

class FunctionSchema(_message.Message):
    __slots__ = ("parameters", "variadic", "return_type")
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    VARIADIC_FIELD_NUMBER: _ClassVar[int]
    RETURN_TYPE_FIELD_NUMBER: _ClassVar[int]
    parameters: _containers.RepeatedCompositeFieldContainer[Parameter]
    variadic: Parameter
    return_type: str
    def __init__(self, parameters: _Optional[_Iterable[_Union[Parameter, _Mapping]]] = ..., variadic: _Optional[_Union[Parameter, _Mapping]] = ..., return_type: _Optional[str] = ...) -> None: ...

class Parameter(_message.Message):
    __slots__ = ("name", "type", "allows_null")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ALLOWS_NULL_FIELD_NUMBER: _ClassVar[int]
    name: str
    type: str
    allows_null: bool
    def __init__(self, name: _Optional[str] = ..., type: _Optional[str] = ..., allows_null: bool = ...) -> None: ...
