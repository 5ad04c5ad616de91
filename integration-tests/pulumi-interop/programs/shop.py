"""A stack with one of everything that a state file can hold."""

import kv
import pulumi
from pulumi import ResourceOptions, dynamic

config = pulumi.Config()
password = config.require_secret("password")
explicit = kv.Provider("explicit", dir=pulumi.Config("kv").require("dir"), token=password)


class Site(pulumi.ComponentResource):
    def __init__(self, name, opts):
        super().__init__("shop:index:Site", name, None, opts)
        inside = ResourceOptions(parent=self)
        self.page = kv.Item("page", inside, body=pulumi.FileAsset("page.html"))
        members = {
            "empty": pulumi.StringAsset(" "),
            "./folder/../site": pulumi.FileArchive("site"),
            "zipped": pulumi.FileArchive("packed.zip"),
            "tarred": pulumi.FileArchive("packed.tar.gz"),
            "site/a.txt": pulumi.StringAsset("comes second, so it is left out"),
        }
        archives = [pulumi.FileArchive("site"), pulumi.FileArchive("packed.zip")]
        kv.Item("bundle", inside, code=pulumi.AssetArchive(members), more=archives)
        self.register_outputs({"page": self.page.id})


class Counter(dynamic.ResourceProvider):
    def create(self, props):
        return dynamic.CreateResult("counter", {**props, "count": 1})

    def diff(self, _id, olds, news):
        return dynamic.DiffResult(changes=olds["step"] != news["step"])


class Count(dynamic.Resource):
    pass


site = Site("site", ResourceOptions(providers=[explicit]))
database = kv.Item(
    "database",
    ResourceOptions(protect=True, additional_secret_outputs=["note"], ignore_changes=["note"]),
    login={"user": "admin", "password": password},
    nested=pulumi.Output.secret({"inner": password}),
    numbers=[0.1, 2**60, 1e300],
    note="é\n",
    size=config.get_int("size") or 1,
)
kv.Item(
    "app",
    ResourceOptions(depends_on=[site], custom_timeouts=pulumi.CustomTimeouts(create="90s")),
    key=config.get("release") or "v1",
    database=database.id,
    page=site.page,
)
Count(Counter(), "counter", {"step": 1})
if config.get_bool("cache"):
    kv.Item("cache", ResourceOptions(parent=site), password=password)

pulumi.export("database", database.id)
pulumi.export("password", password)
