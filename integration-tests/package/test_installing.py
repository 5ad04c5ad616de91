"""Each package alone, with the commands of docs/install.md."""

import json
import re

from harness import REPOSITORY, documented

CONFIGURATION = """
resource "terraform_data" "greeting" {
  input = upper("hello")
}

output "greeting" {
  value = terraform_data.greeting.output
}
"""


def install(machine, heading):
    """Returns the section's commands for a new project, which must need no download."""
    installing, starting = documented(heading)
    machine.run(installing)
    machine.go_offline()
    return starting


def outputs(machine, resmon, folder):
    return json.loads(machine.run(f"{resmon} stack output --json", folder))


def assert_deployed(machine, resmon):
    assert any(file.is_file() for file in (machine.folder("shop") / "out").rglob("*"))
    assert outputs(machine, resmon, "shop")


def assert_tested(machine, script):
    """Both test runners also succeed when they find no test."""
    assert re.search(r"(Ran|pass) [1-9]", machine.run(f"exec 2>&1\n{script}"))


def assert_runs_hcl(machine, resmon):
    (machine.folder("terraform") / "main.tf").write_text(CONFIGURATION)
    machine.run(f"{resmon} up --yes", "terraform")
    assert outputs(machine, resmon, "terraform") == {"greeting": "HELLO"}


def test_the_machine_has_no_toolchain_and_no_resmon(machine):
    assert machine.run("command -v cargo rustc go resmon resmon-hcl tsx || true") == ""
    machine.run("if python3 -c 'import resmon'; then exit 1; fi")


def test_the_archive(machine):
    starting = install(machine, "The archive")
    assert_runs_hcl(machine, "resmon")
    machine.run(starting)
    assert outputs(machine, "resmon", "shop")


def test_the_wheel(machine):
    starting = install(machine, "The wheel")
    resmon = "~/shop/.venv/bin/resmon"
    assert_runs_hcl(machine, resmon)
    assert_tested(machine, f". .venv/bin/activate\n{starting}")
    assert_deployed(machine, resmon)


def test_the_wheel_in_an_environment_that_is_elsewhere_and_not_active(machine):
    machine.run(documented("The wheel")[0], "tools")
    machine.go_offline()
    resmon = "~/tools/.venv/bin/resmon"
    machine.run(f"{resmon} new python && {resmon} up --yes")
    assert_deployed(machine, resmon)
    assert_tested(machine, "~/tools/.venv/bin/python -m unittest")


def test_npm_in_a_project(machine):
    starting = install(machine, "npm, in a project")
    resmon = "~/shop/node_modules/.bin/resmon"
    assert_runs_hcl(machine, resmon)
    assert_tested(machine, starting)
    assert_deployed(machine, resmon)


def test_npm_for_all_projects(machine):
    starting = install(machine, "npm, for all projects")
    assert_runs_hcl(machine, "resmon")
    assert_tested(machine, starting)
    assert_deployed(machine, "resmon")


def test_the_smoke_test_of_the_release_workflow(machine):
    machine.run(f'"{REPOSITORY}/packaging/smoke-test" "$DIST"/resmon-*.tar.gz')
