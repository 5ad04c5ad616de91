"""What is measured, and the targets that it is held to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

RUST, PYTHON, ADAPTER = "resmon, Rust SDK", "resmon, Python SDK", "resmon, Pulumi SDK"
HCL = "resmon, HCL"
LOCAL, BUCKET, POSTGRES = "resmon, local store", "resmon, bucket", "resmon, PostgreSQL"
DEV_PYTHON, DEV_HCL, YES = "resmon dev, Python SDK", "resmon dev, HCL", "--yes"
DEV_LOOPS = (DEV_PYTHON, f"{DEV_PYTHON}, {YES}", DEV_HCL, f"{DEV_HCL}, {YES}")
ALL_RUST, ALL_PYTHON = "resmon up --all, Rust SDK", "resmon up --all, Python SDK"
PULUMI, UNSAFE, TOFU = "Pulumi", "Pulumi, checkpoints off", "OpenTofu"
PREVIEW, CREATE, NO_OP, DESTROY = "preview", "create", "no-op", "destroy"
NO_OP_PREVIEW, UPDATE = "no-op preview", "one update"
TARGETED, RENAME = "each targeted", "each renamed"
AFTER_DELETES, DROP = "each after a delete", "half dropped"
AGED, SAVE = "no-op after many runs", "saved edit"

ORDER = (
    *(PREVIEW, CREATE, NO_OP, NO_OP_PREVIEW, UPDATE, SAVE, AGED),
    *(TARGETED, RENAME, AFTER_DELETES, DROP, DESTROY),
)
LIFECYCLE = (PREVIEW, CREATE, NO_OP, DESTROY)
APPLIES = (CREATE, NO_OP, DESTROY)
SHAPES = ("wide", "layered", "chain")
CONFIGURATIONS = ("count", "vpc")
OTHER_SHAPES = (
    *("cycles", "uneven", "slow", "keys", "secret keys", "component", "stacks"),
    *CONFIGURATIONS,
)
GIB = 1 << 30


@dataclass(frozen=True, order=True)
class Case:
    provider: str
    size: int
    shape: str
    tool: str

    @property
    def is_peer(self) -> bool:
        return self.tool in (PULUMI, UNSAFE, TOFU)


@dataclass(frozen=True)
class Target:
    """`case`'s figure for an operation, over that of `base`, must be beyond `bound`."""

    case: Case
    operation: str
    metric: Literal["wall", "engine_cpu", "memory", "written", "requests", "lag"]
    base: Case | Literal["critical path", "1 GiB", "1"]
    bound: float | None
    """None where a figure is only for comparison."""
    at_least: bool = False


@dataclass(frozen=True)
class Row:
    title: str
    targets: list[Target]
    extra: tuple[tuple[Case, str], ...] = ()
    """Measured too, with no target."""

    def work(self) -> Iterator[tuple[Case, str]]:
        for target in self.targets:
            yield target.case, target.operation
            if isinstance(target.base, Case):
                yield target.base, target.operation
        yield from self.extra


def _faster(ours: Case, peer: str, operation: str, times: float | None) -> Target:
    return Target(replace(ours, tool=peer), operation, "wall", ours, times, at_least=True)


def _pulumi() -> Iterator[Target]:
    for shape in SHAPES:
        ours = Case("plugin", 300, shape, ADAPTER)
        for operation, times in ((PREVIEW, None), (CREATE, 8), (NO_OP, None), (DESTROY, 15)):
            faster = _faster(ours, PULUMI, operation, times)
            yield faster
            if times:
                yield replace(faster, metric="engine_cpu", bound=50)


def _scale() -> Iterator[Target]:
    for shape in (*SHAPES, "cycles"):
        small, large = (Case("value", size, shape, RUST) for size in (10_000, 100_000))
        for operation in LIFECYCLE:
            yield Target(large, operation, "wall", small, 12)
            yield Target(large, operation, "memory", "1 GiB", 1)


def _growth(provider: str, shape: str, *operations: str) -> list[Target]:
    small, large = (Case(provider, size, shape, RUST) for size in (1_000, 10_000))
    return [
        Target(large, operation, metric, small, 12)
        for metric in ("engine_cpu", "memory")
        for operation in operations
    ]


def _secrets() -> Iterator[Target]:
    yield from _growth("value", "secret keys", *LIFECYCLE)
    secret, plain = (Case("value", 10_000, shape, RUST) for shape in ("secret keys", "keys"))
    for metric in ("engine_cpu", "memory"):
        yield from (Target(secret, operation, metric, plain, 2) for operation in LIFECYCLE)


