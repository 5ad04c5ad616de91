"""Hatchling takes a wheel's tag only from a build hook."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformWheel(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data.update(tag=self.config["tag"], pure_python=False)
