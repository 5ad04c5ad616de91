"""Slips that would cost an object, a value or a secret."""

import json
import shutil

import pytest
from folders import RESMON, addresses, logged, moved, take_over

KEY = 'resource "tls_private_key" "k" {\n algorithm = "ED25519"\n %s\n}\n'
EXPORT = "stack", "export", "--format=tfstate"


def test_an_export_refuses_a_block_on_two_providers(ours):
    main = """
        provider "tls" { alias = "a" }
        provider "tls" {
          alias = "b"
          proxy { url = "http://127.0.0.1:9" }
        }
    """
    main += KEY % "count = 2\n provider = tls.%s"
    ours.write(main % "a").up()
    ours.write(main % "b").up("--target=tls_private_key.k[0]", "--provider-change=move")
    assert "different providers" in ours.run(*EXPORT, "--show-secrets", ok=False).text
    ours.up("--provider-change=move")
    assert ours.state()["resources"][0]["provider"].endswith(".b")


def test_an_export_knows_the_secrets_that_a_file_did_not_mark(ours, theirs):
    theirs.write(KEY % "").up()
    state = theirs.state()
    state["resources"][0]["instances"][0]["sensitive_attributes"] = []
    ours.write(KEY % "", old=json.dumps(state))
    providers = ours.env.pop("RESMON_PLUGIN_PATH")
    assert "tf-tls is not at hand" in ours.run("stack", "import", "--file=old").text
    for way_out in "resmon install", "--show-secrets":
        for export in EXPORT, ("stack", "export"):
            said = ours.run(*export, ok=False).text
            assert way_out in said and "PRIVATE KEY" not in said
            assert ("resmon install" in said) == (way_out == "resmon install")
        ours.env["RESMON_PLUGIN_PATH"] = providers


def test_an_import_takes_the_selected_workspace(ours, theirs):
    main = 'resource "terraform_data" "db" { triggers_replace = terraform.workspace }'
    theirs.write(main).up()
    theirs.run("workspace", "new", "prod")
    theirs.up()
    note = json.dumps({"backend": {"type": "pg"}})
    ours.env["TF_DATA_DIR"] = "data"
    ours.write(main, **{"data/environment": "prod\r\n", "data/terraform.tfstate": note})
    assert "--create --workspace prod`" in ours.run("preview", ok=False).text
    ours.write(pulled=json.dumps(theirs.state()), **{"data/terraform.tfstate": None})

    def workspace(*flags):
        return ours.run("stack", "import", "--force", *flags).text.split("`")[1]

    assert workspace("--file=pulled") == "prod"
    ours.assert_settled()
    ours.run("stack", "export", "--show-secrets", "--file=backup")
    ours.run("stack", "import", "--file=backup")
    ours.env["TF_WORKSPACE"] = "test"
    assert workspace("--file=pulled") == "test"
    assert workspace("--file=pulled", "--workspace=named") == "named"
    shutil.copy(theirs.path / "terraform.tfstate", ours.path)
    assert workspace("--file=terraform.tfstate") == "default"
    ours.assert_settled()


def test_a_stale_or_foreign_file_needs_force(ours, theirs):
    main = 'resource "terraform_data" "it" { input = %d }'
    theirs.write(main % 1).up()
    take_over(ours.write(main % 1), theirs)
    take_over(ours, theirs)
    ours.write(main % 2).up()
    for state, cause in (theirs.state(), "serial"), (ours.state() | {"lineage": "x"}, "lineage"):
        said = ours.write(file=json.dumps(state)).run("stack", "import", "--file=file", ok=False)
        assert cause in said.text and "--force" in said.text
    ours.write(file=json.dumps(ours.state())).run("stack", "import", "--file=file")
    ours.assert_settled()
    take_over(ours, theirs, "--force")
    assert ours.changes() == {"terraform_data.it": ["update"]}


def test_an_empty_import_is_no_leave_to_build_a_second_copy(ours, theirs):
    main = 'resource "terraform_data" "db" {}'
    theirs.write(main).up()
    files = {"terraform.tfstate": theirs.state(), "empty": theirs.state() | {"resources": []}}
    ours.write(main, **{name: json.dumps(it) for name, it in files.items()})
    ours.run("stack", "import", "--file=empty")
    assert "already manages" in ours.up(ok=False).text


@pytest.mark.parametrize("files", [{}, {"main.tf": 'resource "terraform_data" "other" {}'}])
def test_a_destroy_from_elsewhere_has_to_say_what_it_skips(ours, files):
    ours.write('resource "terraform_data" "db" {\n lifecycle { prevent_destroy = true }\n}').up()
    assert "--run-program" not in ours.destroy("--stack=infra/dev", ok=False).text
    ours.path = ours.root / "elsewhere"
    ours.path.mkdir()
    ours.write(**files)
    assert "--run-program=false" in ours.destroy("--stack=infra/dev", ok=False).text
    said = ours.destroy("--stack=infra/dev", "--run-program=false").text
    assert "`destroy = false`" in said and "1 deleted" in said


def test_a_replace_names_one_instance_or_says_all(ours):
    main = 'resource "terraform_data" "%s" { count = 2 }\nmodule "m" { source = "./m" }\n'
    ours.write(main % "e", **{"m/main.tf": 'resource "terraform_data" "k" {}'}).up()
    for address in "terraform_data.e", "module.m":
        assert f"`{address}[*]`" in ours.up(f"--replace={address}", ok=False).text
        assert f"`{address}[*]`" in ours.run("state", "taint", address, ok=False).text
    assert len(ours.changes("--replace=terraform_data.e[*]")) == 2
    ours.write(main % "f" + "moved {\n from = terraform_data.e\n to = terraform_data.f\n}")
    before = ours.state()["resources"][0]["instances"]
    assert "not one instance" in ours.up("--replace=terraform_data.f", ok=False).text
    after = ours.state()["resources"][0]["instances"]
    assert [it["attributes"] for it in after] == [it["attributes"] for it in before]


