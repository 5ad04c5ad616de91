"""Valid configurations mean what they mean to OpenTofu."""

import json

from folders import addresses


def test_values_keep_their_types_through_a_resource(both):
    both.write("""
        locals {
          values = {
            set    = toset(["b", "a", "10", "9"])
            list   = tolist([1, 2])
            tuple  = [1, "two", null]
            map    = tomap({ "a.b" = 1, "c d" = 2 })
            empty  = { list = tolist([]), object = {}, text = "", strings = compact([""]) }
            big    = 123456789012345678901234567890
            tenth  = 0.1
            third  = 1 / 3
            absent = tostring(null)
            nested = [{ ports = toset([443, 80]) }]
          }
        }
        resource "terraform_data" "each" {
          for_each = local.values
          input    = each.value
        }
        output "same" {
          value = { for k, v in local.values : k => terraform_data.each[k].output == v }
        }
        output "all" {
          value = { for k, it in terraform_data.each : k => it.output if k != "third" }
        }
        output "text"  { value = tostring(terraform_data.each["third"].output) }
        output "sum"   { value = terraform_data.each["tenth"].output + 0.2 }
        output "none"  { value = null }
    """).up()
    types = [
        {k: it["type"] for k, it in tool.state()["outputs"].items()}
        for tool in (both.ours, both.theirs)
    ]
    assert types[0] == types[1]


def test_a_change_of_type_alone_is_an_update(both):
    main = 'resource "terraform_data" "it" { input = %s }'
    both.write(main % '["a"]').up()
    assert both.write(main % 'toset(["a"])').up() == {"terraform_data.it": ["update"]}


def test_keys_of_any_text(both):
    main = r"""
        variable "keys" {
          default = ["a.b", "q\"uote", "arn:aws:iam::1:role/x", "*", "", "é\n", "$${x}", "0", "a$b"]
        }
        resource "terraform_data" "it" {
          for_each = toset(var.keys)
          input    = each.key
        }
        module "m" {
          source   = "./m"
          for_each = terraform_data.it
          text     = each.value.output
        }
        output "texts" { value = { for k, m in module.m : k => m.text } }
    """
    module = """
        variable "text" {}
        resource "terraform_data" "it" { input = var.text }
        output "text" { value = terraform_data.it.output }
    """
    assert len(both.write(main, **{"m/main.tf": module}).up()) == 18
    assert len(both.write(**{"terraform.tfvars": 'keys = ["a.b"]'}).up()) == 16


def test_json_syntax_and_overrides(both):
    document = {
        "variable": {"n": {"type": "number", "default": 2}},
        "locals": {"names": '${[for i in range(var.n) : "n${i}"]}', "//": "a comment"},
        "resource": {
            "terraform_data": {
                "it": {
                    "count": "${var.n}",
                    "input": {"${local.names[count.index]}": [1, True, None, "$${raw}"]},
                },
                "after": {"depends_on": ["terraform_data.it"], "input": "lost"},
            },
            "tls_private_key": {"key": {"algorithm": "ED25519"}},
            "tls_cert_request": {
                "csr": {
                    "private_key_pem": "${tls_private_key.key.private_key_pem}",
                    "dynamic": {
                        "subject": {
                            "for_each": ["x"],
                            "content": {"common_name": "${subject.value}"},
                        }
                    },
                }
            },
        },
        "output": {
            "it": {"value": "${terraform_data.it[*].output}"},
            "after": {"value": "${terraform_data.after.output}"},
            "name": {"value": "${tls_cert_request.csr.subject[0].common_name}"},
        },
    }
    override = 'resource "terraform_data" "after" { input = "kept" }'
    both.write(**{"main.tf.json": json.dumps(document), "override.tf": override}).up()
    assert both.ours.outputs()["after"] == "kept"


def test_variables_come_from_every_source_in_order(both):
    names = ["default", "env", "tfvars", "auto", "file", "flag"]
    main = "".join(f'variable "{it}" {{ default = "default" }}\n' for it in names)
    main += 'variable "typed" { type = map(object({ n = optional(number, 3) })) }\n'
    main += f'output "all" {{ value = [{", ".join(f"var.{it}" for it in names)}, var.typed] }}\n'

    def settings(source):
        return "".join(f'{it} = "{source}"\n' for it in names[names.index(source) :])

    files = {"terraform.tfvars": settings("tfvars"), "a.auto.tfvars": settings("auto")}
    both.write(main, **files, **{"own.tfvars": settings("file")})
    for tool in both.ours, both.theirs:
        tool.env |= {f"TF_VAR_{it}": "env" for it in names[1:]} | {"TF_VAR_typed": "{ a = {} }"}
    both.up("--var-file=own.tfvars", "--var=flag=flag")
    assert both.ours.outputs()["all"] == [*names, {"a": {"n": 3}}]


def test_modules_nest_and_feed_each_other(both):
    both.write(
        """
        module "left" {
          source = "./pair"
          given  = module.right.own
          name   = "left"
        }
        module "right" {
          source = "./pair"
          given  = module.left.own
          name   = "right"
        }
        module "many" {
          source = "./outer"
          count  = 2
          name   = "many${count.index}"
        }
        module "off" {
          source = "./pair"
          name   = "off"
          lifecycle { enabled = false }
        }
        output "pair"  { value = [module.left, module.right.got] }
        output "many"  { value = module.many[*].inner }
        output "first" { value = module.many[0].inner["b"].where }
        output "off"   { value = module.off == null }
        output "tried" { value = try(module.many[2].inner, module.left.missing, "neither") }
        """,
        **{
            "pair/main.tf": """
                variable "name" { type = string }
                variable "given" { default = "nothing" }
                resource "terraform_data" "own" { input = var.name }
                resource "terraform_data" "got" { input = var.given }
                output "own"   { value = terraform_data.own.output }
                output "got"   { value = terraform_data.got.output }
                output "where" {
                  value = "${path.module} ${path.root} ${trimspace(file("${path.module}/note"))}"
                }
            """,
            "pair/note": "noted\n",
            "outer/main.tf": """
                variable "name" {}
                module "inner" {
                  source   = "../pair"
                  for_each = toset(["a", "b"])
                  name     = "${var.name}-${each.key}"
                }
                output "inner" { value = module.inner }
            """,
        },
    ).up()
    assert addresses(both.ours.state()) == addresses(both.theirs.state())


