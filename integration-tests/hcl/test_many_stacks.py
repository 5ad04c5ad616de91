"""`--all`, over projects in HCL, in Python and for Pulumi."""

import json

from projects import UNKNOWN, changes, events, reading, with_pulumi, with_sdk
from servers import LOGIN, moto

NETWORK = """
    resource "aws_vpc" "main" {
      cidr_block = "10.0.0.0/16"
      tags       = { team = "network" }
    }
    resource "aws_subnet" "main" {
      vpc_id     = aws_vpc.main.id
      cidr_block = "%s"
    }
    output "vpc"    { value = aws_vpc.main.id }
    output "range"  { value = aws_vpc.main.cidr_block }
    output "subnet" { value = aws_subnet.main.id }
"""
DATA = """
    import resmon

    def program():
        network = resmon.outputs_of("network/dev")
        inputs = {"name": "db", "vpc_id": network["vpc"], "description": network["range"]}
        group = resmon.Resource("aws_security_group", "group", inputs)
        inputs = {"name": "/data/subnet", "type": "String", "insecure_value": network["subnet"]}
        subnet = resmon.Resource("aws_ssm_parameter", "subnet", inputs)
        resmon.export("group", group["id"])
        resmon.export("group_name", group["name"])
        resmon.export("subnet", subnet["insecure_value"])

    resmon.run(program)
"""
APP = """
    import pulumi

    data = pulumi.StackReference("organization/data/dev")
    for name in "group", "group_name", "subnet":
        inputs = {"name": f"/app/{name}", "type": "String", "insecure_value": data.get_output(name)}
        pulumi.CustomResource("tf-aws:index:aws_ssm_parameter", name, inputs)
"""


def test_three_languages_from_nothing_to_nothing(ours):
    ours.env |= LOGIN | {"AWS_REGION": "eu-west-1"}
    ours.write(**{"network/main.tf": NETWORK % "10.0.1.0/24"})
    with_sdk(ours, "data", DATA)
    with_pulumi(ours, "app", APP)
    plan = ours.root / "plan.json"

    with moto(ours) as aws:

        def ours_of(kind, method):
            ranges = [{"Name": "cidr-block", "Values": ["10.0.*"]}]
            return aws("ec2", method, Filters=ranges)[kind]

        def parameters():
            found = aws("ssm", "get_parameters_by_path", Path="/", Recursive=True)["Parameters"]
            return {it["Name"]: it["Value"] for it in found}

        planned = changes(ours.run("preview", "--all", "--json", "--save-plan", plan), "planned")
        assert len(planned) == 7 and all(it.startswith("create ") for it in planned)
        group = planned["create data group"]
        assert (group["vpc_id"], group["description"]) == (UNKNOWN, "10.0.0.0/16")
        for unknown in "data subnet", "app subnet", "app group":
            assert planned[f"create {unknown}"]["insecure_value"] == UNKNOWN
        assert planned["create app group_name"]["insecure_value"] == "db"
        assert ours_of("Vpcs", "describe_vpcs") == []

        assert changes(ours.up("--all", "--json", "--plan", plan), "done").keys() == planned.keys()
        (first,) = ours_of("Subnets", "describe_subnets")
        before = parameters()
        assert before["/app/subnet"] == before["/data/subnet"] == first["SubnetId"]
        (group,) = aws("ec2", "describe_security_groups", GroupIds=[before["/app/group"]])[
            "SecurityGroups"
        ]
        assert group["VpcId"] == first["VpcId"]
        assert changes(ours.up("--all", "--json", "--expect-no-changes"), "done") == {}

        ours.write(**{"network/main.tf": NETWORK % "10.0.2.0/24"})
        alone = events(ours.run("preview", "-C", "network", "--json"), "diagnostic")
        (warning,) = [it["message"] for it in alone if it["severity"] == "warning"]
        assert "data/dev" in warning
        run = ours.up("--all", "--json")
        planned = changes(run, "planned")
        assert [it for it in planned if not it.startswith("delete-replaced")] == [
            "replace network aws_subnet.main",
            "update data subnet",
            "update app subnet",
        ]
        assert planned["update app subnet"]["insecure_value"] == UNKNOWN
        assert changes(run, "done").keys() == planned.keys()
        (second,) = ours_of("Subnets", "describe_subnets")
        assert second["SubnetId"] != first["SubnetId"]
        moved = dict.fromkeys(["/app/subnet", "/data/subnet"], second["SubnetId"])
        assert parameters() == before | moved

        ours.run("drift", "--all")
        aws("ec2", "create_tags", Resources=[first["VpcId"]], Tags=[{"Key": "team", "Value": "x"}])
        drift = ours.run("drift", "--all", "--format=markdown", ok=False)
        assert drift.returncode == 6, drift.text
        assert "aws_vpc.main" in drift.out and "aws_ssm_parameter" not in drift.out

        steps = events(ours.destroy("--all", "--json"), "step")
        deletes = [it for it in steps if it["action"] == "delete" and not it["structural"]]
        order = [it["stack"] for it in deletes if it["status"] in ("started", "done")]
        assert order == ["app/dev"] * 6 + ["data/dev"] * 4 + ["network/dev"] * 4
        assert ours_of("Vpcs", "describe_vpcs") == [] and parameters() == {}


