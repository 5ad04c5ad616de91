from resmon.v1 import event_pb2 as _event_pb2
from resmon.v1 import monitor_pb2 as _monitor_pb2
from resmon.v1 import resource_pb2 as _resource_pb2
from resmon.v1 import value_pb2 as _value_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PendingReason(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PENDING_REASON_UNSPECIFIED: _ClassVar[PendingReason]
    PENDING_REASON_MARKED: _ClassVar[PendingReason]
    PENDING_REASON_QUEUED: _ClassVar[PendingReason]
    PENDING_REASON_REPLACED: _ClassVar[PendingReason]
    PENDING_REASON_VACANT: _ClassVar[PendingReason]
    PENDING_REASON_CREATE_IN_DOUBT: _ClassVar[PendingReason]
    PENDING_REASON_UPDATE_IN_DOUBT: _ClassVar[PendingReason]
    PENDING_REASON_DELETE_IN_DOUBT: _ClassVar[PendingReason]

class StateFormat(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STATE_FORMAT_UNSPECIFIED: _ClassVar[StateFormat]
    STATE_FORMAT_TFSTATE: _ClassVar[StateFormat]
PENDING_REASON_UNSPECIFIED: PendingReason
PENDING_REASON_MARKED: PendingReason
PENDING_REASON_QUEUED: PendingReason
PENDING_REASON_REPLACED: PendingReason
PENDING_REASON_VACANT: PendingReason
PENDING_REASON_CREATE_IN_DOUBT: PendingReason
PENDING_REASON_UPDATE_IN_DOUBT: PendingReason
PENDING_REASON_DELETE_IN_DOUBT: PendingReason
STATE_FORMAT_UNSPECIFIED: StateFormat
STATE_FORMAT_TFSTATE: StateFormat

class GetStoreRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStoreResponse(_message.Message):
    __slots__ = ("identity", "name")
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    identity: str
    name: str
    def __init__(self, identity: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class CreateStackRequest(_message.Message):
    __slots__ = ("stack",)
    STACK_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ...) -> None: ...

class CreateStackResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListStacksRequest(_message.Message):
    __slots__ = ("project", "stack")
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    project: str
    stack: str
    def __init__(self, project: _Optional[str] = ..., stack: _Optional[str] = ...) -> None: ...

class ListStacksResponse(_message.Message):
    __slots__ = ("stacks",)
    STACKS_FIELD_NUMBER: _ClassVar[int]
    stacks: _containers.RepeatedCompositeFieldContainer[StackInfo]
    def __init__(self, stacks: _Optional[_Iterable[_Union[StackInfo, _Mapping]]] = ...) -> None: ...

class StackInfo(_message.Message):
    __slots__ = ("name", "entries", "updated_ms", "problem", "terraform_workspace", "kept_runs", "tags")
    class TagsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    UPDATED_MS_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    TERRAFORM_WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    KEPT_RUNS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    name: _value_pb2.StackName
    entries: int
    updated_ms: int
    problem: str
    terraform_workspace: str
    kept_runs: int
    tags: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., entries: _Optional[int] = ..., updated_ms: _Optional[int] = ..., problem: _Optional[str] = ..., terraform_workspace: _Optional[str] = ..., kept_runs: _Optional[int] = ..., tags: _Optional[_Mapping[str, str]] = ...) -> None: ...

class RemoveStackRequest(_message.Message):
    __slots__ = ("stack", "force")
    STACK_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    force: bool
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., force: bool = ...) -> None: ...

class RemoveStackResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RenameStackRequest(_message.Message):
    __slots__ = ("stack", "new_name", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    NEW_NAME_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    new_name: _value_pb2.StackName
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., new_name: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class RenameStackResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RestoreStackRequest(_message.Message):
    __slots__ = ("stack", "run_id", "force", "preview", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    run_id: str
    force: bool
    preview: bool
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., run_id: _Optional[str] = ..., force: bool = ..., preview: bool = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class RestoreStackResponse(_message.Message):
    __slots__ = ("returning", "forgotten", "changed", "unmarked")
    RETURNING_FIELD_NUMBER: _ClassVar[int]
    FORGOTTEN_FIELD_NUMBER: _ClassVar[int]
    CHANGED_FIELD_NUMBER: _ClassVar[int]
    UNMARKED_FIELD_NUMBER: _ClassVar[int]
    returning: _containers.RepeatedScalarFieldContainer[str]
    forgotten: _containers.RepeatedScalarFieldContainer[str]
    changed: _containers.RepeatedScalarFieldContainer[str]
    unmarked: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, returning: _Optional[_Iterable[str]] = ..., forgotten: _Optional[_Iterable[str]] = ..., changed: _Optional[_Iterable[str]] = ..., unmarked: _Optional[_Iterable[str]] = ...) -> None: ...

class SetRetentionRequest(_message.Message):
    __slots__ = ("stack", "kept_runs", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    KEPT_RUNS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    kept_runs: int
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., kept_runs: _Optional[int] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class SetRetentionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SetTagRequest(_message.Message):
    __slots__ = ("stack", "name", "value", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    name: str
    value: str
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., name: _Optional[str] = ..., value: _Optional[str] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class SetTagResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetConfigKeyRequest(_message.Message):
    __slots__ = ("stack",)
    STACK_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ...) -> None: ...

class GetConfigKeyResponse(_message.Message):
    __slots__ = ("key",)
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: bytes
    def __init__(self, key: _Optional[bytes] = ...) -> None: ...

class GetOutputsRequest(_message.Message):
    __slots__ = ("stack", "show_secrets")
    STACK_FIELD_NUMBER: _ClassVar[int]
    SHOW_SECRETS_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    show_secrets: bool
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., show_secrets: bool = ...) -> None: ...

class GetOutputsResponse(_message.Message):
    __slots__ = ("outputs",)
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.MessageMap[str, _value_pb2.Value]
    def __init__(self, outputs: _Optional[_Mapping[str, _value_pb2.Value]] = ...) -> None: ...

class ListEntriesRequest(_message.Message):
    __slots__ = ("stack", "resource", "with_values", "show_secrets", "workspace")
    STACK_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    WITH_VALUES_FIELD_NUMBER: _ClassVar[int]
    SHOW_SECRETS_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    resource: str
    with_values: bool
    show_secrets: bool
    workspace: _monitor_pb2.Workspace
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., resource: _Optional[str] = ..., with_values: bool = ..., show_secrets: bool = ..., workspace: _Optional[_Union[_monitor_pb2.Workspace, _Mapping]] = ...) -> None: ...

class ListEntriesResponse(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[EntryInfo]
    def __init__(self, entries: _Optional[_Iterable[_Union[EntryInfo, _Mapping]]] = ...) -> None: ...

class EntryInfo(_message.Message):
    __slots__ = ("entry", "urn", "kind", "id", "parent", "provider", "dependencies", "links", "protected", "pending", "lacks_settings", "tainted", "provider_version", "inputs", "outputs")
    class InputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    URN_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    LACKS_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    TAINTED_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_VERSION_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    entry: int
    urn: str
    kind: _resource_pb2.ResourceKind
    id: str
    parent: int
    provider: int
    dependencies: _containers.RepeatedScalarFieldContainer[int]
    links: _containers.RepeatedScalarFieldContainer[int]
    protected: bool
    pending: PendingReason
    lacks_settings: bool
    tainted: bool
    provider_version: str
    inputs: _containers.MessageMap[str, _value_pb2.Value]
    outputs: _containers.MessageMap[str, _value_pb2.Value]
    def __init__(self, entry: _Optional[int] = ..., urn: _Optional[str] = ..., kind: _Optional[_Union[_resource_pb2.ResourceKind, str]] = ..., id: _Optional[str] = ..., parent: _Optional[int] = ..., provider: _Optional[int] = ..., dependencies: _Optional[_Iterable[int]] = ..., links: _Optional[_Iterable[int]] = ..., protected: bool = ..., pending: _Optional[_Union[PendingReason, str]] = ..., lacks_settings: bool = ..., tainted: bool = ..., provider_version: _Optional[str] = ..., inputs: _Optional[_Mapping[str, _value_pb2.Value]] = ..., outputs: _Optional[_Mapping[str, _value_pb2.Value]] = ...) -> None: ...

class ExportStackRequest(_message.Message):
    __slots__ = ("stack", "show_secrets", "passphrase", "encryption_salt", "format", "workspace", "run_id", "wrapped_key")
    STACK_FIELD_NUMBER: _ClassVar[int]
    SHOW_SECRETS_FIELD_NUMBER: _ClassVar[int]
    PASSPHRASE_FIELD_NUMBER: _ClassVar[int]
    ENCRYPTION_SALT_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    WRAPPED_KEY_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    show_secrets: bool
    passphrase: str
    encryption_salt: str
    format: StateFormat
    workspace: _monitor_pb2.Workspace
    run_id: str
    wrapped_key: WrappedKey
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., show_secrets: bool = ..., passphrase: _Optional[str] = ..., encryption_salt: _Optional[str] = ..., format: _Optional[_Union[StateFormat, str]] = ..., workspace: _Optional[_Union[_monitor_pb2.Workspace, _Mapping]] = ..., run_id: _Optional[str] = ..., wrapped_key: _Optional[_Union[WrappedKey, _Mapping]] = ...) -> None: ...