def test_a_data_source_waits_only_for_what_changes(both):
    main = """
        resource "local_file" "note" {
          filename = "note.txt"
          content  = "%s"
        }
        data "local_file" "direct" { filename = local_file.note.filename }
        data "local_file" "ordered" {
          filename   = "note.txt"
          depends_on = [local_file.note]
        }
        data "local_file" "early" { filename = "count.txt" }
        resource "terraform_data" "copy" {
          count = tonumber(data.local_file.early.content)
          input = [data.local_file.direct.content, data.local_file.ordered.content]
        }
        resource "terraform_data" "name" { input = data.local_file.ordered.filename }
        output "copies" { value = terraform_data.copy[*].output }
    """
    both.write(main % "one", **{"count.txt": "2"}).up()
    assert "terraform_data.name" not in both.write(main % "two").up()


def test_providers_functions(both):
    both.write("""
        terraform {
          required_providers {
            clock     = { source = "hashicorp/time" }
            terraform = { source = "terraform.io/builtin/terraform" }
          }
        }
        resource "terraform_data" "when" { input = "2024-02-29T12:00:00Z" }
        output "day" {
          value = provider::clock::rfc3339_parse(terraform_data.when.output).year_day
        }
        output "failed" { value = try(provider::clock::rfc3339_parse("never").year, "refused") }
        output "tfvars" { value = provider::terraform::encode_tfvars({ a = [1] }) }
    """).up()


def test_sensitivity_follows_values(both):
    both.write("""
        variable "token" {
          default   = "hunter2-hunter2"
          sensitive = true
        }
        resource "random_password" "it" { length = 12 }
        resource "terraform_data" "mixed" { input = { open = "a", shut = var.token } }
        resource "random_pet" "keeper" { keepers = { open = "a", shut = var.token } }
        resource "terraform_data" "revealed" {
          for_each = toset([nonsensitive(sha1(var.token))])
        }
        output "marks" {
          value = [
            issensitive(random_password.it.result), issensitive(random_password.it.length),
            issensitive(terraform_data.mixed.input.open),
            issensitive(terraform_data.mixed.input.shut),
            issensitive(terraform_data.mixed.output),
            issensitive(terraform_data.mixed.output.shut),
            issensitive(random_pet.keeper.keepers.open),
            issensitive(random_pet.keeper.keepers.shut),
          ]
        }
        output "token" {
          value     = "${var.token}!"
          sensitive = true
        }
    """)
    assert "hunter2" not in both.ours.run("preview").text
    both.up()
    assert "hunter2" not in both.ours.run("stack", "output").text


def test_impure_functions_are_unknown_in_a_preview(both):
    both.write("""
        resource "terraform_data" "stamp" {
          input = [timestamp(), uuid()]
          lifecycle { ignore_changes = [input] }
        }
        resource "terraform_data" "always" { triggers_replace = timestamp() }
    """).up(settles=False)
    assert (
        both.ours.changes()
        == both.theirs.changes()
        == {"terraform_data.always": ["delete", "create"]}
    )
    both.ours.run("preview", "--save-plan", "saved")
    both.ours.up("--plan", "saved")


def test_a_failed_check_only_warns(both):
    both.write("""
        resource "local_file" "note" {
          filename = "note.txt"
          content  = "made"
        }
        check "content" {
          data "local_file" "note" { filename = "note.txt" }
          assert {
            condition     = data.local_file.note.content == "other"
            error_message = "It says ${data.local_file.note.content}."
          }
        }
        check "missing" {
          data "local_file" "gone" { filename = "gone.txt" }
          assert {
            condition     = data.local_file.gone.content == ""
            error_message = "Never shown."
          }
        }
    """)
    assert "It says made." in both.theirs.up().text
    said = both.ours.up().text
    assert "It says made." in said and "gone.txt" in said and "Never shown" not in said


def test_remote_state_from_a_file_and_from_a_stack(ours, theirs):
    source = """
        output "zones" { value = toset(["b", "a"]) }
        output "count" { value = 2 }
    """
    theirs.write(source).up()
    ours.write(source).up("--stack", "net", "--create")
    ours.write(f"""
        data "terraform_remote_state" "file" {{
          backend  = "local"
          config   = {{ path = "{theirs.path}/terraform.tfstate" }}
          defaults = {{ extra = "default", count = 0 }}
        }}
        data "terraform_remote_state" "stack" {{
          backend = "resmon"
          config  = {{ stack = "infra/net" }}
        }}
        locals {{ zones = data.terraform_remote_state.stack.outputs.zones }}
        resource "terraform_data" "zone" {{ for_each = local.zones }}
        output "file"      {{ value = data.terraform_remote_state.file.outputs }}
        output "same" {{ value = data.terraform_remote_state.file.outputs.zones == local.zones }}
        output "workspace" {{ value = terraform.workspace }}
    """).up("--stack", "app", "--create")
    assert json.loads(ours.run("stack", "output", "--json", "--stack", "app").out) == {
        "file": {"zones": ["a", "b"], "count": 2, "extra": "default"},
        "same": True,
        "workspace": "app",
    }
