"""Day two: what is replaced, moved, imported or forgotten, and in what order."""

import json

import pytest
from folders import addresses, logged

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


PET = 'resource "random_pet" "%s" {\n%s\n}\n'
CALL = 'module "%s" {\n source = "./m"\n%s\n}\n'


def moved(*pairs):
    return "".join(f"moved {{\n from = {old}\n to = {new}\n}}\n" for old, new in pairs)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (PET % ("a", ""), PET % ("a", "count = 2")),
        (PET % ("a", "count = 2"), PET % ("a", "")),
        (PET % ("a", "count = 1"), PET % ("a", "lifecycle { enabled = true }")),
        (
            PET % ("a", "count = 2"),
            PET % ("c", "count = 2")
            + moved(("random_pet.b", "random_pet.c"), ("random_pet.a", "random_pet.b")),
        ),
        (
            PET % ("a", "count = 2"),
            PET % ("a", 'for_each = toset(["x", "y"])')
            + moved(
                ("random_pet.a[0]", 'random_pet.a["y"]'), ("random_pet.a[1]", 'random_pet.a["x"]')
            ),
        ),
        (
            PET % ("a", ""),
            CALL % ("m", "count = 1") + moved(("random_pet.a", "module.m[0].random_pet.inner")),
        ),
        (CALL % ("m", "count = 2"), CALL % ("n", "count = 2") + moved(("module.m", "module.n"))),
        (
            CALL % ("m", ""),
            CALL % ("m", 'for_each = toset(["k"])') + moved(("module.m", 'module.m["k"]')),
        ),
        (CALL % ("m", ""), CALL % ("m", "count = 1")),
        (
            CALL % ("m", ""),
            CALL % ("m", "count = 0")
            + PET % ("a", "")
            + moved(("module.m[0].random_pet.inner", "random_pet.a")),
        ),
        (
            'resource "null_resource" "a" { triggers = { k = "v" } }',
            'resource "terraform_data" "a" { triggers_replace = { k = "v" } }\n'
            + moved(("null_resource.a", "terraform_data.a")),
        ),
    ],
)
def test_moves(both, before, after):
    both.write(before, **{"m/main.tf": PET % ("inner", "")}).up()
    planned = both.write(after).up()
    assert any(action.startswith("from ") for actions in planned.values() for action in actions)
    assert addresses(both.ours.state()) == addresses(both.theirs.state())


def test_a_move_inside_a_module_that_moves_too(both):
    both.write(CALL % ("m", "count = 2"), **{"m/main.tf": PET % ("old", "")}).up()
    inner = PET % ("new", "") + moved(("random_pet.old", "random_pet.new"))
    planned = both.write(
        CALL % ("n", "count = 2") + moved(("module.m", "module.n")), **{"m/main.tf": inner}
    ).up()
    assert planned["module.n[1].random_pet.new"] == ["from module.m[1].random_pet.old"]


def test_import_blocks_may_stay(both):
    main = """
        locals { names = { a = "alpha", b = "bravo" } }
        import {
          for_each = local.names
          to       = random_string.it[each.key]
          id       = each.value
        }
        import {
          to = module.m[0].terraform_data.inner
          id = "given"
        }
        resource "random_string" "it" {
          for_each = local.names
          length   = %d
        }
        module "m" {
          source = "./m"
          count  = 1
        }
        output "lengths" { value = [for it in random_string.it : length(it.result)] }
        output "id"      { value = module.m[0].id }
    """
    inner = """
        resource "terraform_data" "inner" { input = 1 }
        output "id" { value = terraform_data.inner.id }
    """
    assert both.write(main % 5, **{"m/main.tf": inner}).up()['random_string.it["a"]'] == ["import"]
    assert both.write(main % 6).up()['random_string.it["a"]'] == ["delete", "create"]


