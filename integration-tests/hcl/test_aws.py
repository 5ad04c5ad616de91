"""The real AWS provider, against moto."""

import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from folders import TOOLS, addresses, hand_back, need, take_over

AWS = 'provider "aws" { region = "us-east-1" }'


@pytest.fixture(autouse=True)
def clouds(ours, theirs):
    """Gives each tool a moto of its own."""
    server = TOOLS / "moto/bin/moto_server"
    need(server.exists(), "`scripts/install test`")
    with ExitStack() as cleanup:
        for tool in ours, theirs:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            command = [server, "-H", "127.0.0.1", "-p", str(port)]
            moto = subprocess.Popen(command, env=tool.env, stderr=subprocess.DEVNULL)
            cleanup.enter_context(moto)
            cleanup.callback(moto.kill)
            while not listening(port):
                assert moto.poll() is None
                time.sleep(0.05)
            tool.env |= {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_ACCESS_KEY_ID": "test",
                "AWS_SECRET_ACCESS_KEY": "test",
            }
        yield


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_dynamic_blocks_nest_and_may_be_unknown(both):
    both.write(
        AWS
        + """
        resource "terraform_data" "actions" { input = ["s3:Get*", "s3:List*"] }
        data "aws_iam_policy_document" "it" {
          statement {
            actions   = ["sts:AssumeRole"]
            resources = ["*"]
          }
          dynamic "statement" {
            for_each = terraform_data.actions.output
            iterator = action
            content {
              sid       = "S${action.key}"
              actions   = [action.value]
              resources = ["*"]
              dynamic "condition" {
                for_each = { b = "2", a = "1" }
                content {
                  test     = "StringEquals"
                  variable = "${condition.key}${action.key}"
                  values   = [condition.value]
                }
              }
            }
          }
        }
        output "policy" { value = data.aws_iam_policy_document.it.json }
        output "arn"    { value = provider::aws::arn_parse("arn:aws:iam::123456789012:role/it") }
        terraform {
          required_providers { aws = { source = "hashicorp/aws" } }
        }
    """
    ).up()


def test_provider_aliases_and_instances_are_passed_to_modules(both):
    both.write(
        """
        locals { regions = toset(["eu-west-1", "us-west-2"]) }
        provider "aws" {
          alias    = "each"
          for_each = local.regions
          region   = each.key
        }
        data "aws_region" "direct" { provider = aws.each["us-west-2"] }
        module "region" {
          source    = "./region"
          for_each  = { for it in local.regions : it => it }
          providers = { aws = aws.each[each.key] }
        }
        output "regions" { value = [data.aws_region.direct.region, module.region] }
        """,
        **{
            "region/main.tf": """
                terraform {
                  required_providers { aws = { source = "hashicorp/aws" } }
                }
                data "aws_region" "here" {}
                output "name" { value = data.aws_region.here.region }
            """
        },
    ).up()


def test_an_ephemeral_value_reaches_a_write_only_argument_and_no_state(both):
    main = """
        variable "pepper" {
          default   = "pepper-pepper"
          ephemeral = true
        }
        ephemeral "random_password" "it" { length = 20 }
        provider "aws" {
          region     = "us-east-1"
          access_key = "test"
          secret_key = ephemeral.random_password.it.result
        }
        resource "aws_ssm_parameter" "it" {
          name             = "password"
          type             = "String"
          value_wo         = "${var.pepper}-${ephemeral.random_password.it.result}"
          value_wo_version = %d
        }
        output "dropped" { value = ephemeralasnull({ a = var.pepper, b = 1 }) }
    """
    both.write(main % 1).up()
    assert both.write(main % 2).up() == {"aws_ssm_parameter.it": ["update"]}
    stored = both.ours.run("stack", "export", "--show-secrets").out
    assert "pepper-pepper" not in stored and '"secret_key":' not in stored
    both.ours.destroy()


