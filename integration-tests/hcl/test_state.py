"""OpenTofu's state comes in, and goes back."""

from folders import addresses, hand_back, logged, moved, take_over

ESTATE = """
    variable "token" {
      default   = "hunter2-hunter2"
      sensitive = true
    }
    resource "tls_private_key" "authority" { algorithm = "ED25519" }
    resource "tls_self_signed_cert" "authority" {
      private_key_pem       = tls_private_key.authority.private_key_pem
      validity_period_hours = 1000
      allowed_uses          = ["cert_signing"]
      subject { common_name = terraform.workspace }
      lifecycle { create_before_destroy = true }
    }
    resource "random_password" "db" {
      for_each = toset(["a.b", "q\\"uote"])
      length   = 20
      keepers  = { token = var.token, open = each.key }
    }
    resource "terraform_data" "typed" {
      count = 2
      input = { set = toset([1, 2]), big = 1e30, secret = var.token, none = null }
    }
    resource "time_static" "born" {}
    resource "random_pet" "nulls" { prefix = sensitive(null) }
    resource "terraform_data" "null" { input = tostring(null) }
    data "local_file" "own" { filename = "main.tf" }
    output "set" { value = terraform_data.typed[0].input.set }
    output "password" {
      value     = random_password.db["a.b"].result
      sensitive = true
    }
"""


def test_there_and_back_with_a_change_between(both):
    ours, theirs = both.ours, both.theirs
    both.write(ESTATE).theirs.up()
    take_over(ours, theirs)
    assert ours.outputs() == theirs.outputs()
    ours.assert_settled()
    hand_back(ours, theirs)
    theirs.assert_settled()
    both.write(ESTATE.replace("count = 2", "count = 3").replace("1000", "2000"))
    assert ours.changes() == theirs.changes()
    ours.up()
    assert ours.outputs() == theirs.outputs()
    hand_back(ours, theirs)
    theirs.assert_settled()


def test_what_resmon_built_is_opentofus_to_keep(both):
    both.write(ESTATE.replace("terraform.workspace", '"ca"')).ours.up()
    both.theirs.run("init", f"-plugin-dir={both.theirs.mirror}")
    hand_back(both.ours, both.theirs)
    both.theirs.assert_settled()


def test_the_first_run_may_already_drop_move_and_replace(both):
    before = (
        logged("a") + logged("b", "input = terraform_data.a.id") + 'resource "random_pet" "gone" {}'
    )
    both.write(before).theirs.up()
    both.theirs.run("taint", "terraform_data.b")
    both.theirs.journal()
    take_over(both.ours, both.theirs)
    after = logged("c") + logged("b", "input = terraform_data.c.id")
    planned = both.write(
        after + "moved {\n from = terraform_data.a\n to = terraform_data.c\n}"
    ).up()
    assert planned["random_pet.gone"] == ["delete"]
    assert both.journal() == ["create b"]


def test_a_destroy_right_after_the_import_keeps_the_order(both):
    main = logged("a", "count = 1") + logged("b", "input = terraform_data.a[0].id")
    both.write(main + 'resource "random_pet" "it" {}').theirs.up()
    both.theirs.journal()
    take_over(both.ours, both.theirs)
    both.destroy()
    assert both.journal() == ["delete b", "delete a"]
    assert addresses(both.ours.state()) == []


def test_an_imported_object_outlives_a_rename_with_no_moved_block(both):
    main = 'resource "local_file" "%s" {\n filename = "file"\n content = "text"\n}'
    both.write(main % "old", file="text").theirs.up()
    take_over(both.ours, both.theirs)
    said = both.ours.write(main % "new").up().text
    assert "1 forgotten" in said and "repaired" not in said


CREATES_FIRST = """
    resource "terraform_data" "%s" {
      triggers_replace = %d
      lifecycle { create_before_destroy = true }
      provisioner "local-exec" { command = "%s" }
    }
"""


def test_a_deposed_object_is_deleted(both):
    both.write(CREATES_FIRST % ("it", 1, "true")).theirs.up()
    both.write(CREATES_FIRST % ("it", 2, "false")).theirs.up(ok=False)
    take_over(both.ours, both.theirs)
    assert "terraform_data.it (deposed)" in both.write(CREATES_FIRST % ("it", 2, "true")).up()
    assert addresses(both.ours.state()) == ["terraform_data.it"]


def test_a_deposed_object_moves_with_its_resource(both):
    move = moved(("terraform_data.old", "terraform_data.new"))
    both.write(CREATES_FIRST % ("old", 1, "true")).up()
    both.write(CREATES_FIRST % ("old", 2, "false")).refuse()
    both.write(CREATES_FIRST % ("new", 2, "false") + move).refuse()
    (resource,) = both.ours.state()["resources"]
    assert resource["name"] == "new"
    assert all(it["create_before_destroy"] for it in resource["instances"])

    both.write("removed {\n from = terraform_data.new\n lifecycle { destroy = false }\n}\n")
    assert both.up()["terraform_data.new (deposed)"] == ["forget"]


def test_a_cycle_is_exported_without_its_back_edges(ours, theirs):
    main = """
        resource "terraform_data" "ping" { input = %s }
        resource "terraform_data" "pong" { input = terraform_data.ping.id }
    """
    ours.write(main % 'deferred(terraform_data.pong.id, "none")').up()
    theirs.write(main % '"none"').run("init")
    hand_back(ours, theirs)
    theirs.destroy()