def test_removed_forgets_or_deletes(both):
    file = 'resource "local_file" "%s" {\n filename = "%s"\n content = "x"\n}\n'
    both.write(
        file % ("kept", "kept") + file % ("gone", "gone") + CALL % ("m", "count = 1"),
        **{"m/main.tf": file % ("inner", "inner")},
    ).up()
    both.write("""
        removed {
          from = local_file.kept
          lifecycle { destroy = false }
        }
        removed {
          from = module.m
          lifecycle { destroy = false }
        }
        removed {
          from = local_file.gone
          lifecycle { destroy = true }
          provisioner "local-exec" {
            when    = destroy
            command = "echo last words of ${self.filename} >> journal"
          }
        }
    """).up()
    assert both.journal() == ["last words of gone"]
    assert [(both.ours.path / it).exists() for it in ("kept", "inner", "gone")] == [
        True,
        True,
        False,
    ]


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


def test_a_postcondition_is_about_the_object_as_it_will_be(both):
    main = """
        resource "random_password" "it" {
          length = %d
          lifecycle {
            postcondition {
              condition     = self.length == %d
              error_message = "It has another length."
            }
          }
        }
    """
    both.write(main % (8, 8)).up()
    assert both.write(main % (16, 16)).up() == {"random_password.it": ["delete", "create"]}
    assert "another length" in both.write(main % (16, 8)).refuse()


def test_an_apply_goes_by_what_a_data_source_told_its_preview(both):
    main = """
        resource "local_file" "it" {
          filename = "file"
          content  = "%s"
        }
        locals { name = local_file.it.filename }
        data "local_file" "it" { filename = local.name }
        resource "terraform_data" "copy" { triggers_replace = data.local_file.it.content }
        output "read" { value = data.local_file.it.content }
    """
    both.write(main % "one", file="one").up()
    assert list(both.write(main % "two").up(settles=False)) == ["local_file.it"]
    assert both.up() == {"terraform_data.copy": ["delete", "create"]}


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


def test_a_target_may_be_replaced_alone_or_have_no_instances(both):
    both.write(
        logged("a")
        + logged("b", "triggers_replace = terraform_data.a.id")
        + logged("none", "count = 0")
    ).up()
    both.journal()
    flags = "--replace=terraform_data.a", "--target=terraform_data.a"
    both.up(*flags, "--target=terraform_data.none", settles=False)
    assert both.journal() == ["delete a", "create a"]
    assert both.up() == {"terraform_data.b": ["delete", "create"]}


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


STALE = """
    resource "terraform_data" "keys" { input = %s }
    resource "terraform_data" "net" { triggers_replace = %d }
""" + logged("db", "%s\n input = terraform_data.net.id")


@pytest.mark.parametrize("flags", [(), ("--skip-preview",), ("--delete-before-create",)])
@pytest.mark.parametrize("attribute", ["input", "output"])
def test_what_is_dropped_goes_by_the_values_to_come(ours, attribute, flags):
    ours.write(STALE % ("0", 1, "count = 1")).up()
    ours.journal()
    ours.write(STALE % ("1", 2, f"count = terraform_data.keys.{attribute}"))
    if attribute == "output" and "--delete-before-create" in flags:
        assert "it looks dropped, but" in ours.up(*flags, ok=False).text
    else:
        ours.up(*flags)
    assert ours.journal() == []


@pytest.mark.parametrize("flags", [(), ("--skip-preview",)])
def test_nothing_counts_as_dropped_while_a_provisioner_has_yet_to_say(ours, flags):
    net = 'resource "terraform_data" "net" { input = %d }\n'
    db = "for_each = toset(%s)\n input = terraform_data.net.id"
    ours.write(net % 1 + logged("db", db % '["a", "b"]'), keys="a").up()
    ours.journal()
    # The provisioner outlasts the update, which looks for dropped users.
    writer = """
        resource "terraform_data" "writer" {
          provisioner "local-exec" {
            command = "until test -e updated; do sleep 0.1; done; printf a,b > keys"
          }
        }
        resource "terraform_data" "after" {
          input = terraform_data.net.output
          provisioner "local-exec" { command = "touch updated" }
        }
        data "local_file" "keys" {
          filename   = "keys"
          depends_on = [terraform_data.writer]
        }
    """
    ours.write(net % 2 + writer + logged("db", db % 'split(",", data.local_file.keys.content)'))
    ours.up(*flags)
    assert ours.journal() == []


