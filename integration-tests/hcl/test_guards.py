"""Slips that would cost an object, a value or a secret."""

import json
import shutil

import pytest
from folders import take_over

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
