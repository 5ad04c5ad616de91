"""Options of resources and of runs. The .proto files have the full word on each."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from .v1 import monitor_pb2 as monitor

if TYPE_CHECKING:
    from ._resources import Handle


class Timeouts(TypedDict, total=False):
    """In seconds."""

    create: float
    update: float
    delete: float


class Options(TypedDict, total=False):
    """The keyword arguments of a resource. A string in place of a resource is an address."""

    #: Children take `protect`, `retain_on_delete`, `deleted_with` and providers from it.
    parent: Handle | None
    #: Wait for these too. A component stands for all that is in it.
    depends_on: Sequence[Handle | str]
    #: The resource uses the one of its package, and its children inherit all.
    providers: Sequence[Handle | str]
    #: The version of the default provider.
    provider_version: str
    #: Addresses that it had before.
    aliases: Sequence[Handle | str]
    #: Refuse to delete or replace it.
    protect: bool
    #: Forget it instead of deleting it.
    retain_on_delete: bool
    #: Deleting that resource takes this one along.
    deleted_with: Handle | str
    #: Replace it whenever one of these is replaced. They may depend on it.
    replace_with: Sequence[Handle | str]
    #: Replace it when this value changes.
    replacement_trigger: object
    #: Paths, such as `rules[*].port`, that keep their stored values.
    ignore_changes: Sequence[str]
    #: Paths where any change replaces it.
    replace_on_changes: Sequence[str]
    #: The order of a replacement. By default its provider decides.
    delete_before_replace: bool
    #: Once the program drops it, delete it before any create.
    delete_before_create: bool
    #: Names, addresses or globs of dropped resources to delete before this one starts.
    after_delete_of: Sequence[Handle | str]
    #: Take over the existing object with this id.
    import_id: str
    #: Outputs to treat as secret.
    secret_outputs: Sequence[str]
    timeouts: Timeouts


class Policy(TypedDict, total=False):
    """Limits on the provider calls for the package or type in `scope`."""

    scope: str
    concurrency: int
    calls_per_second: float
    deadline_seconds: float
    retries: int
    backoff_seconds: float
    retry_on: Sequence[str]
    #: For a package: more settings that have no bearing on which objects its providers reach.
    harmless_settings: Sequence[str]


class RunOptions(TypedDict, total=False):
    """The keyword arguments of a run, which mean what the flags of `resmon up` do."""

    delete_before_create: bool | Literal["on-conflict"]
    conflict_patterns: Sequence[str]
    detect_renames: bool
    until_stable: bool
    #: Left out, only Terraform providers' objects are read. False skips those that do not change.
    refresh: bool
    #: What to make of provider settings that are not known to reach the same objects as before.
    provider_change: Literal["same-place", "move"]
    run_program: bool
    continue_on_error: bool
    expect_no_changes: bool
    targets: Sequence[str]
    target_dependents: bool
    excludes: Sequence[str]
    exclude_dependents: bool
    replaces: Sequence[str]
    parallel: int
    stop_in_doubt: bool
    save_plan: bool
    plan: bytes
    policies: Sequence[Policy]


_DELETE_ORDERS = {
    False: monitor.DELETE_BEFORE_CREATE_UNSPECIFIED,
    True: monitor.DELETE_BEFORE_CREATE_ALWAYS,
    "on-conflict": monitor.DELETE_BEFORE_CREATE_ON_CONFLICT,
}
_PROVIDER_CHANGES = {
    None: monitor.PROVIDER_CHANGE_UNSPECIFIED,
    "same-place": monitor.PROVIDER_CHANGE_SAME_PLACE,
    "move": monitor.PROVIDER_CHANGE_MOVE,
}


def run_options(options: RunOptions) -> monitor.RunOptions:
    fields = checked(options, RunOptions)
    order = fields.pop("delete_before_create", False)
    if order not in _DELETE_ORDERS:
        raise ValueError('`delete_before_create` must be True, False or "on-conflict"')
    change = fields.pop("provider_change", None)
    if change not in _PROVIDER_CHANGES:
        raise ValueError('`provider_change` must be "same-place" or "move"')
    fields["provider_change"] = _PROVIDER_CHANGES[change]
    fields["skip_refresh"] = not fields.get("refresh", True)
    # On the wire, empty is the same as left out.
    if not fields.get("targets", True):
        raise ValueError("`targets` is empty: to act on every resource, leave it out")
    if not fields.get("plan", True):
        raise ValueError("`plan` is empty: it comes from a preview with `save_plan`")
    fields["policies"] = [checked(policy, Policy) for policy in fields.get("policies", ())]
    return monitor.RunOptions(delete_before_create=_DELETE_ORDERS[order], **fields)


def checked(options: Mapping[str, object], declared: type) -> dict[str, Any]:
    """The options that are set. Refuses a misspelt one, and a single item in place of a list."""
    takes_list = _takes_list(declared)
    if misspelt := options.keys() - takes_list.keys():
        raise TypeError(f"there is no option `{min(misspelt)}`; there are: {', '.join(takes_list)}")
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        if takes_list[name] and (isinstance(value, str) or not isinstance(value, Sequence)):
            raise TypeError(f"the option `{name}` takes a list")
    return given


@functools.cache
def _takes_list(declared: type) -> dict[str, bool]:
    return {name: "Sequence[" in str(kind) for name, kind in declared.__annotations__.items()}