def test_what_gives_a_provider_its_ephemeral_settings_may_change(ours):
    main = """
        resource "terraform_data" "length" {
          input            = %d
          triggers_replace = %d
        }
        ephemeral "random_password" "it" { length = terraform_data.length.output }
        provider "tls" {
          proxy {
            url      = "http://127.0.0.1:9"
            username = "user"
            password = ephemeral.random_password.it.result
          }
        }
        resource "tls_private_key" "it" {
          count      = %d
          algorithm  = "ED25519"
          depends_on = [terraform_data.length]
        }
    """
    ours.write(main % (8, 1, 2)).up()
    assert "1 updated, 1 deleted" in ours.write(main % (9, 1, 1)).up().text
    assert "1 replaced" in ours.write(main % (9, 2, 1)).up().text


def test_a_key_that_a_changed_resource_takes_away_is_shown(both):
    each = "for_each = toset(terraform_data.keys.input)"
    both.write(STALE % ('["a", "b"]', 1, each)).up()
    assert both.write(STALE % ('["a"]', 2, each)).up()['terraform_data.db["b"]'] == ["delete"]


def test_a_data_source_waits_for_a_file_that_has_to_be_made_again(both):
    both.write("""
        resource "local_file" "it" {
          filename = "file"
          content  = "text"
        }
        data "local_file" "it" { filename = local_file.it.filename }
        output "read" { value = data.local_file.it.content }
    """).up()
    assert both.write(file=None).up() == {"local_file.it": ["create"]}


def test_targets_take_along_what_they_depend_on(both):
    main = (
        logged("base")
        + logged("other")
        + 'module "m" {\n source = "./m"\n for_each = toset(["a", "b"])\n'
        + "id = terraform_data.base.id\n}\n"
        + logged("top", 'input = module.m["a"]')
        + 'output "other" { value = terraform_data.other.id != "" }'
    )
    inner = """
        variable "id" {}
        resource "terraform_data" "it" { input = var.id }
        output "id" { value = terraform_data.it.output }
    """
    both.write(main, **{"m/main.tf": inner})
    assert sorted(both.up('--target=module.m["a"]')) == [
        'module.m["a"].terraform_data.it',
        "terraform_data.base",
    ]
    assert list(both.up("--exclude=module.m")) == ["terraform_data.other"]
    both.up()
    assert both.up("--replace=terraform_data.other", settles=False) == {
        "terraform_data.other": ["delete", "create"]
    }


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


def test_a_target_needs_nothing_of_what_it_leaves_out(both):
    main = """
        resource "terraform_data" "none" { count = 0 }
        resource "local_file" "first" {
          filename = "made"
          content  = jsonencode(terraform_data.none[*].id)
        }
        data "local_file" "later" { filename = "made" }
        resource "terraform_data" "reader" { count = length(data.local_file.later.content) }
        module "m" {
          source   = "./m"
          for_each = toset(["x", "y"])
        }
        output "read" { value = data.local_file.later.content }
    """
    inner = """
        resource "terraform_data" "a" { triggers_replace = %d }
        resource "terraform_data" "b" { input = terraform_data.a.id }
    """
    both.write(main, **{"m/main.tf": inner % 1}).up("--target=local_file.first", settles=False)
    both.up()
    both.write(**{"m/main.tf": inner % 2})
    assert both.ours.changes('--target=module.m["x"].terraform_data.b') == {
        'module.m["x"].terraform_data.a': ["delete", "create"],
        'module.m["x"].terraform_data.b': ["update"],
    }


def test_an_exclusion_shields_all_that_depends_on_it(both):
    main = """
        data "local_file" "it" { filename = "source" }
        resource "terraform_data" "copy" { triggers_replace = data.local_file.it.content }
        resource "terraform_data" "none" { count = 0 }
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" {
          for_each = toset(%s)
          input    = %s
        }
    """
    both.write(main % ('["x", "y"]', "null"), source="one").up()
    both.write(main % ('["x"]', "terraform_data.a.id"), source="two")
    excluded = ("data.local_file.it", "terraform_data.a", "terraform_data.none")
    assert both.up(*(f"--exclude={it}" for it in excluded)) == {}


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
