from resmon.v1 import value_pb2 as _value_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class PassKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PASS_KIND_UNSPECIFIED: _ClassVar[PassKind]
    PASS_KIND_SURVEY: _ClassVar[PassKind]
    PASS_KIND_PREVIEW: _ClassVar[PassKind]
    PASS_KIND_APPLY: _ClassVar[PassKind]

class Cause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CAUSE_UNSPECIFIED: _ClassVar[Cause]
    CAUSE_CANNOT_UPDATE: _ClassVar[Cause]
    CAUSE_TAINTED: _ClassVar[Cause]
    CAUSE_REQUESTED: _ClassVar[Cause]
    CAUSE_TRIGGERED: _ClassVar[Cause]
    CAUSE_DROPPED: _ClassVar[Cause]

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_UNSPECIFIED: _ClassVar[Action]
    ACTION_SAME: _ClassVar[Action]
    ACTION_CREATE: _ClassVar[Action]
    ACTION_UPDATE: _ClassVar[Action]
    ACTION_REPLACE: _ClassVar[Action]
    ACTION_DELETE: _ClassVar[Action]
    ACTION_DELETE_REPLACED: _ClassVar[Action]
    ACTION_FORGET: _ClassVar[Action]
    ACTION_READ: _ClassVar[Action]
    ACTION_IMPORT: _ClassVar[Action]
    ACTION_REFRESH: _ClassVar[Action]
    ACTION_MOVE: _ClassVar[Action]
    ACTION_LINK: _ClassVar[Action]
    ACTION_UNLINK: _ClassVar[Action]

class StepStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STEP_STATUS_UNSPECIFIED: _ClassVar[StepStatus]
    STEP_STATUS_PLANNED: _ClassVar[StepStatus]
    STEP_STATUS_STARTED: _ClassVar[StepStatus]
    STEP_STATUS_DONE: _ClassVar[StepStatus]
    STEP_STATUS_FAILED: _ClassVar[StepStatus]
    STEP_STATUS_SKIPPED: _ClassVar[StepStatus]