class WrappedKey(_message.Message):
    __slots__ = ("url", "encrypted", "plain")
    URL_FIELD_NUMBER: _ClassVar[int]
    ENCRYPTED_FIELD_NUMBER: _ClassVar[int]
    PLAIN_FIELD_NUMBER: _ClassVar[int]
    url: str
    encrypted: bytes
    plain: bytes
    def __init__(self, url: _Optional[str] = ..., encrypted: _Optional[bytes] = ..., plain: _Optional[bytes] = ...) -> None: ...

class ExportStackResponse(_message.Message):
    __slots__ = ("chunk", "warnings")
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, chunk: _Optional[bytes] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ImportStackRequest(_message.Message):
    __slots__ = ("stack", "create", "force", "passphrase", "chunk", "workspace", "terraform_workspace", "selected_terraform_workspace", "attribution", "data_key")
    STACK_FIELD_NUMBER: _ClassVar[int]
    CREATE_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    PASSPHRASE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    TERRAFORM_WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    SELECTED_TERRAFORM_WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    DATA_KEY_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    create: bool
    force: bool
    passphrase: str
    chunk: bytes
    workspace: _monitor_pb2.Workspace
    terraform_workspace: str
    selected_terraform_workspace: str
    attribution: _monitor_pb2.Attribution
    data_key: bytes
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., create: bool = ..., force: bool = ..., passphrase: _Optional[str] = ..., chunk: _Optional[bytes] = ..., workspace: _Optional[_Union[_monitor_pb2.Workspace, _Mapping]] = ..., terraform_workspace: _Optional[str] = ..., selected_terraform_workspace: _Optional[str] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ..., data_key: _Optional[bytes] = ...) -> None: ...

class ImportStackResponse(_message.Message):
    __slots__ = ("entries", "format", "has_objects", "warnings")
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    HAS_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    entries: int
    format: StateFormat
    has_objects: bool
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, entries: _Optional[int] = ..., format: _Optional[_Union[StateFormat, str]] = ..., has_objects: bool = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class CheckStackRequest(_message.Message):
    __slots__ = ("stack",)
    STACK_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ...) -> None: ...

class CheckStackResponse(_message.Message):
    __slots__ = ("problems",)
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    problems: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, problems: _Optional[_Iterable[str]] = ...) -> None: ...

class PendDeleteRequest(_message.Message):
    __slots__ = ("stack", "resource", "with_dependents", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    WITH_DEPENDENTS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    resource: str
    with_dependents: bool
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., resource: _Optional[str] = ..., with_dependents: bool = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class PendDeleteResponse(_message.Message):
    __slots__ = ("urns",)
    URNS_FIELD_NUMBER: _ClassVar[int]
    urns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, urns: _Optional[_Iterable[str]] = ...) -> None: ...

