"""Objects that come, go or change their address: `import`, `removed` and `moved`."""

import pytest
from folders import CALL, addresses, moved

PET = 'resource "random_pet" "%s" {\n%s\n}\n'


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