def test_a_configuration_reads_a_stack_that_does_not_exist_yet(ours):
    source = """
        resource "random_pet" "it" {}
        output "pet"   { value = random_pet.it.id }
        output "zones" { value = ["a", "b"] }
    """
    reader = """
        resource "terraform_data" "zone" {
          for_each = toset(local.read.zones)
          input    = local.read.pet
        }
        output "pet" { value = terraform_data.zone["b"].output }
    """
    ours.write(**{"source/main.tf": source, "reader/main.tf": reading("source/dev") + reader})
    assert "source/dev" in ours.run("preview", "-C", "reader", ok=False).text
    planned = changes(ours.up("--all", "--json"), "planned")
    for zone in "ab":
        assert planned[f'create reader terraform_data.zone["{zone}"]']["input"] == UNKNOWN
    made, read = (
        json.loads(ours.run("stack", "output", "--json", "-C", it).out)["pet"]
        for it in ("source", "reader")
    )
    assert read == made


def test_a_called_module_is_not_taken_for_a_project(ours):
    data = 'resource "terraform_data" "it" {}'
    files = {
        "site/main.tf": 'module "outer" { source = "../lib/outer" }',
        "lib/outer/main.tf": 'module "inner" { source = "../inner" }',
        "lib/inner/main.tf": data,
        "lib/uncalled/main.tf": data,
    }
    assert sorted(changes(ours.write(**files).run("preview", "--all", "--json"), "planned")) == [
        "create site module.outer.module.inner.terraform_data.it",
        "create uncalled terraform_data.it",
    ]


def test_a_module_that_nothing_calls_any_more_is_not_run_unless_it_has_a_stack(ours):
    data = 'resource "terraform_data" "it" {}'
    ours.write(**{"site/main.tf": data, "site/part/main.tf": data, "modules/old/main.tf": data})
    preview = ours.run("preview", "--all", "--json")
    assert list(changes(preview, "planned")) == ["create site terraform_data.it"]
    ours.up("-C", "modules/old")
    assert "old/dev has resources" in ours.destroy("--all", ok=False).text


def test_the_table_does_not_say_no_changes_when_an_unknown_decides(ours):
    source = """
        resource "terraform_data" "it" { input = %s }
        output "zones" { value = terraform_data.it.output }
    """
    reader = 'resource "terraform_data" "zone" { for_each = toset(local.read.zones) }'
    ours.write(**{"reader/main.tf": reading("source/dev") + reader})
    ours.write(**{"source/main.tf": source % '["a", "b"]'}).up("--all")
    ours.write(**{"source/main.tf": source % '["a"]'})
    table = ours.run("preview", "--all").text.splitlines()
    row = [it for it in table if it.startswith("reader/dev")][-1]
    assert "not known until the apply, which may delete" in row
    assert 'delete reader terraform_data.zone["b"]' in changes(ours.up("--all", "--json"), "done")
