"""The code from `resmon gen`, and docs/typed-classes.md."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import installed, need_providers, use_go, use_node, use_python
from install import PROGRAMS, compile_typescript, snippet

PAGE = "typed-classes.md"


@pytest.fixture
def generated(project):
    need_providers("tls")
    project.execute("bash", "-euc", snippet(PAGE, "sh"))
    return project


def mypy(project, *files):
    command = [sys.executable, "-m", "mypy", "--strict", "--python-executable"]
    return project.execute(*command, installed() / "from-git/bin/python", *files, ok=False).stdout


def assert_deploys(project, command, source):
    events = project.resmon("up", "--yes", "--json", "--", *command.split()).stdout.splitlines()
    assert project.outputs() == {"subject": "CN=shop.test"}
    assert "::direct" in project.state()["cert"]["provider"]
    steps = [step for step in map(json.loads, events) if step.get("urn", "").endswith("::cert")]
    assert steps[0]["source"]["file"].endswith(source)


def test_python_has_types_for_settings_and_nested_outputs(generated):
    use_python(generated)
    program = snippet(PAGE, "python")
    generated.write("main.py", program)
    slips = {
        "setting": ("from_env", "from_evn"),
        "nested": ("[0].subject", "[0].subjcet"),
        "unindexed": ("[0].subject", ".subject"),
        "mistyped": (
            "parsed.certificates[0].subject",
            "tls.Provider('p', version=parsed.certificates[0].is_ca)",
        ),
    }
    for name, slip in slips.items():
        generated.write(f"{name}.py", program.replace(*slip))
    complaints = mypy(generated, "main.py", *(f"{name}.py" for name in slips))
    assert set(re.findall(r"^(\w+)\.py:\d+: error", complaints, re.M)) == set(slips), complaints
    assert_deploys(generated, "python main.py", "main.py")


def test_typescript_has_types_for_settings(generated):
    use_node(generated)
    generated.write("main.ts", snippet(PAGE, "ts"))
    slip = '// @ts-expect-error\nnew Provider("p", { proxy: [{ from_evn: false }] });\n'
    generated.write("slip.ts", f'import {{ Provider }} from "./tls.js";\n{slip}')
    compile_typescript(generated.folder, installed() / "clone")
    assert_deploys(generated, "node --enable-source-maps main.js", "main.ts")


def test_go_has_types_for_inputs_and_outputs(generated):
    program = snippet(PAGE, "go")
    generated.write("main.go", program)
    use_go(generated)
    assert_deploys(generated, "go run .", "main.go")
    generated.write("main.go", program.replace("key.PrivateKeyPem()", "key.RsaBits()"))
    assert "resmon.Input[string]" in generated.execute("go", "build", ok=False).text


def test_go_for_whole_providers_is_formatted_and_vetted(project):
    names = "kubernetes", "local", "null", "postgresql", "random", "time", "tls"
    need_providers(*names)
    for name in names:
        (project.folder / name).mkdir()
        project.write(f"{name}/{name}.go", project.resmon("gen", "go", name).stdout)
    use_go(project)
    project.execute("go", "vet", "./...")
    assert project.execute("gofmt", "-l", ".").stdout == ""


def test_the_code_records_the_version_that_the_project_has_locked(project, tmp_path):
    need_providers("tls")
    [binary] = Path(project.env["RESMON_PLUGIN_PATH"]).rglob("terraform-provider-tls_v*")
    project.env["RESMON_PLUGIN_PATH"] = str(tmp_path)
    (tmp_path / "terraform-provider-tls_v1.2.3").symlink_to(binary)
    project.resmon("install", "tf-tls")
    (tmp_path / "terraform-provider-tls_v7.0.0").symlink_to(binary)
    for language in "python", "typescript", "go":
        code = project.resmon("gen", language, "tls", "tls_private_key").stdout
        assert "--version 1.2.3`" in code.splitlines()[0] and ' = "1.2.3"' in code
    (project.folder / "tls").mkdir()
    assert '"1.2.3"' in project.resmon("gen", "go", "tls", "-C", "tls").stdout
    (project.folder / "resmon.lock").unlink()
    assert 'PROVIDER_VERSION = "7.0.0"' in project.resmon("gen", "python", "tls").stdout


def test_the_terraform_example_passes_the_type_checker_and_runs(project):
    need_providers("tls")
    shutil.copytree(installed() / "clone/examples/terraform", project.folder, dirs_exist_ok=True)
    use_python(project)
    project.write("tf_tls.py", project.resmon("gen", "python", "tls").stdout)
    project.write("typo.py", project.read("main.py").replace(".cert_pem", ".cret_pem"))
    complaints = mypy(project, "main.py", "typo.py")
    assert 'has no attribute "cret_pem"' in complaints and "Found 1 error" in complaints

    assert "PRIVATE KEY" not in project.resmon("up", "--yes").text
    names = project.execute("openssl", "x509", "-in", "out/certificate.pem", "-noout", "-text")
    assert "DNS:localhost" in names.stdout
    assert (project.folder / "out/key.pem").stat().st_mode & 0o077 == 0


def test_generated_typescript_passes_the_type_checker_and_runs(project):
    need_providers("local", "random")
    use_node(project)
    for provider in "local", "random":
        project.write(f"{provider}.ts", project.resmon("gen", "typescript", provider).stdout)
    shutil.copy(PROGRAMS / "generated.ts", project.folder)
    compile_typescript(project.folder, installed() / "clone")

    project.write("given.txt", "seven")
    project.resmon("up", "--yes", "--", "node", "generated.js")
    assert re.fullmatch(r"[A-Za-z0-9]{12}", project.read("word.txt"))
    outputs = project.outputs("--show-secrets")
    assert (outputs["size"], outputs["given"], len(outputs["password"])) == (12, "seven", 20)
    assert outputs["password"] not in project.outputs().values()
