"""Day two: what is replaced, provisioned or deleted, and in what order."""

import json

import pytest
from folders import CALL, addresses, logged

CREATE_FIRST = "lifecycle { create_before_destroy = true }"


def chain(version, last=""):
    return (
        logged("a", f"triggers_replace = {version}")
        + "locals { a = terraform_data.a.id }"
        + logged("b", "triggers_replace = local.a")
        + logged("c", f"triggers_replace = terraform_data.b.id\n{last}")
    )


def test_a_chain_is_replaced_from_its_far_end(both):
    both.write(chain(1)).up()
    assert both.journal() == ["create a", "create b", "create c"]
    both.write(chain(2)).up()
    assert both.journal() == [
        "delete c",
        "delete b",
        "delete a",
        "create a",
        "create b",
        "create c",
    ]
    both.destroy()
    assert both.journal() == ["delete c", "delete b", "delete a"]


def test_create_before_destroy_spreads_to_what_it_depends_on(both):
    both.write(chain(1, CREATE_FIRST)).up()
    both.journal()
    planned = both.write(chain(2, CREATE_FIRST)).up()
    assert planned["terraform_data.a"] == ["create", "delete"]
    assert both.journal()[:3] == ["create a", "create b", "create c"]


def test_only_the_dependents_of_the_replaced_instance_are_replaced(both):
    main = """
        resource "terraform_data" "disk" {
          count            = 2
          triggers_replace = [1, %d][count.index]
        }
        resource "terraform_data" "mount" {
          count            = 2
          triggers_replace = element(terraform_data.disk[*].id, count.index)
        }
        resource "terraform_data" "label" { input = terraform_data.disk[1].id }
    """
    both.write(main % 1).up()
    before = both.ours.state()["resources"]
    assert len(both.write(main % 2).up()) == 3
    after = both.ours.state()["resources"]
    assert before[2]["instances"][0]["attributes"] == after[2]["instances"][0]["attributes"]


@pytest.mark.parametrize(
    "edge",
    [
        "depends_on = [terraform_data.first]",
        "count = length([terraform_data.first.id])",
        "for_each = { only = terraform_data.first.id }",
        "input = false ? terraform_data.first.id : null",
        "depends_on = [terraform_data.none]",
        "input = module.through.constant",
        "depends_on = [module.through]",
        "input = data.local_file.after.filename",
        """lifecycle {
             precondition {
               condition     = terraform_data.first.id != ""
               error_message = "No id."
             }
           }""",
    ],
)
def test_every_kind_of_reference_orders_creates_and_deletes(both, edge):
    slow = 'provisioner "local-exec" { command = "sleep 0.3" }'
    slow_delete = 'provisioner "local-exec" {\n when = destroy\n command = "sleep 0.3"\n}'
    main = """
        resource "terraform_data" "none" {
          count      = 0
          depends_on = [terraform_data.first]
        }
        module "through" {
          source     = "./through"
          depends_on = [terraform_data.first]
        }
        data "local_file" "after" {
          filename   = "main.tf"
          depends_on = [terraform_data.first]
        }
    """
    main += logged("first", slow) + logged("second", f"{edge}\n{slow_delete}")
    both.write(main, **{"through/main.tf": 'output "constant" { value = 1 }'}).up()
    both.destroy()
    assert both.journal() == ["create first", "create second", "delete second", "delete first"]


def test_ignore_changes(both):
    main = """
        resource "terraform_data" "part" {
          input = { kept = %(n)d, list = [%(n)d, %(m)d] }
          lifecycle { ignore_changes = [input.kept, input.list[0]] }
        }
        resource "random_pet" "all" {
          length = %(n)d
          lifecycle { ignore_changes = all }
        }
        resource "random_pet" "key" {
          keepers = { a = "%(n)d", b = "b" }
          lifecycle { ignore_changes = [keepers["a"]] }
        }
        output "part" { value = terraform_data.part.output }
    """
    both.write(main % {"n": 1, "m": 1}).up()
    assert both.write(main % {"n": 2, "m": 1}).up() == {}
    assert both.write(main % {"n": 3, "m": 2}).up() == {"terraform_data.part": ["update"]}


def test_replace_triggered_by(both):
    main = """
        resource "terraform_data" "version" {
          count = 2
          input = { build = [1, %d][count.index], note = "%s" }
        }
        resource "random_pet" "whole" {
          count = 2
          lifecycle { replace_triggered_by = [terraform_data.version[count.index]] }
        }
        resource "random_pet" "attribute" {
          lifecycle { replace_triggered_by = [terraform_data.version[1].input.build] }
        }
        resource "random_pet" "any" {
          lifecycle { replace_triggered_by = [terraform_data.version] }
        }
    """
    both.write(main % (1, "a")).up()
    assert "random_pet.whole[0]" not in both.write(main % (2, "a")).up()
    assert "random_pet.attribute" not in both.write(main % (2, "b")).up()


def test_prevent_destroy_goes_with_its_block(both):
    main = """
        resource "terraform_data" "%s" {
          count            = %d
          triggers_replace = %d
          lifecycle { prevent_destroy = true }
        }
    """
    both.write(main % ("db", 2, 1)).up()
    moved = "moved {\n from = terraform_data.db\n to = terraform_data.renamed\n}"
    for change in main % ("db", 2, 2), main % ("db", 1, 1), main % ("renamed", 1, 1) + moved:
        assert "prevent_destroy" in both.write(change).refuse()
    both.write(main % ("db", 2, 1)).ours.destroy(ok=False)
    assert len(addresses(both.ours.state())) == 2
    assert len(both.write("").up()) == 2