def test_a_network_comes_in_changes_and_goes_back(both):
    main = """
        resource "aws_vpc" "it" { cidr_block = "10.0.0.0/16" }
        resource "aws_security_group" "it" {
          name   = "web"
          vpc_id = aws_vpc.it.id
          egress = []
          dynamic "ingress" {
            for_each = %s
            content {
              from_port   = ingress.value
              to_port     = ingress.value
              protocol    = "tcp"
              cidr_blocks = [aws_vpc.it.cidr_block]
            }
          }
          timeouts { delete = "2m" }
        }
        output "ports" { value = sort(aws_security_group.it.ingress[*].from_port) }
    """
    ours, theirs = both.ours, both.theirs
    ours.env["AWS_ENDPOINT_URL"] = theirs.env["AWS_ENDPOINT_URL"]
    both.write(AWS + main % "[80, 443, 80]").theirs.up()
    take_over(ours, theirs)
    ours.assert_settled()
    assert both.write(AWS + main % "[443, 8443]").ours.changes() == {
        "aws_security_group.it": ["update"]
    }
    ours.up()
    assert ours.outputs() == {"ports": ["443", "8443"]}
    hand_back(ours, theirs)
    theirs.assert_settled()


def test_import_by_identity(ours, theirs):
    main = AWS + '\nresource "aws_sns_topic" "it" { name = "news" }\n'
    ours.env["AWS_ENDPOINT_URL"] = theirs.env["AWS_ENDPOINT_URL"]
    theirs.write(main).up()
    ours.write(
        main
        + """
        import {
          to       = aws_sns_topic.it
          identity = { arn = "arn:aws:sns:us-east-1:123456789012:news" }
        }
    """
    )
    assert ours.changes() == {"aws_sns_topic.it": ["import"]}


def test_an_export_refuses_half_a_move(ours):
    topic = """
        resource "aws_sns_topic" "it" {
          name = "news"
          lifecycle { create_before_destroy = true }
        }
    """
    late = """
        resource "terraform_data" "late" {
          depends_on = [aws_sns_topic.it]
          provisioner "local-exec" { command = "test -e ready" }
        }
    """
    ours.write(AWS + topic).up()
    ours.write(AWS.replace("us-east-1", "eu-west-1") + topic + late)
    ours.up("--provider-change=move", ok=False)
    said = ours.run("stack", "export", "--format=tfstate", "--show-secrets", ok=False).text
    assert "aws_sns_topic.it" in said and "finish the move" in said
    ours.write(ready="").up()
    [kept] = ours.state()["resources"][0]["instances"]
    assert ":eu-west-1:" in kept["attributes"]["arn"]


def test_a_dropped_resource_gives_way_to_one_that_collides_with_it(ours):
    user = 'resource "aws_iam_user" "%s" {\n name = "deploy"\n path = "/%s/"\n}\n'
    ours.write(AWS + "\n" + user % ("old", "old")).up()
    ours.write(AWS + "\n" + user % ("new", "new"))
    assert "EntityAlreadyExists" in ours.up("--delete-before-create=never", ok=False).text
    ours.up()
    assert addresses(ours.state()) == ["aws_iam_user.new"]
    ours.assert_settled()


def test_the_import_command_looks_where_the_configuration_says(ours):
    group = (
        'resource "aws_cloudwatch_log_group" "%s" {\n name = "app"\n retention_in_days = %d\n}\n'
    )
    there = AWS.replace("us-east-1", "eu-west-1") + "\n"
    ours.write(AWS + "\n" + group % ("namesake", 1)).up("--stack=other", "--create")
    ours.write(there + group % ("wanted", 7)).up("--stack=old", "--create")
    ours.env["AWS_REGION"] = "us-east-1"
    command = "import", "aws_cloudwatch_log_group", "aws_cloudwatch_log_group.app", "app", "--yes"
    assert "`import` block" in ours.write(there).run(*command, ok=False).text

    main = there + 'resource "aws_sns_topic" "it" { name = "news" }\n'
    ours.write(main).up()
    block = ours.run(*command).out.partition('resource "')[2]
    assert "retention_in_days = 7" in block
    ours.write(f'{main}resource "{block}').assert_settled()
