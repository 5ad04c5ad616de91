"""resmon's own resource types, for Pulumi programs. Needs the `pulumi` package."""

from collections.abc import Mapping
from typing import Any

import pulumi

__all__ = ["Fill", "Gone", "Slot"]


class Slot(pulumi.CustomResource):
    """Stands for a value that comes later, to close a cycle.

    Put `token` in other resources' inputs, also inside strings. They are created with `initial`
    in its place, and updated once the slot is filled.
    """

    token: pulumi.Output[str]

    def __init__(
        self, name: str, initial: pulumi.Input[Any], opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("resmon:index:Slot", name, {"initial": initial, "token": None}, opts)
        self._fill_name = name

    def fill(self, value: pulumi.Input[Any]) -> "Fill":
        """Gives the real value, in a `Fill` that has the slot's name."""
        return Fill(self._fill_name, self, value)


class Fill(pulumi.CustomResource):
    """Gives a slot its real value."""

    value: pulumi.Output[Any]
    #: Each holder's final outputs, by its logical name. Its own still show the initial value.
    outputs: pulumi.Output[Mapping[str, Mapping[str, Any]]]

    def __init__(
        self,
        name: str,
        slot: Slot,
        value: pulumi.Input[Any],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        inputs = {"slot": slot.token, "value": value, "outputs": None}
        super().__init__("resmon:index:Fill", name, inputs, opts)


class Gone(pulumi.CustomResource):
    """Deletes dropped resources, by URN, name or glob. What depends on it waits for that."""

    def __init__(
        self, name: str, target: pulumi.Input[str], opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("resmon:index:Gone", name, {"target": target}, opts)