class UnpendRequest(_message.Message):
    __slots__ = ("stack", "resource", "with_dependents", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    WITH_DEPENDENTS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    resource: str
    with_dependents: bool
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., resource: _Optional[str] = ..., with_dependents: bool = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class UnpendResponse(_message.Message):
    __slots__ = ("urns",)
    URNS_FIELD_NUMBER: _ClassVar[int]
    urns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, urns: _Optional[_Iterable[str]] = ...) -> None: ...

class ListPendingRequest(_message.Message):
    __slots__ = ("stack",)
    STACK_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ...) -> None: ...

class ListPendingResponse(_message.Message):
    __slots__ = ("entries",)
    ENTRIES_FIELD_NUMBER: _ClassVar[int]
    entries: _containers.RepeatedCompositeFieldContainer[PendingEntry]
    def __init__(self, entries: _Optional[_Iterable[_Union[PendingEntry, _Mapping]]] = ...) -> None: ...

class PendingEntry(_message.Message):
    __slots__ = ("urn", "id", "reason")
    URN_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    urn: str
    id: str
    reason: PendingReason
    def __init__(self, urn: _Optional[str] = ..., id: _Optional[str] = ..., reason: _Optional[_Union[PendingReason, str]] = ...) -> None: ...

class EditStateRequest(_message.Message):
    __slots__ = ("stack", "resource", "forget", "unprotect", "rename", "taint", "protect", "attribution")
    class Forget(_message.Message):
        __slots__ = ("with_dependents", "force", "replaced_only")
        WITH_DEPENDENTS_FIELD_NUMBER: _ClassVar[int]
        FORCE_FIELD_NUMBER: _ClassVar[int]
        REPLACED_ONLY_FIELD_NUMBER: _ClassVar[int]
        with_dependents: bool
        force: bool
        replaced_only: bool
        def __init__(self, with_dependents: bool = ..., force: bool = ..., replaced_only: bool = ...) -> None: ...
    class Protect(_message.Message):
        __slots__ = ("all",)
        ALL_FIELD_NUMBER: _ClassVar[int]
        all: bool
        def __init__(self, all: bool = ...) -> None: ...
    class Unprotect(_message.Message):
        __slots__ = ("all",)
        ALL_FIELD_NUMBER: _ClassVar[int]
        all: bool
        def __init__(self, all: bool = ...) -> None: ...
    class Rename(_message.Message):
        __slots__ = ("name",)
        NAME_FIELD_NUMBER: _ClassVar[int]
        name: str
        def __init__(self, name: _Optional[str] = ...) -> None: ...
    class Taint(_message.Message):
        __slots__ = ("undo",)
        UNDO_FIELD_NUMBER: _ClassVar[int]
        undo: bool
        def __init__(self, undo: bool = ...) -> None: ...
    STACK_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    UNPROTECT_FIELD_NUMBER: _ClassVar[int]
    RENAME_FIELD_NUMBER: _ClassVar[int]
    TAINT_FIELD_NUMBER: _ClassVar[int]
    PROTECT_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    resource: str
    forget: EditStateRequest.Forget
    unprotect: EditStateRequest.Unprotect
    rename: EditStateRequest.Rename
    taint: EditStateRequest.Taint
    protect: EditStateRequest.Protect
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., resource: _Optional[str] = ..., forget: _Optional[_Union[EditStateRequest.Forget, _Mapping]] = ..., unprotect: _Optional[_Union[EditStateRequest.Unprotect, _Mapping]] = ..., rename: _Optional[_Union[EditStateRequest.Rename, _Mapping]] = ..., taint: _Optional[_Union[EditStateRequest.Taint, _Mapping]] = ..., protect: _Optional[_Union[EditStateRequest.Protect, _Mapping]] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class EditStateResponse(_message.Message):
    __slots__ = ("urns",)
    URNS_FIELD_NUMBER: _ClassVar[int]
    urns: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, urns: _Optional[_Iterable[str]] = ...) -> None: ...

