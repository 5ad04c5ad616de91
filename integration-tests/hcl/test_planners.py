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

    access = roles(ours, **{f"{role}-token": {role: "*"} for role in ("plan", "deploy")})
    plan = ours.root / "plan.json"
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
        # A stored copy of a secret counts as one, so its new value is taken to be the same.
        assumed = {"update app set-shown"} if language == AS_IT_IS else set()
        assert len(planned) == 3 - len(assumed)
        assert not assumed or "secrets-assumed" in preview.text
        assert {it["input"] for it in planned.values()} <= {UNKNOWN, "[secret]"}
        assert "deploy" in ours.up("--all", "--plan", plan, ok=False).text

        ours.env["RESMON_TOKEN"] = "deploy-token"
        done = changes(ours.up("--all", "--json", "--plan", plan), "done")
        assert done.keys() == planned.keys() | assumed
        assert [it.upper() for it in shown(ours)] == secrets


def roles(ours, **callers):
    """An access file in which each caller's token is its name."""
    for name, caller in callers.items():
        caller["token_sha256"] = hashlib.sha256(name.encode()).hexdigest()
    access = ours.root / "access.yaml"
    access.write_text(json.dumps({"callers": callers}))
    return access


def test_a_secret_that_is_withheld_does_not_make_a_planner_see_a_replacement(ours):
    guarded = """
        resource "terraform_data" "database" {
          triggers_replace = upper(random_password.it.result)
          lifecycle { prevent_destroy = true }
        }
    """
    ours.write(**{"vault/resmon.yaml": "name: vault", "vault/main.tf": VAULT + guarded})
    ours.up("--all")
    access = roles(ours, **{"the-planner-token": {"plan": "*"}})
    with daemon(ours, "--access", access):
        ours.env["RESMON_TOKEN"] = "the-planner-token"
        preview = ours.run("preview", "--all", "--json", "--expect-no-changes")
        assert "secrets-assumed" in preview.text


def test_a_stack_reference_gives_no_secret_of_a_stack_that_the_deployer_only_reads(ours):
    program = 'import pulumi\npulumi.StackReference("organization/vault/dev")\n'
    with_pulumi(ours.write(**{"vault/main.tf": VAULT}), "app", program)
    ours.up("--all")
    outputs = ours.run("stack", "output", "--json", "--show-secrets", "-C", "vault").out
    password = json.loads(outputs)["password"]
    callers = {
        "deployer-of-both": {"deploy": "*"},
        "deployer-of-the-app": {"read": "*", "deploy": "app/*"},
    }
    with daemon(ours, "--access", roles(ours, **callers)):
        for command in (["stack", "export"], ["state", "show", "organization/vault/dev"]):
            for caller in callers:
                ours.env["RESMON_TOKEN"] = caller
                text = ours.run(*command, "--show-secrets", "-C", "app").text
                assert (password in text) == (caller == "deployer-of-both"), command


def test_a_planner_sees_a_secret_that_is_added_to_a_map_or_taken_from_a_new_resource(ours):
    def vault(keys, name):
        text = f"""
            resource "random_password" "one" {{ length = 24 }}
            resource "terraform_data" "app" {{
              input = {{ for key in {json.dumps(keys)} : key => upper(random_password.one.result) }}
            }}
        """
        ours.write(
            **{
                "vault/main.tf": text
                + VAULT.replace('"it"', f'"{name}"').replace(".it.", f".{name}.")
            }
        )

    reader = 'resource "terraform_data" "it" { input = local.read.password }'
    ours.write(**{"app/main.tf": reading("vault/dev") + reader})
    vault(["a"], "old")
    ours.up("--all")
    with daemon(ours, "--access", roles(ours, **{"the-planner-token": {"plan": "*"}})):
        ours.env["RESMON_TOKEN"] = "the-planner-token"

        def planned():
            return list(changes(ours.run("preview", "--all", "--json"), "planned"))

        assert planned() == []
        vault(["a", "b"], "old")
        assert "update vault terraform_data.app" in planned()
        vault(["a"], "new")
        assert "update app terraform_data.it" in planned()
