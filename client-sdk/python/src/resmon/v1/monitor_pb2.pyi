from resmon.v1 import event_pb2 as _event_pb2
from resmon.v1 import resource_pb2 as _resource_pb2
from resmon.v1 import value_pb2 as _value_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    MODE_UNSPECIFIED: _ClassVar[Mode]
    MODE_APPLY: _ClassVar[Mode]
    MODE_PREVIEW: _ClassVar[Mode]
    MODE_PREVIEW_THEN_APPLY: _ClassVar[Mode]
    MODE_PREVIEW_THEN_ASK: _ClassVar[Mode]

class ProgramKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PROGRAM_KIND_UNSPECIFIED: _ClassVar[ProgramKind]
    PROGRAM_KIND_INLINE: _ClassVar[ProgramKind]
    PROGRAM_KIND_LAUNCHED: _ClassVar[ProgramKind]
    PROGRAM_KIND_PULUMI: _ClassVar[ProgramKind]
    PROGRAM_KIND_PULUMI_HOSTED: _ClassVar[ProgramKind]

class ProviderChange(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PROVIDER_CHANGE_UNSPECIFIED: _ClassVar[ProviderChange]
    PROVIDER_CHANGE_SAME_PLACE: _ClassVar[ProviderChange]
    PROVIDER_CHANGE_MOVE: _ClassVar[ProviderChange]

class DeleteBeforeCreate(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DELETE_BEFORE_CREATE_UNSPECIFIED: _ClassVar[DeleteBeforeCreate]
    DELETE_BEFORE_CREATE_ALWAYS: _ClassVar[DeleteBeforeCreate]
    DELETE_BEFORE_CREATE_ON_CONFLICT: _ClassVar[DeleteBeforeCreate]

class CallbackKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CALLBACK_KIND_UNSPECIFIED: _ClassVar[CallbackKind]
    CALLBACK_KIND_COMPUTE: _ClassVar[CallbackKind]
    CALLBACK_KIND_AFTER_CREATE: _ClassVar[CallbackKind]
    CALLBACK_KIND_BEFORE_DELETE: _ClassVar[CallbackKind]
MODE_UNSPECIFIED: Mode
MODE_APPLY: Mode
MODE_PREVIEW: Mode
MODE_PREVIEW_THEN_APPLY: Mode
MODE_PREVIEW_THEN_ASK: Mode
PROGRAM_KIND_UNSPECIFIED: ProgramKind
PROGRAM_KIND_INLINE: ProgramKind
PROGRAM_KIND_LAUNCHED: ProgramKind
PROGRAM_KIND_PULUMI: ProgramKind
PROGRAM_KIND_PULUMI_HOSTED: ProgramKind
PROVIDER_CHANGE_UNSPECIFIED: ProviderChange
PROVIDER_CHANGE_SAME_PLACE: ProviderChange
PROVIDER_CHANGE_MOVE: ProviderChange
DELETE_BEFORE_CREATE_UNSPECIFIED: DeleteBeforeCreate
DELETE_BEFORE_CREATE_ALWAYS: DeleteBeforeCreate
DELETE_BEFORE_CREATE_ON_CONFLICT: DeleteBeforeCreate
CALLBACK_KIND_UNSPECIFIED: CallbackKind
CALLBACK_KIND_COMPUTE: CallbackKind
CALLBACK_KIND_AFTER_CREATE: CallbackKind
CALLBACK_KIND_BEFORE_DELETE: CallbackKind

class RunRequest(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[ClientMessage]
    def __init__(self, messages: _Optional[_Iterable[_Union[ClientMessage, _Mapping]]] = ...) -> None: ...

class RunResponse(_message.Message):
    __slots__ = ("messages",)
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    messages: _containers.RepeatedCompositeFieldContainer[ServerMessage]
    def __init__(self, messages: _Optional[_Iterable[_Union[ServerMessage, _Mapping]]] = ...) -> None: ...

class ClientMessage(_message.Message):
    __slots__ = ("open", "join", "register", "close_component", "delete_marker", "await_value", "idle", "export", "log", "end", "callback_result", "program_exit", "confirmation", "cancellation", "path_answer")
    PASS_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    CLOSE_COMPONENT_FIELD_NUMBER: _ClassVar[int]
    DELETE_MARKER_FIELD_NUMBER: _ClassVar[int]
    AWAIT_VALUE_FIELD_NUMBER: _ClassVar[int]
    IDLE_FIELD_NUMBER: _ClassVar[int]
    EXPORT_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    CALLBACK_RESULT_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_EXIT_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_FIELD_NUMBER: _ClassVar[int]
    CANCELLATION_FIELD_NUMBER: _ClassVar[int]
    PATH_ANSWER_FIELD_NUMBER: _ClassVar[int]
    open: Open
    join: Join
    register: _resource_pb2.Registration
    close_component: _resource_pb2.CloseComponent
    delete_marker: _resource_pb2.DeleteMarker
    await_value: Await
    idle: Idle
    export: Export
    log: _event_pb2.Diagnostic
    end: End
    callback_result: CallbackResult
    program_exit: ProgramExit
    confirmation: Confirmation
    cancellation: Cancellation
    path_answer: PathAnswer
    def __init__(self, open: _Optional[_Union[Open, _Mapping]] = ..., join: _Optional[_Union[Join, _Mapping]] = ..., register: _Optional[_Union[_resource_pb2.Registration, _Mapping]] = ..., close_component: _Optional[_Union[_resource_pb2.CloseComponent, _Mapping]] = ..., delete_marker: _Optional[_Union[_resource_pb2.DeleteMarker, _Mapping]] = ..., await_value: _Optional[_Union[Await, _Mapping]] = ..., idle: _Optional[_Union[Idle, _Mapping]] = ..., export: _Optional[_Union[Export, _Mapping]] = ..., log: _Optional[_Union[_event_pb2.Diagnostic, _Mapping]] = ..., end: _Optional[_Union[End, _Mapping]] = ..., callback_result: _Optional[_Union[CallbackResult, _Mapping]] = ..., program_exit: _Optional[_Union[ProgramExit, _Mapping]] = ..., confirmation: _Optional[_Union[Confirmation, _Mapping]] = ..., cancellation: _Optional[_Union[Cancellation, _Mapping]] = ..., path_answer: _Optional[_Union[PathAnswer, _Mapping]] = ..., **kwargs) -> None: ...

class ServerMessage(_message.Message):
    __slots__ = ("opened", "start_pass", "answer", "stop_pass", "confirmation_request", "event", "callback", "path_query")
    OPENED_FIELD_NUMBER: _ClassVar[int]
    START_PASS_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    STOP_PASS_FIELD_NUMBER: _ClassVar[int]
    CONFIRMATION_REQUEST_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    CALLBACK_FIELD_NUMBER: _ClassVar[int]
    PATH_QUERY_FIELD_NUMBER: _ClassVar[int]
    opened: Opened
    start_pass: StartPass
    answer: Answer
    stop_pass: StopPass
    confirmation_request: ConfirmationRequest
    event: _event_pb2.Event
    callback: Callback
    path_query: PathQuery
    def __init__(self, opened: _Optional[_Union[Opened, _Mapping]] = ..., start_pass: _Optional[_Union[StartPass, _Mapping]] = ..., answer: _Optional[_Union[Answer, _Mapping]] = ..., stop_pass: _Optional[_Union[StopPass, _Mapping]] = ..., confirmation_request: _Optional[_Union[ConfirmationRequest, _Mapping]] = ..., event: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., callback: _Optional[_Union[Callback, _Mapping]] = ..., path_query: _Optional[_Union[PathQuery, _Mapping]] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("stack", "create", "up", "destroy", "refresh", "adopt", "drift", "mode", "program", "config", "options", "workspace", "lock_timeout_seconds", "plugins", "attribution", "provider_lock", "group", "job", "organization")
    class ConfigEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ConfigValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ConfigValue, _Mapping]] = ...) -> None: ...
    STACK_FIELD_NUMBER: _ClassVar[int]
    CREATE_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    DESTROY_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    IMPORT_FIELD_NUMBER: _ClassVar[int]
    ADOPT_FIELD_NUMBER: _ClassVar[int]
    DRIFT_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    LOCK_TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PLUGINS_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTION_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_LOCK_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ORGANIZATION_FIELD_NUMBER: _ClassVar[int]
    stack: _value_pb2.StackName
    create: bool
    up: Up
    destroy: Destroy
    refresh: Refresh
    adopt: Adopt
    drift: Drift
    mode: Mode
    program: ProgramKind
    config: _containers.MessageMap[str, ConfigValue]
    options: RunOptions
    workspace: Workspace
    lock_timeout_seconds: float
    plugins: _containers.RepeatedCompositeFieldContainer[ProjectPlugin]
    attribution: Attribution
    provider_lock: bytes
    group: Group
    job: Job
    organization: str
    def __init__(self, stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., create: bool = ..., up: _Optional[_Union[Up, _Mapping]] = ..., destroy: _Optional[_Union[Destroy, _Mapping]] = ..., refresh: _Optional[_Union[Refresh, _Mapping]] = ..., adopt: _Optional[_Union[Adopt, _Mapping]] = ..., drift: _Optional[_Union[Drift, _Mapping]] = ..., mode: _Optional[_Union[Mode, str]] = ..., program: _Optional[_Union[ProgramKind, str]] = ..., config: _Optional[_Mapping[str, ConfigValue]] = ..., options: _Optional[_Union[RunOptions, _Mapping]] = ..., workspace: _Optional[_Union[Workspace, _Mapping]] = ..., lock_timeout_seconds: _Optional[float] = ..., plugins: _Optional[_Iterable[_Union[ProjectPlugin, _Mapping]]] = ..., attribution: _Optional[_Union[Attribution, _Mapping]] = ..., provider_lock: _Optional[bytes] = ..., group: _Optional[_Union[Group, _Mapping]] = ..., job: _Optional[_Union[Job, _Mapping]] = ..., organization: _Optional[str] = ..., **kwargs) -> None: ...

class Group(_message.Message):
    __slots__ = ("id", "stacks", "failed")
    ID_FIELD_NUMBER: _ClassVar[int]
    STACKS_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    id: str
    stacks: _containers.RepeatedCompositeFieldContainer[_value_pb2.StackName]
    failed: _containers.RepeatedCompositeFieldContainer[_value_pb2.StackName]
    def __init__(self, id: _Optional[str] = ..., stacks: _Optional[_Iterable[_Union[_value_pb2.StackName, _Mapping]]] = ..., failed: _Optional[_Iterable[_Union[_value_pb2.StackName, _Mapping]]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ("directory", "environment")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    directory: str
    environment: _containers.ScalarMap[str, str]
    def __init__(self, directory: _Optional[str] = ..., environment: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PathQuery(_message.Message):
    __slots__ = ("id", "path", "may_be_folder")
    ID_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    MAY_BE_FOLDER_FIELD_NUMBER: _ClassVar[int]
    id: int
    path: str
    may_be_folder: bool
    def __init__(self, id: _Optional[int] = ..., path: _Optional[str] = ..., may_be_folder: bool = ...) -> None: ...

class PathAnswer(_message.Message):
    __slots__ = ("id", "exists")
    ID_FIELD_NUMBER: _ClassVar[int]
    EXISTS_FIELD_NUMBER: _ClassVar[int]
    id: int
    exists: bool
    def __init__(self, id: _Optional[int] = ..., exists: bool = ...) -> None: ...

class Attribution(_message.Message):
    __slots__ = ("user", "host", "commit", "dirty", "message", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    USER_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    DIRTY_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    user: str
    host: str
    commit: str
    dirty: bool
    message: str
    labels: _containers.ScalarMap[str, str]
    def __init__(self, user: _Optional[str] = ..., host: _Optional[str] = ..., commit: _Optional[str] = ..., dirty: bool = ..., message: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Up(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Destroy(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Refresh(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Drift(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Import(_message.Message):
    __slots__ = ("type", "name", "id", "parent", "provider", "protect", "component", "provider_version", "others")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PARENT_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_FIELD_NUMBER: _ClassVar[int]
    PROTECT_FIELD_NUMBER: _ClassVar[int]
    COMPONENT_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_VERSION_FIELD_NUMBER: _ClassVar[int]
    OTHERS_FIELD_NUMBER: _ClassVar[int]
    type: str
    name: str
    id: str
    parent: str
    provider: str
    protect: bool
    component: bool
    provider_version: str
    others: _containers.RepeatedCompositeFieldContainer[Import]
    def __init__(self, type: _Optional[str] = ..., name: _Optional[str] = ..., id: _Optional[str] = ..., parent: _Optional[str] = ..., provider: _Optional[str] = ..., protect: bool = ..., component: bool = ..., provider_version: _Optional[str] = ..., others: _Optional[_Iterable[_Union[Import, _Mapping]]] = ...) -> None: ...

class Adopt(_message.Message):
    __slots__ = ("resource", "id")
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    resource: str
    id: str
    def __init__(self, resource: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class ConfigValue(_message.Message):
    __slots__ = ("text", "secret")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    text: str
    secret: bool
    def __init__(self, text: _Optional[str] = ..., secret: bool = ...) -> None: ...

class RunOptions(_message.Message):
    __slots__ = ("delete_before_create", "conflict_patterns", "detect_renames", "until_stable", "refresh", "run_program", "continue_on_error", "expect_no_changes", "targets", "target_dependents", "excludes", "exclude_dependents", "replaces", "parallel", "stop_in_doubt", "save_plan", "plan", "policies", "skip_refresh", "provider_change", "protects", "forgets", "before_delete", "replace_dependents_first", "exact_secrets", "planned_surveys", "report_objects", "premises", "report_secrets", "allow_downgrade", "skip_unchanged", "report_records", "record_config")
    class PremisesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DELETE_BEFORE_CREATE_FIELD_NUMBER: _ClassVar[int]
    CONFLICT_PATTERNS_FIELD_NUMBER: _ClassVar[int]
    DETECT_RENAMES_FIELD_NUMBER: _ClassVar[int]
    UNTIL_STABLE_FIELD_NUMBER: _ClassVar[int]
    REFRESH_FIELD_NUMBER: _ClassVar[int]
    RUN_PROGRAM_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_ON_ERROR_FIELD_NUMBER: _ClassVar[int]
    EXPECT_NO_CHANGES_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    TARGET_DEPENDENTS_FIELD_NUMBER: _ClassVar[int]
    EXCLUDES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDE_DEPENDENTS_FIELD_NUMBER: _ClassVar[int]
    REPLACES_FIELD_NUMBER: _ClassVar[int]
    PARALLEL_FIELD_NUMBER: _ClassVar[int]
    STOP_IN_DOUBT_FIELD_NUMBER: _ClassVar[int]
    SAVE_PLAN_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    SKIP_REFRESH_FIELD_NUMBER: _ClassVar[int]
    PROVIDER_CHANGE_FIELD_NUMBER: _ClassVar[int]
    PROTECTS_FIELD_NUMBER: _ClassVar[int]
    FORGETS_FIELD_NUMBER: _ClassVar[int]
    BEFORE_DELETE_FIELD_NUMBER: _ClassVar[int]
    REPLACE_DEPENDENTS_FIRST_FIELD_NUMBER: _ClassVar[int]
    EXACT_SECRETS_FIELD_NUMBER: _ClassVar[int]
    PLANNED_SURVEYS_FIELD_NUMBER: _ClassVar[int]
    REPORT_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    PREMISES_FIELD_NUMBER: _ClassVar[int]
    REPORT_SECRETS_FIELD_NUMBER: _ClassVar[int]
    ALLOW_DOWNGRADE_FIELD_NUMBER: _ClassVar[int]
    SKIP_UNCHANGED_FIELD_NUMBER: _ClassVar[int]
    REPORT_RECORDS_FIELD_NUMBER: _ClassVar[int]
    RECORD_CONFIG_FIELD_NUMBER: _ClassVar[int]
    delete_before_create: DeleteBeforeCreate
    conflict_patterns: _containers.RepeatedScalarFieldContainer[str]
    detect_renames: bool
    until_stable: bool
    refresh: bool
    run_program: bool
    continue_on_error: bool
    expect_no_changes: bool
    targets: _containers.RepeatedScalarFieldContainer[str]
    target_dependents: bool
    excludes: _containers.RepeatedScalarFieldContainer[str]
    exclude_dependents: bool
    replaces: _containers.RepeatedScalarFieldContainer[str]
    parallel: int
    stop_in_doubt: bool
    save_plan: bool
    plan: bytes
    policies: _containers.RepeatedCompositeFieldContainer[ProviderPolicy]
    skip_refresh: bool
    provider_change: ProviderChange
    protects: _containers.RepeatedScalarFieldContainer[str]
    forgets: _containers.RepeatedScalarFieldContainer[str]
    before_delete: _containers.RepeatedScalarFieldContainer[str]
    replace_dependents_first: bool
    exact_secrets: bool
    planned_surveys: bool
    report_objects: bool
    premises: _containers.ScalarMap[str, str]
    report_secrets: bool
    allow_downgrade: bool
    skip_unchanged: bool
    report_records: bool
    record_config: bool
    def __init__(self, delete_before_create: _Optional[_Union[DeleteBeforeCreate, str]] = ..., conflict_patterns: _Optional[_Iterable[str]] = ..., detect_renames: bool = ..., until_stable: bool = ..., refresh: bool = ..., run_program: bool = ..., continue_on_error: bool = ..., expect_no_changes: bool = ..., targets: _Optional[_Iterable[str]] = ..., target_dependents: bool = ..., excludes: _Optional[_Iterable[str]] = ..., exclude_dependents: bool = ..., replaces: _Optional[_Iterable[str]] = ..., parallel: _Optional[int] = ..., stop_in_doubt: bool = ..., save_plan: bool = ..., plan: _Optional[bytes] = ..., policies: _Optional[_Iterable[_Union[ProviderPolicy, _Mapping]]] = ..., skip_refresh: bool = ..., provider_change: _Optional[_Union[ProviderChange, str]] = ..., protects: _Optional[_Iterable[str]] = ..., forgets: _Optional[_Iterable[str]] = ..., before_delete: _Optional[_Iterable[str]] = ..., replace_dependents_first: bool = ..., exact_secrets: bool = ..., planned_surveys: bool = ..., report_objects: bool = ..., premises: _Optional[_Mapping[str, str]] = ..., report_secrets: bool = ..., allow_downgrade: bool = ..., skip_unchanged: bool = ..., report_records: bool = ..., record_config: bool = ...) -> None: ...

class ProviderPolicy(_message.Message):
    __slots__ = ("scope", "concurrency", "calls_per_second", "deadline_seconds", "retries", "backoff_seconds", "retry_on", "harmless_settings")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    CONCURRENCY_FIELD_NUMBER: _ClassVar[int]
    CALLS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RETRIES_FIELD_NUMBER: _ClassVar[int]
    BACKOFF_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RETRY_ON_FIELD_NUMBER: _ClassVar[int]
    HARMLESS_SETTINGS_FIELD_NUMBER: _ClassVar[int]
    scope: str
    concurrency: int
    calls_per_second: float
    deadline_seconds: float
    retries: int
    backoff_seconds: float
    retry_on: _containers.RepeatedScalarFieldContainer[str]
    harmless_settings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, scope: _Optional[str] = ..., concurrency: _Optional[int] = ..., calls_per_second: _Optional[float] = ..., deadline_seconds: _Optional[float] = ..., retries: _Optional[int] = ..., backoff_seconds: _Optional[float] = ..., retry_on: _Optional[_Iterable[str]] = ..., harmless_settings: _Optional[_Iterable[str]] = ...) -> None: ...

class Workspace(_message.Message):
    __slots__ = ("directory", "environment")
    class EnvironmentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DIRECTORY_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    directory: str
    environment: _containers.ScalarMap[str, str]
    def __init__(self, directory: _Optional[str] = ..., environment: _Optional[_Mapping[str, str]] = ...) -> None: ...

class ProjectPlugin(_message.Message):
    __slots__ = ("name", "path", "version")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    path: str
    version: str
    def __init__(self, name: _Optional[str] = ..., path: _Optional[str] = ..., version: _Optional[str] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("run_id",)
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    def __init__(self, run_id: _Optional[str] = ...) -> None: ...

class Join(_message.Message):
    __slots__ = ("ticket",)
    TICKET_FIELD_NUMBER: _ClassVar[int]
    ticket: str
    def __init__(self, ticket: _Optional[str] = ...) -> None: ...

class StartPass(_message.Message):
    __slots__ = ("kind", "stack", "config", "ticket", "pulumi_address", "terraform_workspace", "limits", "token")
    class ConfigEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: ConfigValue
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[ConfigValue, _Mapping]] = ...) -> None: ...
    PASS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    STACK_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    PULUMI_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TERRAFORM_WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    kind: _event_pb2.PassKind
    stack: _value_pb2.StackName
    config: _containers.MessageMap[str, ConfigValue]
    ticket: str
    pulumi_address: str
    terraform_workspace: str
    limits: Limits
    token: str
    def __init__(self, kind: _Optional[_Union[_event_pb2.PassKind, str]] = ..., stack: _Optional[_Union[_value_pb2.StackName, _Mapping]] = ..., config: _Optional[_Mapping[str, ConfigValue]] = ..., ticket: _Optional[str] = ..., pulumi_address: _Optional[str] = ..., terraform_workspace: _Optional[str] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., token: _Optional[str] = ..., **kwargs) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_resource_bytes", "max_depth", "max_resources")
    MAX_RESOURCE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_DEPTH_FIELD_NUMBER: _ClassVar[int]
    MAX_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    max_resource_bytes: int
    max_depth: int
    max_resources: int
    def __init__(self, max_resource_bytes: _Optional[int] = ..., max_depth: _Optional[int] = ..., max_resources: _Optional[int] = ...) -> None: ...

class Callback(_message.Message):
    __slots__ = ("id", "kind", "key", "urn", "arguments")
    PASS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    URN_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    id: int
    kind: CallbackKind
    key: int
    urn: str
    arguments: _containers.RepeatedCompositeFieldContainer[_value_pb2.Value]
    def __init__(self, id: _Optional[int] = ..., kind: _Optional[_Union[CallbackKind, str]] = ..., key: _Optional[int] = ..., urn: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[_value_pb2.Value, _Mapping]]] = ..., **kwargs) -> None: ...

class CallbackResult(_message.Message):
    __slots__ = ("id", "value", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: int
    value: _value_pb2.Expression
    error: str
    def __init__(self, id: _Optional[int] = ..., value: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...

class StopPass(_message.Message):
    __slots__ = ("plan",)
    PASS_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    plan: bytes
    def __init__(self, plan: _Optional[bytes] = ..., **kwargs) -> None: ...

class Await(_message.Message):
    __slots__ = ("id", "value", "source")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    id: int
    value: _value_pb2.Expression
    source: _value_pb2.SourcePosition
    def __init__(self, id: _Optional[int] = ..., value: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ..., source: _Optional[_Union[_value_pb2.SourcePosition, _Mapping]] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("id", "value", "error")
    PASS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: int
    value: _value_pb2.Value
    error: str
    def __init__(self, id: _Optional[int] = ..., value: _Optional[_Union[_value_pb2.Value, _Mapping]] = ..., error: _Optional[str] = ..., **kwargs) -> None: ...

class Idle(_message.Message):
    __slots__ = ("answers",)
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: int
    def __init__(self, answers: _Optional[int] = ...) -> None: ...

class Export(_message.Message):
    __slots__ = ("outputs", "source")
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _value_pb2.Expression
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_value_pb2.Expression, _Mapping]] = ...) -> None: ...
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.MessageMap[str, _value_pb2.Expression]
    source: _value_pb2.SourcePosition
    def __init__(self, outputs: _Optional[_Mapping[str, _value_pb2.Expression]] = ..., source: _Optional[_Union[_value_pb2.SourcePosition, _Mapping]] = ...) -> None: ...

class End(_message.Message):
    __slots__ = ("succeeded", "error", "skipped_callbacks", "depends_on_pass", "undecided", "stays")
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_CALLBACKS_FIELD_NUMBER: _ClassVar[int]
    DEPENDS_ON_PASS_FIELD_NUMBER: _ClassVar[int]
    UNDECIDED_FIELD_NUMBER: _ClassVar[int]
    STAYS_FIELD_NUMBER: _ClassVar[int]
    succeeded: bool
    error: str
    skipped_callbacks: _containers.RepeatedCompositeFieldContainer[_value_pb2.SourcePosition]
    depends_on_pass: bool
    undecided: _containers.RepeatedScalarFieldContainer[str]
    stays: bool
    def __init__(self, succeeded: bool = ..., error: _Optional[str] = ..., skipped_callbacks: _Optional[_Iterable[_Union[_value_pb2.SourcePosition, _Mapping]]] = ..., depends_on_pass: bool = ..., undecided: _Optional[_Iterable[str]] = ..., stays: bool = ...) -> None: ...

class ProgramExit(_message.Message):
    __slots__ = ("succeeded", "error")
    SUCCEEDED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    succeeded: bool
    error: str
    def __init__(self, succeeded: bool = ..., error: _Optional[str] = ...) -> None: ...

class ConfirmationRequest(_message.Message):
    __slots__ = ("no_changes",)
    NO_CHANGES_FIELD_NUMBER: _ClassVar[int]
    no_changes: bool
    def __init__(self, no_changes: bool = ...) -> None: ...

class Confirmation(_message.Message):
    __slots__ = ("proceed",)
    PROCEED_FIELD_NUMBER: _ClassVar[int]
    proceed: bool
    def __init__(self, proceed: bool = ...) -> None: ...

class Cancellation(_message.Message):
    __slots__ = ("interrupt_providers",)
    INTERRUPT_PROVIDERS_FIELD_NUMBER: _ClassVar[int]
    interrupt_providers: bool
    def __init__(self, interrupt_providers: bool = ...) -> None: ...
