import pulumi
from pulumi import ResourceOptions


class Thing(pulumi.CustomResource):
    def __init__(self, logical, opts=None, **inputs):
        props = {"name": None, "url": None, "value": None} | inputs
        super().__init__("sim:index:Thing", logical, props, opts)


class Group(pulumi.ComponentResource):
    def __init__(self, logical, opts=None, **inputs):
        super().__init__("shop:index:Group", logical, inputs, opts)


def inside(parent, **options):
    return ResourceOptions(parent=parent, **options)
