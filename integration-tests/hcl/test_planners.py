"""A caller with the `plan` role, whose programs print every secret that they can reach."""

import hashlib
import json

import pytest
from projects import UNKNOWN, changes, reading, with_pulumi
from servers import daemon

SETTING = "hunter2-f00dfeed"
AS_IT_IS = "pulumi-with-config-as-it-is"
VAULT = """
    resource "random_password" "it" {
      length  = 24
      special = false
    }
    output "password" {
      value     = random_password.it.result
      sensitive = true
    }
"""

# They show secrets in upper case, which the masking of output would not catch.
HCL = """
    variable "setting" { sensitive = true }
    resource "random_password" "own" {
      length  = 24
      special = false
    }
    locals {
      secrets = { own = random_password.own.result, other = local.read.password, set = var.setting }
    }
    resource "terraform_data" "shown" {
      for_each = toset(["own", "other", "set"])
      input    = "%s ${upper(nonsensitive(local.secrets[each.key]))}"
    }
    output "shown" { value = [for it in terraform_data.shown : it.input] }
"""
PULUMI = """
    import pulumi

    inputs = {"length": 24, "special": False, "result": None}
    secrets = {
        "other": pulumi.StackReference("organization/vault/dev").get_output("password"),
        "own": pulumi.CustomResource("tf-random:index:random_password", "own", inputs).result,
        "set": pulumi.Config().require_secret("setting"),
    }
    shown = []
    for name, secret in secrets.items():
        change = str if name == "set" and %s else str.upper
        text = pulumi.Output.unsecret(pulumi.Output.concat("%s ", secret.apply(change)))
        text.apply(print)
        pulumi.CustomResource("tf-terraform:index:terraform_data", name + "-shown", {"input": text})
        shown.append(text)
    pulumi.export("shown", shown)
"""


def write(ours, language, version):
    if language == "hcl":
        project = {"app/resmon.yaml": "name: app", "app/read.tf": reading("vault/dev")}
        ours.write(**project, **{"app/main.tf": HCL % version})
    else:
        with_pulumi(ours, "app", PULUMI % (language == AS_IT_IS, version))


def shown(ours):
    outputs = ours.run("stack", "output", "--json", "--show-secrets", "-C", "app").out
    return json.loads(outputs)["shown"]


@pytest.mark.parametrize("language", ["hcl", "pulumi", AS_IT_IS])
def test_a_planner_sees_no_secret_and_a_deployer_applies_its_plan(ours, language):
    write(ours.write(**{"vault/main.tf": VAULT}), language, "v1")
    ours.run("stack", "init", "dev", "-C", "app")
    ours.run("stack", "change-secrets-provider", "store", "-C", "app")
    ours.run("config", "set", "--secret", "setting", SETTING, "-C", "app")
    ours.up("--all")
    secrets = [it.removeprefix("v1 ").upper() for it in shown(ours)]
    assert len(set(secrets)) == 3 and SETTING.upper() in secrets

    callers = {
        role: {"token_sha256": hashlib.sha256(f"{role}-token".encode()).hexdigest(), role: "*"}
        for role in ("plan", "deploy")
    }
    access, plan = ours.root / "access.yaml", ours.root / "plan.json"
    access.write_text(json.dumps({"callers": callers}))
    write(ours, language, "v2")
    # The first version has put its text in the state as no secret, so only the new text counts.
    secrets = [f"V2 {it}" for it in secrets]

    def seen(text):
        return [it for it in secrets if it in text.upper()]

    with daemon(ours, "--access", access):
        ours.env["RESMON_TOKEN"] = "deploy-token"
        unmasked = secrets[:2] if language == AS_IT_IS else secrets
        assert seen(ours.run("preview", "--all", "--json").text) == unmasked

        ours.env["RESMON_TOKEN"] = "plan-token"
        assert seen(ours.run("preview", "-C", "app", "--json").text) == []
        preview = ours.run("preview", "--all", "--json", "--save-plan", plan)
        assert seen(preview.text + plan.read_text()) == []
        planned = changes(preview, "planned")
        assert len(planned) == 3
        assert {it["input"] for it in planned.values()} <= {UNKNOWN, "[secret]"}
        assert "deploy" in ours.up("--all", "--plan", plan, ok=False).text

        ours.env["RESMON_TOKEN"] = "deploy-token"
        assert changes(ours.up("--all", "--json", "--plan", plan), "done").keys() == planned.keys()
        assert [it.upper() for it in shown(ours)] == secrets
