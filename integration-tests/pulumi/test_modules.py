"""Views and extension packages, which plugins such as `terraform-module` need."""

import json

from harness import thing, urn

EXTENDED = """
    import asyncio, base64

    parameter = base64.b64encode(b"dns").decode()
    register = pulumi.runtime.settings.register_package
    package = asyncio.ensure_future(register("sim", "1.0.0", "", "dns", "2.0.0", parameter, True))
    pulumi.CustomResource("dns:index:Thing", "zone", {"name": "zone"}, package_ref=package)
"""


def through_pulumis_format(world):
    """Exports the stack and imports it without resmon's own keys, which Pulumi would drop."""
    exported = world.json("stack", "export", "--show-secrets")
    for holder in [exported["deployment"], *exported["deployment"]["resources"]]:
        holder.pop("resmon", None)
    world.file("state.json", json.dumps(exported))
    world.run("stack", "import", "--file", "state.json", "--force")
    return exported["deployment"]


def test_a_plugin_gets_back_the_views_that_it_published(world):
    world.plugin("sim", "module_provider.py")
    assert "created door" in world.up([thing("house", parts=["door", "roof"])]).text
    world.write([thing("house", parts=["roof", "wall"])])
    assert "will delete door" in world.run("preview").text
    world.apply()

    resources = through_pulumis_format(world)["resources"]
    views = {it["urn"].split("::")[-1]: it["viewOf"] for it in resources if "viewOf" in it}
    assert views == {"roof": urn("house"), "wall": urn("house")}
    assert world.apply("--expect-no-changes").ops == []
    world.run("refresh", "--yes", "--skip-preview")
    assert world.destroy().ops == ["delete house"]
    calls = (world.cloud / "views.log").read_text().splitlines()
    assert calls[:2] == ["create", "update door roof"]
    assert calls[-2:] == ["read roof wall", "delete roof wall"]


def test_an_extension_is_served_by_its_base_with_or_without_the_program(world):
    world.plugin("sim", "module_provider.py")
    world.python(EXTENDED)
    assert world.run("up", "--yes").ops == ["create zone"]
    zone = world.entry("zone")
    assert "pulumi:providers:sim::default_1_0_0::" in zone["provider"]

    extensions = through_pulumis_format(world)["extensions"]
    assert extensions == {
        zone["extensionRef"]: {"name": "dns", "version": "2.0.0", "value": "ZG5z"}
    }
    assert world.apply("--expect-no-changes").ops == []
    world.run("refresh", "--yes")
    assert world.destroy().ops == ["delete zone"]
