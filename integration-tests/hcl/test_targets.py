"""What --target and --exclude take along."""

from folders import logged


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
