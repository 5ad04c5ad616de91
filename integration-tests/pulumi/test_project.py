"""What `Pulumi.yaml` and its kin can say."""

import json

import pytest
from harness import thing


def test_a_dotted_key_of_the_project_is_a_path(world):
    world.python("pulumi.export('db', pulumi.Config().require_object('db'))")
    project = json.loads((world.project / "Pulumi.yaml").read_text())
    world.file("Pulumi.yaml", json.dumps(project | {"config": {"db.size": 5, "db.kind": "pg"}}))
    world.apply()
    assert world.outputs() == {"db": {"size": 5, "kind": "pg"}}
    world.run("config", "set", "--path", "db.size", "7")
    world.apply()
    assert world.outputs() == {"db": {"size": 7, "kind": "pg"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_project_in_json_keeps_its_config_in_json(world, encoding):
    world.python("Thing('a', name='a', value=pulumi.Config().require('size'))")
    for name in "Pulumi", "Pulumi.dev":
        yaml = world.project / f"{name}.yaml"
        text = json.dumps(json.loads(yaml.read_text()), indent="\t")
        yaml.with_suffix(".json").write_text(text, encoding)
        yaml.unlink()
    world.run("config", "set", "size", "large")
    world.run("config", "set", "--secret", "key", "hunter2-f00dfeed")
    config = json.loads((world.project / "Pulumi.dev.json").read_text("utf-8-sig"))["config"]
    assert config["shop:size"] == "large" and "secure" in config["shop:key"]
    world.apply()
    assert world.objects()["a"]["value"] == "large"


def test_the_organization_is_the_variables_or_the_projects(world):
    world.python("pulumi.export('organization', pulumi.get_organization())")

    def organization():
        world.apply()
        return world.outputs()["organization"]

    assert organization() == "organization"
    world.file("resmon.yaml", "organization: acme\n")
    assert organization() == "acme"
    world.env["RESMON_ORGANIZATION"] = "umbrella"
    assert organization() == "umbrella"


def test_a_version_that_the_project_or_the_program_requires_is_checked(world):
    world.python("pulumi.require_pulumi_version('>=3.100.0'); Thing('a')")
    assert world.apply().ops == ["create a"]
    world.python("pulumi.require_pulumi_version('>=9.0.0')")
    run = world.apply(ok=False)
    assert run.ops == [] and "does not satisfy" in run.text
    project = {"name": "shop", "runtime": "python", "requiredPulumiVersion": "<3.0.0"}
    world.file("Pulumi.yaml", json.dumps(project))
    assert "does not satisfy" in world.apply(ok=False).text
    assert len(world.state_ids()) == 1


def test_a_flag_overrides_the_projects_option_and_a_slip_is_named(world):
    world.file("resmon.yaml", "options:\n  delete_before_create: true\n")
    world.up([thing("a")])
    assert world.up([thing("b")]).ops == ["delete a", "create b"]
    assert world.up([thing("c")], "--delete-before-create=never").ops == ["create c", "delete b"]
    world.file("resmon.yaml", "options:\n  delete_before_creat: true\n")
    assert "delete_before_create" in world.up([], ok=False).text