def test_a_failed_provisioner_taints_and_holds_back_dependents(both):
    main = logged("a", 'provisioner "local-exec" { command = "test -e ready" }')
    assert (
        "local-exec" in both.write(main + logged("b", "depends_on = [terraform_data.a]")).refuse()
    )
    assert both.journal() == []
    assert both.write(ready="").up()["terraform_data.a"] == ["delete", "create"]
    assert both.journal() == ["create a", "create b"]


def test_provisioners_see_their_instance(both):
    main = """
        resource "terraform_data" "it" {
          for_each = toset(%s)
          input    = "in ${each.key}"
          provisioner "local-exec" {
            command    = "exit 3"
            on_failure = continue
          }
          provisioner "local-exec" {
            command     = "echo $WHAT >> ../journal"
            working_dir = "sub"
            environment = { WHAT = "${self.output}; not a command" }
          }
          provisioner "local-exec" {
            when    = destroy
            command = "echo ${each.key} was ${self.input} >> journal"
          }
        }
    """
    both.write(main % '["a"]', **{"sub/file": ""}).up()
    both.write(main % "[]").up()
    assert both.journal() == ["in a; not a command", "a was in a"]


def test_a_failed_postcondition_holds_back_dependents(both):
    condition = """
        input = "bad"
        lifecycle {
          postcondition {
            condition     = self.output == "good"
            error_message = "It is ${self.output}."
          }
        }
    """
    main = logged("a", condition) + logged("b", "depends_on = [terraform_data.a]")
    assert "It is bad." in both.write(main).refuse()
    assert both.journal() == ["create a"]


def test_resources_that_exist_only_in_the_state_are_never_one_object(both):
    main = """
        resource "random_integer" "it" {
          count = %d
          min   = 1
          max   = 1
          provisioner "local-exec" {
            when    = destroy
            command = "echo delete ${count.index} >> journal"
          }
        }
    """
    both.write(main % 2).up()
    both.write(main % 1).up()
    assert both.journal() == ["delete 1"]


@pytest.mark.parametrize("flags", [(), ("--skip-preview",)])
@pytest.mark.parametrize("creates_first", [False, True])
def test_a_dropped_resource_goes_before_the_update_of_what_it_used(both, creates_first, flags):
    role = 'resource "terraform_data" "role" { input = %d }\n'
    lifecycle = f"lifecycle {{ create_before_destroy = {str(creates_first).lower()} }}"
    old = f"""
        resource "local_file" "old" {{
          filename = "old"
          content  = terraform_data.role.id
          {lifecycle}
        }}
    """
    look = "test -e old && echo there >> journal || echo gone >> journal"
    new = f"""
        resource "terraform_data" "new" {{
          input = terraform_data.role.output
          provisioner "local-exec" {{ command = "{look}" }}
        }}
    """
    both.write(role % 1 + old).up()
    both.write(role % 2 + new).theirs.up()
    both.ours.up(*flags)
    assert both.ours.journal() == ["there" if creates_first else "gone"]
    assert creates_first or both.theirs.journal() == ["gone"]


def test_drift_is_mended(both):
    both.write('resource "local_file" "it" {\n filename = "note"\n content = "x"\n}').up()
    assert both.write(note=None).up() == {"local_file.it": ["create"]}
    assert both.ours.read("note") == "x"


def test_large_blocks_share_their_edges_and_keep_their_order(ours):
    ours.write(
        main := """
        variable "changed" { default = -1 }
        resource "terraform_data" "disk" {
          count            = 120
          triggers_replace = count.index == var.changed
          provisioner "local-exec" {
            when    = destroy
            command = "echo disk ${count.index} >> journal"
          }
        }
        resource "terraform_data" "mount" {
          for_each         = { for at, it in terraform_data.disk : at => it.id }
          triggers_replace = each.value
          provisioner "local-exec" {
            when    = destroy
            command = "sleep 0.2; echo mount ${each.key} >> journal"
          }
        }
    """
    ).up()
    stored = json.loads(ours.run("stack", "export", "--show-secrets").out)["deployment"][
        "resources"
    ]
    assert sum(len(it.get("dependencies", [])) for it in stored) == 240
    ours.write(main.replace("-1", "7")).up()
    assert ours.journal() == ["mount 7", "disk 7"]
    ours.assert_settled()
    assert ours.state()["resources"][1]["instances"][0]["dependencies"] == ["terraform_data.disk"]
    ours.destroy()
    assert [it.split()[0] for it in ours.journal()] == ["mount"] * 120 + ["disk"] * 120


def test_guards_hold_inside_repeated_modules(both):
    file = """
        resource "local_file" "%s" {
          filename = "%s"
          content  = "x"
          %s
        }
    """
    guarded = file % ("db", "db", "lifecycle { prevent_destroy = true }")
    inner = {"m/main.tf": guarded + file % ("kept", "kept", "")}
    both.write(CALL % ("m", 'for_each = toset(["a"])'), **inner).up()
    both.write(**{"m/main.tf": guarded.replace('"x"', '"y"')})
    assert "prevent_destroy" in both.refuse()
    removed = "removed {\n from = local_file.kept\n lifecycle { destroy = false }\n}"
    both.write(**{"m/main.tf": guarded + removed}).up()
    both.ours.destroy(ok=False)
    assert both.ours.read("kept") == both.ours.read("db") == "x"


def test_a_provisioner_may_read_another_instance(both):
    both.write("""
        resource "terraform_data" "node" {
          count = 2
          input = "node ${count.index}"
          provisioner "local-exec" {
            command = "echo joins ${terraform_data.node[0].input} >> journal"
          }
        }
    """).up()
    assert both.journal() == ["joins node 0"] * 2
