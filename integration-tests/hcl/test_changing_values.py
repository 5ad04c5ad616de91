"""What a run does while the values that it goes by are about to change."""

import pytest
from folders import logged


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
