"""What a generated SDK for the plugin in provider/ would hold."""

import pulumi


class Provider(pulumi.ProviderResource):
    def __init__(self, name, **settings):
        super().__init__("kv", name, settings, pulumi.ResourceOptions(version="1.0.0"))


class Item(pulumi.CustomResource):
    def __init__(self, logical, opts=None, **inputs):
        opts = pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(version="1.0.0"))
        super().__init__("kv:index:Item", logical, {"name": None, **inputs}, opts)
