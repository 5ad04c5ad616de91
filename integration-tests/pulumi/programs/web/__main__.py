"""The plugin `web`, whose one component makes a balancer and hands out a reference to it."""

import sys

import pulumi
from pulumi import provider


class Site(pulumi.ComponentResource):
    def __init__(self, name, inputs, options):
        super().__init__("web:index:Site", name, inputs, options)
        if inputs.get("broken"):
            raise ValueError("planted component failure")
        props = {"name": f"{name}-lb", "value": inputs.get("password"), "url": None}
        props["needs"] = inputs.get("needs", [])
        inside = pulumi.ResourceOptions(parent=self)
        self.balancer = pulumi.CustomResource("sim:index:Thing", f"{name}-lb", props, inside)
        self.outputs = {"balancer": self.balancer, "url": self.balancer.url}
        self.register_outputs(self.outputs)


class Web(provider.Provider):
    def construct(self, name, resource_type, inputs, options=None):
        site = Site(name, inputs, options)
        return provider.ConstructResult(site.urn, site.outputs)

    def call(self, token, args):
        return provider.CallResult({"link": pulumi.Output.concat("https://", args["path"])})


provider.main(Web("1.0.0"), sys.argv[1:])