def _configurations() -> Iterator[Target]:
    small, large = (Case("value", size, "count", HCL) for size in (1_000, 10_000))
    for operation in APPLIES:
        faster = _faster(large, TOFU, operation, 8)
        yield faster
        yield replace(faster, metric="memory", bound=1)
        yield Target(large, operation, "wall", small, 12)
        yield Target(large, operation, "memory", small, 12)
    yield _faster(Case("aws", 1, "vpc", HCL), TOFU, NO_OP_PREVIEW, 3)


def _stores() -> Iterator[Target]:
    slow, large = (Case("plugin", 1_000, "slow", LOCAL), Case("value", 10_000, "wide", LOCAL))
    for store, bound in ((BUCKET, 1.15), (POSTGRES, None)):
        yield Target(replace(slow, tool=store), CREATE, "wall", slow, bound)
        for operation in APPLIES:
            yield Target(replace(large, tool=store), operation, "wall", large, None)
    yield Target(replace(large, tool=BUCKET), AGED, "requests", "1", 30)


ROWS = {
    "pulumi": Row("The same Pulumi program and plugin", list(_pulumi())),
    "checkpoints-off": Row(
        "The same, with Pulumi's checkpoints off",
        [
            _faster(Case("plugin", size, shape, ADAPTER), UNSAFE, operation, 1)
            for size in (1_000, 3_000)
            # Pulumi's Python SDK overflows its stack on a chain this long.
            for shape in ("wide", "layered")
            for operation in LIFECYCLE
        ],
    ),
    "values": Row(
        "`Value` against `terraform_data`",
        [
            _faster(Case("value", 10_000, shape, sdk), TOFU, operation, times)
            for shape in SHAPES
            for sdk, times in ((RUST, 50), (PYTHON, 15))
            for operation in APPLIES
        ],
    ),
    "random": Row(
        "The real random provider",
        [
            _faster(
                Case("random", 1_000, shape, RUST), TOFU, operation, 5 if operation == NO_OP else 3
            )
            for shape in SHAPES
            for operation in LIFECYCLE
        ],
    ),
    "aws": Row(
        "The real aws provider, on a warm daemon",
        [_faster(Case("aws", 20, "wide", RUST), TOFU, NO_OP_PREVIEW, 5)],
    ),
    "hcl": Row("The same `.tf` files, with previews and refresh", list(_configurations())),
    "latency": Row(
        "Uneven latencies",
        [
            Target(Case("plugin", 40, "uneven", tool), operation, "wall", "critical path", bound)
            for tool, bound in ((RUST, 1.05), (ADAPTER, 1.05), (PULUMI, None))
            for operation in (CREATE, DESTROY)
        ],
    ),
    "scale": Row("Ten times the resources", list(_scale())),
    "secrets": Row("Secrets of the size of a PEM key", list(_secrets())),
    "renames": Row(
        "`--detect-renames`, with every resource renamed",
        [*_growth("value", "wide", RENAME), *_growth("value", "chain", RENAME)],
    ),
    "component": Row(
        "Half the resources depend on a component of the rest",
        _growth("value", "component", *LIFECYCLE),
    ),
    "patterns": Row(
        "An `after_delete_of` (create) or a `--target` (no-op) for each resource",
        _growth("value", "wide", AFTER_DELETES, TARGETED),
    ),
    "twins": Row(
        "Objects that all have one id: half dropped (update), then the rest",
        _growth("shuffle", "wide", DROP, DESTROY),
    ),
    "million": Row(
        "The largest stack",
        [
            Target(Case("value", 1_000_000, "wide", RUST), operation, "memory", "1 GiB", bound)
            for operation, bound in ((CREATE, 3), (NO_OP, None), (DESTROY, None))
        ],
    ),
    "update": Row(
        "One update in a large stack",
        [
            Target(
                Case("value", 100_000, "wide", RUST),
                UPDATE,
                "written",
                Case("value", 100, "wide", RUST),
                2,
            )
        ],
    ),
    "stores": Row("A bucket 30 ms away and PostgreSQL, beside the local store", list(_stores())),
    "dev": Row(
        "From a save to one update, with the real aws provider",
        [Target(Case("aws", 200, "wide", tool), SAVE, "lag", "1", 1) for tool in DEV_LOOPS],
    ),
    "stacks": Row(
        "Stacks in five layers, from nothing and with their preview",
        [
            Target(Case("plugin", 50, "stacks", tool), CREATE, "wall", "critical path", 1.1)
            for tool in (ALL_RUST, ALL_PYTHON)
        ],
    ),
    "plot": Row(
        "The smaller sizes of the plot",
        [],
        tuple(
            (Case(provider, size, "wide", tool), operation)
            for provider, tools, sizes in (
                ("value", (RUST, PYTHON, TOFU), (100, 1_000)),
                ("plugin", (ADAPTER, PULUMI, UNSAFE), (100,)),
            )
            for tool in tools
            for size in sizes
            for operation in (CREATE, DESTROY)
        ),
    ),
}
