"""A Pulumi program with a cycle. With SWAP set, it creates `new` only once `old` is gone."""

import os

import pulumi
from resmon.pulumi import Gone, Slot


def command(name, opts=None):
    inputs = {"create": f"echo create {name} >>log", "delete": f"echo delete {name} >>log"}
    pulumi.CustomResource("resmon:local:Command", name, inputs, opts)


slot = Slot("link", "none")
peer = pulumi.Output.concat("id=", slot.token)
a = pulumi.CustomResource("resmon:local:Value", "a", {"peer": peer})
b = pulumi.CustomResource("resmon:local:Value", "b", {"peer": a.id})
fill = slot.fill(b.id)
pulumi.export("b", b.id)
pulumi.export("value", fill.value)
pulumi.export("final", fill.outputs["a"]["peer"])

if os.environ.get("SWAP"):
    command("new", pulumi.ResourceOptions(depends_on=[Gone("gone", "old")]))
else:
    command("old")
