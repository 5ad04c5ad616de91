"""What OpenTofu cannot do."""

import json
import os
import signal
import time

from folders import REPOSITORY, addresses, logged


def test_the_example_is_a_cycle_that_opentofu_refuses(ours, theirs):
    main = (REPOSITORY / "examples/hcl/main.tf").read_text()
    assert "Cycle" in theirs.write(main).up(ok=False).text
    ours.write(main).up()
    ours.assert_settled()
    ours.destroy()


def test_a_cycle_through_locals_functions_and_modules(ours):
    main = """
        locals { shout = upper(module.machine.name) }
        module "machine" {
          source = "./machine"
          name   = "%s"
          nic    = terraform_data.nic.id
        }
        resource "terraform_data" "nic" {
          input = {
            label   = "${local.shout}-nic"
            letters = [for it in split("", module.machine.name) : it]
          }
        }
        output "nic"    { value = terraform_data.nic.output }
        output "linked" { value = module.machine.nic == terraform_data.nic.id }
    """
    machine = """
        variable "name" {}
        variable "nic" {}
        resource "terraform_data" "it" { input = { name = var.name, nic = var.nic } }
        output "name" { value = terraform_data.it.input.name }
        output "nic"  { value = terraform_data.it.output.nic }
    """
    for name in "vm", "db":
        ours.write(main % name, **{"machine/main.tf": machine}).up()
        assert ours.outputs() == {
            "nic": {"label": f"{name.upper()}-nic", "letters": list(name)},
            "linked": True,
        }
        ours.assert_settled()
    ours.destroy()
    assert addresses(ours.state()) == []


def test_instances_of_one_block_read_each_other(ours):
    ours.write("""
        resource "terraform_data" "link" {
          count = 3
          input = count.index == 0 ? "start" : "${terraform_data.link[count.index - 1].output}+"
        }
        output "last" { value = terraform_data.link[2].output }
    """).up()
    assert ours.outputs() == {"last": "start++"}
    ours.assert_settled()


def test_modules_with_for_each_read_each_other(ours):
    main = "".join(
        f"""
        module "{own}" {{
          source   = "./side"
          for_each = toset(["x", "y"])
          name     = "{own}-${{each.key}}"
          peer     = module.{peer}[each.key].name
        }}
        """
        for own, peer in ["ab", "ba"]
    )
    side = """
        variable "name" {}
        variable "peer" {}
        resource "local_file" "it" {
          filename = var.name
          content  = var.peer
        }
        output "name" { value = local_file.it.filename }
    """
    ours.write(main, **{"side/main.tf": side}).up()
    assert [ours.read(it) for it in ("a-x", "b-y")] == ["b-x", "a-y"]
    ours.assert_settled()


def test_a_deferred_link_follows_its_source(ours):
    main = """
        locals { peer = deferred(upper(terraform_data.pong.id), "none") }
        resource "terraform_data" "ping" { input = { peers = ["fixed", "is ${local.peer}"] } }
        resource "terraform_data" "pong" {
          input            = terraform_data.ping.id
          triggers_replace = %d
        }
        resource "terraform_data" "outside" { triggers_replace = terraform_data.ping.output }
        locals { seen = terraform_data.outside.triggers_replace.peers[1] }
        output "linked" { value = local.seen == "is ${upper(terraform_data.pong.id)}" }
        output "plain"  { value = deferred(1, 2) }
    """
    for version in 1, 2:
        ours.write(main % version).up()
        assert ours.outputs() == {"linked": True, "plain": 1}
        ours.assert_settled()
    ours.destroy()


def test_keys_may_come_from_arguments_within_the_cycle(ours):
    main = """
        resource "terraform_data" "vm" {
          input = { names = %s, ids = [terraform_data.disk[*].id, module.m] }
        }
        resource "terraform_data" "disk" { count = length(terraform_data.vm.input.names) }
        module "m" {
          source   = "./m"
          for_each = { for it in terraform_data.vm.input.names : it => upper(it) }
          text     = each.value
        }
        output "disks"   { value = length(terraform_data.vm.output.ids[0]) }
        output "modules" { value = terraform_data.vm.output.ids[1] }
    """
    inner = """
        variable "text" {}
        resource "terraform_data" "it" { input = var.text }
        output "text" { value = terraform_data.it.output }
    """
    for names in ["a", "b"], ["b"]:
        ours.write(main % json.dumps(names), **{"m/main.tf": inner}).up()
        modules = {it: {"text": it.upper()} for it in names}
        assert ours.outputs() == {"disks": len(names), "modules": modules}
        ours.assert_settled()
    assert (
        "not known before" in ours.write(main.replace(".input.", ".output.") % []).up(ok=False).text
    )


