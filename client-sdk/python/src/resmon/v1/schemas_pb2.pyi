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
LANGUAGE_UNSPECIFIED: Language
LANGUAGE_PYTHON: Language
LANGUAGE_TYPESCRIPT: Language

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