class Severity(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SEVERITY_UNSPECIFIED: _ClassVar[Severity]
    SEVERITY_INFO: _ClassVar[Severity]
    SEVERITY_WARNING: _ClassVar[Severity]
    SEVERITY_ERROR: _ClassVar[Severity]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_SUCCEEDED: _ClassVar[Outcome]
    OUTCOME_FAILED: _ClassVar[Outcome]
    OUTCOME_CANCELLED: _ClassVar[Outcome]
    OUTCOME_DECLINED: _ClassVar[Outcome]
PASS_KIND_UNSPECIFIED: PassKind
PASS_KIND_SURVEY: PassKind
PASS_KIND_PREVIEW: PassKind
PASS_KIND_APPLY: PassKind
CAUSE_UNSPECIFIED: Cause
CAUSE_CANNOT_UPDATE: Cause
CAUSE_TAINTED: Cause
CAUSE_REQUESTED: Cause
CAUSE_TRIGGERED: Cause
CAUSE_DROPPED: Cause
ACTION_UNSPECIFIED: Action
ACTION_SAME: Action
ACTION_CREATE: Action
ACTION_UPDATE: Action
ACTION_REPLACE: Action
ACTION_DELETE: Action
ACTION_DELETE_REPLACED: Action
ACTION_FORGET: Action
ACTION_READ: Action
ACTION_IMPORT: Action
ACTION_REFRESH: Action
ACTION_MOVE: Action
ACTION_LINK: Action
ACTION_UNLINK: Action
STEP_STATUS_UNSPECIFIED: StepStatus
STEP_STATUS_PLANNED: StepStatus
STEP_STATUS_STARTED: StepStatus
STEP_STATUS_DONE: StepStatus
STEP_STATUS_FAILED: StepStatus
STEP_STATUS_SKIPPED: StepStatus
SEVERITY_UNSPECIFIED: Severity
SEVERITY_INFO: Severity
SEVERITY_WARNING: Severity
SEVERITY_ERROR: Severity
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_SUCCEEDED: Outcome
OUTCOME_FAILED: Outcome
OUTCOME_CANCELLED: Outcome
OUTCOME_DECLINED: Outcome

class Event(_message.Message):
    __slots__ = ("time_ms", "pass_began", "step", "diagnostic", "previewed", "summary")
    TIME_MS_FIELD_NUMBER: _ClassVar[int]
    PASS_FIELD_NUMBER: _ClassVar[int]
    PASS_BEGAN_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    DIAGNOSTIC_FIELD_NUMBER: _ClassVar[int]
    PREVIEWED_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    time_ms: int
    pass_began: PassBegan
    step: Step
    diagnostic: Diagnostic
    previewed: Counts
    summary: Summary
    def __init__(self, time_ms: _Optional[int] = ..., pass_began: _Optional[_Union[PassBegan, _Mapping]] = ..., step: _Optional[_Union[Step, _Mapping]] = ..., diagnostic: _Optional[_Union[Diagnostic, _Mapping]] = ..., previewed: _Optional[_Union[Counts, _Mapping]] = ..., summary: _Optional[_Union[Summary, _Mapping]] = ..., **kwargs) -> None: ...

class PassBegan(_message.Message):
    __slots__ = ("kind",)
    KIND_FIELD_NUMBER: _ClassVar[int]
    kind: PassKind
    def __init__(self, kind: _Optional[_Union[PassKind, str]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("id", "urn", "action", "status", "reason", "changes", "early", "source", "parent", "structural", "dependencies", "before", "after", "former_urn", "particulars")
    ID_FIELD_NUMBER: _ClassVar[int]
    URN_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    EARLY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    STRUCTURAL_FIELD_NUMBER: _ClassVar[int]
    DEPENDENCIES_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    FORMER_URN_FIELD_NUMBER: _ClassVar[int]
    PARTICULARS_FIELD_NUMBER: _ClassVar[int]
    id: int
    urn: str
    action: Action
    status: StepStatus
    reason: str
    changes: _containers.RepeatedCompositeFieldContainer[PropertyChange]
    early: bool
    source: _value_pb2.SourcePosition
    parent: str
    structural: bool
    dependencies: _containers.RepeatedScalarFieldContainer[str]
    before: _value_pb2.Value
    after: _value_pb2.Value
    former_urn: str
    particulars: Particulars
    def __init__(self, id: _Optional[int] = ..., urn: _Optional[str] = ..., action: _Optional[_Union[Action, str]] = ..., status: _Optional[_Union[StepStatus, str]] = ..., reason: _Optional[str] = ..., changes: _Optional[_Iterable[_Union[PropertyChange, _Mapping]]] = ..., early: bool = ..., source: _Optional[_Union[_value_pb2.SourcePosition, _Mapping]] = ..., parent: _Optional[str] = ..., structural: bool = ..., dependencies: _Optional[_Iterable[str]] = ..., before: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., after: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., former_urn: _Optional[str] = ..., particulars: _Optional[_Union[Particulars, _Mapping]] = ...) -> None: ...

class Particulars(_message.Message):
    __slots__ = ("entry", "old_half", "provider_source", "import_id", "cause", "old", "new", "provider", "protected")
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    OLD_HALF_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_SOURCE_FIELD_NUMBER: _ClassVar[int]
    IMPORT_ID_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    OLD_FIELD_NUMBER: _ClassVar[int]
    NEW_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    PROTECTED_FIELD_NUMBER: _ClassVar[int]
    entry: int
    old_half: bool
    provider_source: str
    import_id: _value_pb2.Value
    cause: Cause
    old: Record
    new: Record
    provider: str
    protected: bool
    def __init__(self, entry: _Optional[int] = ..., old_half: bool = ..., provider_source: _Optional[str] = ..., import_id: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., cause: _Optional[_Union[Cause, str]] = ..., old: _Optional[_Union[Record, _Mapping]] = ..., new: _Optional[_Union[Record, _Mapping]] = ..., provider: _Optional[str] = ..., protected: bool = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("id", "inputs", "outputs")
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
    ID_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    id: str
    inputs: _containers.MessageMap[str, _value_pb2.Value]
    outputs: _containers.MessageMap[str, _value_pb2.Value]
    def __init__(self, id: _Optional[str] = ..., inputs: _Optional[_Mapping[str, _value_pb2.Value]] = ..., outputs: _Optional[_Mapping[str, _value_pb2.Value]] = ...) -> None: ...

class PropertyChange(_message.Message):
    __slots__ = ("path", "before", "after", "forces_replacement")
    PATH_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    FORCES_REPLACEMENT_FIELD_NUMBER: _ClassVar[int]
    path: str
    before: _value_pb2.Value
    after: _value_pb2.Value
    forces_replacement: bool
    def __init__(self, path: _Optional[str] = ..., before: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., after: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., forces_replacement: bool = ...) -> None: ...

class Diagnostic(_message.Message):
    __slots__ = ("severity", "message", "urn", "source", "hints", "code")
    SEVERITY_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    URN_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    HINTS_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    severity: Severity
    message: str
    urn: str
    source: _value_pb2.SourcePosition
    hints: _containers.RepeatedScalarFieldContainer[str]
    code: str
    def __init__(self, severity: _Optional[_Union[Severity, str]] = ..., message: _Optional[str] = ..., urn: _Optional[str] = ..., source: _Optional[_Union[_value_pb2.SourcePosition, _Mapping]] = ..., hints: _Optional[_Iterable[str]] = ..., code: _Optional[str] = ...) -> None: ...

class Counts(_message.Message):
    __slots__ = ("same", "create", "update", "replace", "delete", "forget", "imported", "refresh", "move", "failed", "skipped")
    SAME_FIELD_NUMBER: _ClassVar[int]
    CREATE_FIELD_NUMBER: _ClassVar[int]
    UPDATE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_FIELD_NUMBER: _ClassVar[int]
    DELETE_FIELD_NUMBER: _ClassVar[int]
    FORGET_FIELD_NUMBER: _ClassVar[int]
    IMPORTED_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    MOVE_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    same: int
    create: int
    update: int
    replace: int
    delete: int
    forget: int
    imported: int
    refresh: int
    move: int
    failed: int
    skipped: int
    def __init__(self, same: _Optional[int] = ..., create: _Optional[int] = ..., update: _Optional[int] = ..., replace: _Optional[int] = ..., delete: _Optional[int] = ..., forget: _Optional[int] = ..., imported: _Optional[int] = ..., refresh: _Optional[int] = ..., move: _Optional[int] = ..., failed: _Optional[int] = ..., skipped: _Optional[int] = ...) -> None: ...

class Summary(_message.Message):
    __slots__ = ("outcome", "counts", "outputs", "structural", "gone")
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Value
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ...) -> None: ...
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    STRUCTURAL_FIELD_NUMBER: _ClassVar[int]
    GONE_FIELD_NUMBER: _ClassVar[int]
    outcome: Outcome
    counts: Counts
    outputs: _containers.MessageMap[str, _value_pb2.Value]
    structural: Counts
    gone: int
    def __init__(self, outcome: _Optional[_Union[Outcome, str]] = ..., counts: _Optional[_Union[Counts, _Mapping]] = ..., outputs: _Optional[_Mapping[str, _value_pb2.Value]] = ..., structural: _Optional[_Union[Counts, _Mapping]] = ..., gone: _Optional[int] = ...) -> None: ...