def test_a_true_cycle_names_its_links_and_makes_nothing(ours):
    ours.write("""
        resource "terraform_data" "a" { input = terraform_data.b.id }
        resource "terraform_data" "b" { input = lower(terraform_data.a.id) }
    """)
    said = ours.up(ok=False).text
    assert "main.tf:2" in said and "main.tf:3" in said and "deferred" in said


def test_nothing_behind_an_unknown_count_is_dropped(ours):
    main = """
        resource "terraform_data" "size" { input = %d }
        resource "random_pet" "it" { count = terraform_data.size.output }
        module "m" {
          source   = "./m"
          for_each = toset(random_pet.it[*].id)
        }
        output "first" { value = random_pet.it[0].id }
    """
    ours.write(main % 3, **{"m/main.tf": 'resource "random_pet" "inner" {}'}).up()
    first = ours.outputs()
    said = ours.write(main % 2).run("preview").text
    assert "random_pet.it" in said and "module.m" in said and "to delete" not in said
    ours.up()
    assert len(addresses(ours.state())) == 5 and ours.outputs() == first
    ours.assert_settled()


def test_a_rename_is_detected(ours):
    main = 'resource "random_pet" "%s" { length = 3 }\noutput "id" { value = random_pet.%s.id }'
    ours.write(main % ("old", "old")).up()
    before = ours.outputs()
    ours.write(main % ("new", "new")).up("--detect-renames")
    assert ours.outputs() == before


def test_a_marker_deletes_before_any_create(ours):
    ours.write(logged("it", "count = 1")).up()
    ours.journal()
    ours.run("state", "pend-delete", "terraform_data.it[0]", "--yes")
    ours.up()
    assert ours.journal() == ["delete it", "create it"]


def test_an_early_delete_waits_for_its_provisioner(ours):
    ours.write(logged("it", 'for_each = toset(["old"])')).up()
    ours.journal()
    ours.write(logged("it", 'for_each = toset(["new"])')).up("--delete-before-create=always")
    assert ours.journal() == ["delete it", "create it"]


def test_a_kill_during_a_provisioner_leaves_the_object_tainted(ours):
    wait = 'provisioner "local-exec" { command = "touch begun; test -e ready || sleep 100" }'
    ours.write(logged("done") + logged("cut", f"input = terraform_data.done.id\n{wait}"))
    with ours.start("up", "--yes") as process:
        while not (ours.path / "begun").exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    assert ours.write(ready="").changes() == {"terraform_data.cut": ["delete", "create"]}
    ours.up()
    assert ours.journal() == ["create done", "create cut"]


def test_an_instance_behind_an_unknown_count_is_not_replaced_on_a_guess(ours):
    main = """
        resource "terraform_data" "size" {
          input            = 1
          triggers_replace = %d
        }
    """ + logged(
        "db", "count = terraform_data.size.output\ntriggers_replace = terraform_data.size.input"
    )
    ours.write(main % 1).up()
    ours.write(main % 2).up()
    assert ours.journal() == ["create db"]


def test_types_are_the_same_inside_a_cycle_as_outside(ours):
    main = """
        resource "terraform_data" "a" {
          input            = toset(["b", "a"])
          triggers_replace = %s
          lifecycle { ignore_changes = [triggers_replace] }
        }
        resource "terraform_data" "b" {
          input            = [for key, _ in terraform_data.a.input : key]
          triggers_replace = terraform_data.a.input
        }
        output "b" { value = [terraform_data.b.id, terraform_data.b.output] }
    """
    ours.write(main % "terraform_data.b.id").up()
    assert ours.outputs()["b"][1] == ["a", "b"]
    ours.write(main % "null").assert_settled()