DB = 'resource "terraform_data" "db" {\n lifecycle { %s }\n}\n'
MODULE = 'module "m" {\n source = %s\n %s\n}\n'


@pytest.mark.parametrize(
    "main",
    [
        DB % 'prevent_destroy = terraform.workspace == "prod"',
        'variable "keep" { default = false }\n' + DB % "prevent_destroy = var.keep",
        MODULE % ('terraform.workspace == "prod" ? "./prod" : "./other"', ""),
    ],
)
@pytest.mark.parametrize("stack", ["prod", "imported"])
def test_a_guard_goes_by_the_stacks_workspace_and_config(ours, main, stack):
    ours.write(main, **{"prod/main.tf": DB % "prevent_destroy = true", "other/main.tf": DB % ""})
    ours.up("--stack=prod", "--create")
    if stack == "imported":
        (ours.root / "state").write_text(ours.run(*EXPORT, "--stack=prod").out)
        flags = "--stack=imported", "--create", "--workspace=prod", "--file=../state"
        ours.run("stack", "import", *flags)
    ours.run("config", "set", f"--stack={stack}", "keep", "true")
    assert "prevent_destroy" in ours.destroy(f"--stack={stack}", ok=False).text
    ours.up("--stack=test", "--create")
    assert "1 deleted" in ours.destroy("--stack=test").text


def test_an_edit_during_a_run_stops_it(ours):
    ours.write(DB % "").up()
    # The evaluator is asked for the guards before the first pass reads the files.
    wrapper = ours.root / "bin/resmon-hcl"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\n[ "$1" = run ] && mv next main.tf\nexec {RESMON}-hcl "$@"\n')
    wrapper.chmod(0o755)
    ours.program = shutil.copy(RESMON, wrapper.parent)
    ours.write(next=DB % "prevent_destroy = true")
    assert "changed since the run began" in ours.destroy(ok=False).text
    assert addresses(ours.state()) == ["terraform_data.db"]


@pytest.mark.parametrize(
    ("old", "new", "command"),
    [
        ("terraform_data.db", "module.m[0].terraform_data.db", "destroy --exclude=module.m"),
        ("terraform_data.db", "module.m[1].terraform_data.db", "up --exclude=module.m[1]"),
        ("module.m[0].terraform_data.db", "terraform_data.db", "destroy --target=module.m"),
        ("module.m[0].terraform_data.db", "terraform_data.db", "up --target=module.m"),
    ],
)
def test_a_selection_goes_by_where_an_object_is_moving(ours, old, new, command):
    other = 'resource "terraform_data" "other" {}\n'
    call = MODULE % ('"./m"', "count = %d")
    if old.startswith("module"):
        ours.write(call % 2, **{"m/main.tf": DB % "" + other}).up()
    else:
        ours.write(call % 2 + DB % "", **{"m/main.tf": other}).up()
    ours.write(call % 2 + moved((old, new)), **{"m/main.tf": other})
    assert f"{old} has yet to move to {new}" in ours.run(*command.split(), "--yes", ok=False).text
    assert old in addresses(ours.state())


def test_so_does_what_a_target_takes_along(ours):
    main = """
        resource "terraform_data" "a" { for_each = toset(%s) }
        resource "terraform_data" "b" { input = terraform_data.a["y"].id }
        resource "terraform_data" "c" { count = 0 }
    """
    ours.write(main % '["x", "y"]').up()
    ours.write(main % '["y"]' + moved(('terraform_data.a["x"]', "terraform_data.c[0]")))
    assert "has yet to move" in ours.up("--target=terraform_data.b", ok=False).text


def test_a_guard_follows_a_move_out_of_a_module_that_has_just_got_its_count(ours):
    ours.write(MODULE % ('"./m"', ""), **{"m/main.tf": DB % ""}).up()
    move = moved(("module.m[0].terraform_data.db", "terraform_data.db"))
    main = MODULE % ('"./m"', "count = 1") + DB % "prevent_destroy = true" + move
    ours.write(main, **{"m/main.tf": ""})
    assert "prevent_destroy" in ours.destroy(ok=False).text


def test_a_saved_plan_is_bound_to_the_files_of_every_module(ours):
    ours.write(MODULE % ('"./m"', ""), **{"m/main.tf": logged("reviewed")})
    ours.run("preview", "--save-plan=saved")
    ours.write(**{"m/main.tf": logged("reviewed").replace("echo create", "echo other")})
    assert "the configuration's files" in ours.up("--plan=saved", ok=False).text
    ours.write(**{"m/main.tf": logged("reviewed")}).up("--plan=saved")
    assert ours.journal() == ["create reviewed"]


def test_the_import_command_takes_an_address(ours):
    ours.write('resource "random_integer" "it" {\n min = 1\n max = 5\n}')
    said = ours.run("import", "--yes", "random_integer", "it", "2,1,5", ok=False).text
    assert "random_integer.NAME" in said
    ours.run("import", "--yes", "random_integer", "random_integer.it", "2,1,5")
    assert ours.changes() == {}
