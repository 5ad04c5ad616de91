"""A Pulumi program's preview in Terraform's plan format."""

from harness import group, ref, thing


def test_components_are_modules_and_what_is_not_made_yet_is_unknown(world):
    inside = {"parent": "site"}
    kept = [group("site"), thing("web", inside, name="web", value=1)]
    world.up([*kept, thing("old", name="old")], exports={"same": 1})
    changed = [group("site"), thing("web", inside, name="web", value=2)]
    added = [thing("net", name="net"), thing("db", name="db", value=ref("net"))]
    world.write(changed + added, exports={"same": 1, "net": ref("net")})

    plan = world.json("preview", "--format", "plan-json")
    changes = {it["address"]: it["change"] for it in plan["resource_changes"]}
    assert {address: change["actions"] for address, change in changes.items()} == {
        "module.site.sim:index:Thing.web": ["update"],
        "sim:index:Thing.db": ["create"],
        "sim:index:Thing.net": ["create"],
        "sim:index:Thing.old": ["delete"],
    }
    web, db = changes["module.site.sim:index:Thing.web"], changes["sim:index:Thing.db"]
    assert (web["before"]["value"], web["after"]["value"]) == (1, 2)
    assert web["after"]["id"] == web["before"]["id"]
    assert (
        db["after"]["name"] == "db" and db["after_unknown"]["value"] and db["after_unknown"]["id"]
    )
    assert plan["planned_values"]["root_module"]["child_modules"][0]["address"] == "module.site"
    outputs = {name: change["actions"] for name, change in plan["output_changes"].items()}
    assert outputs == {"same": ["no-op"], "net": ["create"]}
