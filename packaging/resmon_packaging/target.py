"""The platform that is packaged, by each ecosystem's name for it."""

from dataclasses import dataclass

from .common import Failure, run


@dataclass(frozen=True)
class Target:
    triple: str
    os: str
    arch: str
    go_arch: str
    node_arch: str

    @property
    def go_env(self) -> dict[str, str]:
        """Without cgo, resmon-hcl needs no C library on Linux."""
        return {"GOOS": self.os, "GOARCH": self.go_arch, "CGO_ENABLED": "0", "GOWORK": "off"}


TARGETS = [
    Target("x86_64-unknown-linux-gnu", "linux", "x86_64", "amd64", "x64"),
    Target("aarch64-unknown-linux-gnu", "linux", "aarch64", "arm64", "arm64"),
    Target("x86_64-apple-darwin", "darwin", "x86_64", "amd64", "x64"),
    Target("aarch64-apple-darwin", "darwin", "arm64", "arm64", "arm64"),
]


def host() -> Target:
    triple = run("rustc", "--print", "host-tuple").strip()
    for target in TARGETS:
        if target.triple == triple:
            return target
    known = ", ".join(target.triple for target in TARGETS)
    raise Failure(f"there are no packages for {triple}, only for {known}")