class MoveResourcesRequest(_message.Message):
    __slots__ = ("stack", "destination", "resources", "attribution")
    STACK_FIELD_NUMBER: _ClassVar[int]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    destination: _value_pb2.StackName
    resources: _containers.RepeatedScalarFieldContainer[str]
    attribution: _monitor_pb2.Attribution
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., destination: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., resources: _Optional[_Iterable[str]] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ...) -> None: ...

class MoveResourcesResponse(_message.Message):
    __slots__ = ("urns", "warnings")
    URNS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    urns: _containers.RepeatedScalarFieldContainer[str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, urns: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class ListRunsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListRunsResponse(_message.Message):
    __slots__ = ("runs", "access_file_invalid")
    RUNS_FIELD_NUMBER: _ClassVar[int]
    ACCESS_FILE_INVALID_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[RunInfo]
    access_file_invalid: bool
    def __init__(self, runs: _Optional[_Iterable[_Union[RunInfo, _Mapping]]] = ..., access_file_invalid: bool = ...) -> None: ...

class ListHistoryRequest(_message.Message):
    __slots__ = ("stack", "limit")
    STACK_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    limit: int
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., limit: _Optional[int] = ...) -> None: ...

class ListHistoryResponse(_message.Message):
    __slots__ = ("runs",)
    RUNS_FIELD_NUMBER: _ClassVar[int]
    runs: _containers.RepeatedCompositeFieldContainer[RunInfo]
    def __init__(self, runs: _Optional[_Iterable[_Union[RunInfo, _Mapping]]] = ...) -> None: ...

class RunInfo(_message.Message):
    __slots__ = ("id", "stack", "operation", "started_ms", "ended_ms", "summary", "attribution", "caller", "urns", "detail", "config")
    class ConfigEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _monitor_pb2.ConfigValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_monitor_pb2.ConfigValue, _Mapping]] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    STARTED_MS_FIELD_NUMBER: _ClassVar[int]
    ENDED_MS_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    URNS_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    id: str
    stack: _value_pb2.StackName
    operation: str
    started_ms: int
    ended_ms: int
    summary: _event_pb2.Summary
    attribution: _monitor_pb2.Attribution
    caller: str
    urns: _containers.RepeatedScalarFieldContainer[str]
    detail: str
    config: _containers.MessageMap[str, _monitor_pb2.ConfigValue]
    def __init__(self, id: _Optional[str] = ..., stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., operation: _Optional[str] = ..., started_ms: _Optional[int] = ..., ended_ms: _Optional[int] = ..., summary: _Optional[_Union[_event_pb2.Summary, _Mapping]] = ..., attribution: _Optional[_Union[_monitor_pb2.Attribution, _Mapping]] = ..., caller: _Optional[str] = ..., urns: _Optional[_Iterable[str]] = ..., detail: _Optional[str] = ..., config: _Optional[_Mapping[str, _monitor_pb2.ConfigValue]] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("stack", "run_id")
    STACK_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    run_id: str
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., run_id: _Optional[str] = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    def __init__(self, events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("stack", "interrupt_providers")
    STACK_FIELD_NUMBER: _ClassVar[int]
    INTERRUPT_PROVIDERS_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    interrupt_providers: bool
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., interrupt_providers: bool = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDriftRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListDriftResponse(_message.Message):
    __slots__ = ("reports",)
    REPORTS_FIELD_NUMBER: _ClassVar[int]
    reports: _containers.RepeatedCompositeFieldContainer[DriftReport]
    def __init__(self, reports: _Optional[_Iterable[_Union[DriftReport, _Mapping]]] = ...) -> None: ...

class DriftReport(_message.Message):
    __slots__ = ("stack", "checked_ms", "drifted", "urns", "error")
    STACK_FIELD_NUMBER: _ClassVar[int]
    CHECKED_MS_FIELD_NUMBER: _ClassVar[int]
    DRIFTED_FIELD_NUMBER: _ClassVar[int]
    URNS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    checked_ms: int
    drifted: int
    urns: _containers.RepeatedScalarFieldContainer[str]
    error: str
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., checked_ms: _Optional[int] = ..., drifted: _Optional[int] = ..., urns: _Optional[_Iterable[str]] = ..., error: _Optional[str] = ...) -> None: ...
