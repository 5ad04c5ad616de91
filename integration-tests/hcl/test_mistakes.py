"""A mistake is shown where it is, and deletes nothing."""

import time

import pytest

NOTE = 'resource "local_file" "note" {\n filename = "note"\n content = "x"\n}\n'
SECRET = 'variable "s" {\n default = "hunter2-hunter2"\n sensitive = true\n}\n'
PASSING = 'variable "e" {\n default = "x"\n ephemeral = true\n}\n'


def data(body):
    return f'resource "terraform_data" "it" {{\n{body}\n}}\n'


# Each has the mark `# here` on the line that the error must show.
INVALID = {
    "Invalid expression": "locals { a = } # here",
    "undeclared variable": 'output "o" { value = var.nope } # here',
    "undeclared resource": data("input = random_pet.nope.id # here"),
    "Unsupported argument": data("inptu = 1 # here"),
    "Missing required argument": 'resource "random_string" "it" {} # here',
    "Invalid resource type": 'resource "random_nothing" "it" {} # here',
    "Unsupported attribute": data("")
    + 'output "o" { value = try(terraform_data.it.idd, 1) } # here',
    "Missing resource instance key": data("count = 1")
    + 'output "o" { value = terraform_data.it.id } # here',
    "Incorrect attribute value type": 'resource "random_pet" "it" { length = "two" } # here',
    "Invalid index": data("count = 1") + 'output "o" { value = terraform_data.it[1].id } # here',
    "block that has count": data("input = count.index # here"),
    "not negative": data("count = -1 # here"),
    "toset()": data('for_each = ["a"] # here'),
    "nonsensitive()": SECRET + data("for_each = toset([var.s]) # here"),
    "Invalid function argument": SECRET + data("input = tonumber(var.s) # here"),
    "sensitive = true": SECRET + 'output "o" { value = var.s } # here',
    "write-only": PASSING + data("input = [var.e] # here"),
    "Cycle": "locals {\n a = [local.a] # here\n}",
    "Too small.": """
        variable "n" {
          default = 1
          validation {
            condition     = var.n > 1 # here
            error_message = "Too small."
          }
        }
    """,
    "Not today.": data("""
        lifecycle {
          precondition {
            condition     = path.module == "" # here
            error_message = "Not today."
          }
        }
    """),
    "no instance": data("count = 1") + 'import { # here\n to = terraform_data.it[1]\n id = "x"\n}',
    "still": data("count = 1")
    + "moved { # here\n from = terraform_data.it[0]\n to = terraform_data.it[1]\n}",
}


@pytest.mark.parametrize("words", INVALID)
def test_both_refuse(ours, theirs, words):
    ours.write(NOTE).up()
    theirs.write(INVALID[words]).run(
        "validate" if "Invalid expression" in words else "apply", ok=False
    )
    said = ours.write(INVALID[words]).up("--skip-preview", ok=False).text
    [line] = [n for n, it in enumerate(INVALID[words].splitlines(), 1) if "# here" in it]
    assert words in said and f"main.tf line {line}" in said and "# here" in said
    assert "hunter2" not in said
    assert ours.read("note") == "x"


def doubling(twice):
    steps = [f"v{n + 1} = {twice.replace('V', f'local.v{n}')}" for n in range(60)]
    return 'locals {\nv0 = "0123456789"\n' + "\n".join(steps) + "\n}\n" + data("input = local.v60")


TOO_LARGE = {
    "count": (data("count = 1e12"), "--max-resources"),
    "modules": ('module "m" {\n source = "./m"\n count = 5000\n}', "--max-resources"),
    "template": (doubling('"${V}${V}"'), "--max-resource-bytes"),
    "tuple": (doubling("[V, V]"), "--max-resource-bytes"),
    "loops": (
        "locals { r = range(1000) }\n"
        + data(
            "input = try([for a in local.r: [for b in local.r: [for c in local.r: 1 if !true]]])"
        ),
        "--max-resource-bytes",
    ),
    "template file": (
        data('input = templatefile("loops", { r = range(1000) })'),
        "--max-resource-bytes",
    ),
    "depth": (data('input = jsondecode("' + "[" * 200 + "]" * 200 + '")'), "--max-depth"),
}


@pytest.fixture
def small_daemon(ours):
    with ours.start("serve", "--max-resource-bytes=100000", "--max-resources=20000") as daemon:
        while not (ours.root / "home/resmon.sock").exists():
            assert daemon.poll() is None, daemon.stderr.read()
            time.sleep(0.05)
        yield
        daemon.terminate()
        daemon.communicate()


@pytest.mark.usefixtures("small_daemon")
@pytest.mark.parametrize("case", TOO_LARGE)
def test_limits_hold(ours, case):
    main, flag = TOO_LARGE[case]
    ours.write(NOTE).up()
    files = {
        "m/main.tf": 'module "n" {\n source = "./n"\n count = 5000\n}',
        "m/n/main.tf": "locals { a = 1 }",
        "loops": "%{for a in r}%{for b in r}%{for c in r}x%{endfor}%{endfor}%{endfor}",
    }
    assert flag in ours.write(main, **files).up(ok=False).text
    assert ours.read("note") == "x"


def test_what_is_not_supported_is_refused_by_name(ours):
    ours.write(NOTE).up()
    said = ours.write(data('provisioner "remote-exec" { inline = ["true"] }')).up(ok=False).text
    assert "remote-exec" in said and "main.tf line 2" in said
    assert ours.read("note") == "x"


def test_a_provider_that_is_missing_names_the_way_out(ours):
    said = ours.write('resource "nowhere_thing" "it" {}').up(ok=False).text
    assert "resmon install" in said and "main.tf line 1" in said


def test_a_required_variable_is_named(ours):
    assert "region" in ours.write('variable "region" {}').up(ok=False).text


def test_with_no_preview_a_mistake_still_replaces_nothing(ours):
    ours.write(NOTE).up()
    mistaken = NOTE.replace('"x"', '"y"') + data('input = [local_file.note.id, file("nope")]')
    assert "nope" in ours.write(mistaken).up("--skip-preview", ok=False).text
    assert ours.read("note") == "x"


def test_a_sensitive_setting_of_a_remote_state_is_not_shown(ours):
    for backend, setting in ("local", "path"), ("resmon", "stack"):
        main = f"""
            data "terraform_remote_state" "it" {{
              backend = "{backend}"
              config  = {{ {setting} = var.s }}
            }}
        """
        said = ours.write(SECRET + main).up(ok=False).text
        assert "Cannot read" in said and "hunter2" not in said
