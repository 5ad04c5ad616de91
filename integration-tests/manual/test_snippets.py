"""The fenced blocks of the reference pages, each in a scene where it does what its page says.

`covers` names a page, and a piece of text from each block that the test is given.
"""

import configparser
import json
import re
import shlex
import shutil
import signal
import time
from contextlib import closing
from hashlib import sha256

import pytest
import yaml
from folders import DEADLINE, PLUGINS, REPOSITORY, RESMON
from github import Issuer
from pages import DOCS, find, snippets, swap
from publisher import PLATFORM, Site
from servers import free_port

covers = pytest.mark.covers

# What other suites run: whole pages, and single blocks.
OTHER_PAGES = {"cli", "install", "performance", "sdks", "testing", "tutorial", "typed-classes"}
OTHER_BLOCKS = [
    ("ci.md", "runs-on:"),
    ("ci.md", "event_name: pull_request}"),
    ("cycles.md", "resmon.deferred("),
    ("pulumi.md", "pulumi.CustomResource("),
]
# What cannot run here as it is printed. Each block's test checks all the rest.
NOT_RUN = [
    ("ci.md", "resource_group:", "It needs GitLab. The job's script runs in a shell"),
    ("ci.md", "kind: Job", "It needs a cluster. The containers' commands run as processes"),
    ("coming-from-terraform.md", "aws_instance", "The provider's creates wait. It is previewed"),
    ("daemon.md", "[Service]", "It needs systemd running. It is verified, and its command runs"),
    ("projects.md", "state taint", "The provider waits for instances. terraform_data stands in"),
    ("terraform-providers.md", "db.example.com", "It needs the public registry. --server is added"),
    ("terraform-providers.md", "--server", "Likewise"),
]

MOTD = 'Resource(FILE, "motd", {"path": "motd.txt", "content": "%s"})'
DATA = 'resource "terraform_data" "it" { input = "%s" }\n'
OUTPUT = 'output "it" { value = terraform_data.it.output }\n'
SECRETS = {"RESMON_TOKEN": "0123456789abcdef" * 4, "RESMON_PASSPHRASE": "correct horse battery"}


def urn(name, kind):
    return f"urn:pulumi:dev::shop::resmon:local:{kind}::{name}"


def test_every_block_has_a_test():
    covered = {(page, find(page, mark)) for page, mark in OTHER_BLOCKS}
    for test in globals().values():
        for marker in getattr(test, "pytestmark", []):
            page, *marks = marker.args
            covered |= {(page, find(page, mark)) for mark in marks}
    pages = [page.name for page in DOCS.glob("*.md") if page.stem not in OTHER_PAGES]
    assert {(page, code) for page in pages for code in snippets(page)} - covered == set()
    assert {(page, find(page, mark)) for page, mark, _ in NOT_RUN} <= covered


# State and plans


@covers("deleting.md", "state pend-delete")
def test_markers(scene, block):
    scene.sdk("""
        db = Resource(VALUE, "db", {"name": "db"})
        Resource(VALUE, "app", {"db": db["name"]})
    """).up()
    mark, pending, unpend = swap(block, {"URN": urn("db", "Value")}).splitlines()
    scene.sh(mark)
    listed = scene.sh(pending)
    assert "::db" in listed and "::app" in listed
    scene.sh(unpend)
    assert "::db" not in scene.sh(pending)


@covers("deleting.md", "--save-plan")
def test_a_saved_plan(scene, block):
    scene.sdk(MOTD % "hello").sh(block)
    assert scene.read("motd.txt") == "hello" and "format" in json.loads(scene.read("plan.json"))


@covers("plan-json.md", "opa eval")
def test_a_policy_gates_the_apply(scene, block):
    scene.need("opa")
    policy = (
        'package main\ndeny contains "no" if input.resource_changes[_].change.after.input == "bad"'
    )
    scene.write(DATA % "good" + OUTPUT, **{"policy.rego": policy}).sh(block)
    assert '"no"' in scene.write(DATA % "bad" + OUTPUT).sh(f"! {{\n{block}}}")
    assert scene.outputs() == {"it": "good"}


@covers("problems.md", "| jq")
def test_picking_problems_by_code(scene, block):
    scene.need("jq")
    scene.sdk('Resource(VALUE, "db", {}, protect=True)').up()
    listed = scene.sdk(MOTD % "hello").sh(f"set +o pipefail\n{block}")
    assert listed.split() == [urn("db", "Value")]


@covers("recovery.md", "state adopt")
def test_adopting_a_create_in_doubt(scene, block):
    # The first create kills the resmon that has started it, and any other fails.
    scene.sdk('Resource(COMMAND, "db", {"create": "mkdir db && kill -9 $PPID"})')
    assert scene.up(ok=False).returncode == -signal.SIGKILL
    scene.up(ok=False)
    scene.sh(swap(block, {"URN ID": f"{urn('db', 'Command')} db-1"}))
    assert scene.names() == ["db"] and "::db" not in scene.run("state", "pending").out
    scene.assert_settled()


@covers("history.md", "stack restore")
def test_going_back(scene, block):
    scene.sdk(MOTD % "first").up()
    [first] = scene.json("stack", "history")
    scene.sdk(MOTD % "second" + '\nResource(VALUE, "later", {})').up()
    [printed] = set(re.findall(r"\b[0-9a-f]{16}\b", block))
    export, restore, refresh = swap(block, {printed: first["id"]}).splitlines()
    assert '"first"' in scene.sh(export)
    scene.sh(restore)
    assert scene.names() == ["motd"] and '"first"' in scene.run("stack", "export").out
    scene.sh(refresh)
    assert '"second"' in scene.run("stack", "export").out


@covers("history.md", "state move")
def test_moving_a_resource(scene, block):
    scene.sdk('Resource(VALUE, "db", {})\nResource(VALUE, "app", {})').up()
    scene.write(**{"../data/resmon.yaml": "name: data"}).run("-C../data", "stack", "init", "prod")
    scene.sh(block)
    assert (scene.names(), scene.names("--stack=data/prod")) == (["app"], ["db"])


@covers("stacks.md", "--all")
def test_several_stacks(scene, block):
    reader = 'data "terraform_remote_state" "it" {\nbackend = "resmon"\n'
    reader += 'config = { stack = "network/prod" }\n}\n'
    reader += DATA % "in ${data.terraform_remote_state.it.outputs.it}"
    for name, main in {"app": reader, "network": DATA % "vpc"}.items():
        scene.write(**{f"{name}/main.tf": main + OUTPUT, f"{name}/resmon.yaml": f"name: {name}"})
        scene.run("-C", name, "stack", "init", "prod")
    scene.sh(block)
    assert scene.json("stack", "output", "--stack=app/prod") == {"it": "in vpc"}


# Stores and keys


@covers(
    "team.md",
    *("export --stack dev", "echo 'store:", "stack import", "stack rm", "key add"),
    *("set --secret token", "stack init", "--save-plan", "--message", "resmon drift"),
    *("stack history", "backup.passphrase", "token_sha256"),
)
def test_the_team_guide(scene, blocks):
    *move, key, secret, prod, plan, apply, drift, history, backup, roles = blocks
    scene.aws()
    scene.sdk("""
        text = resmon.config.get("greeting") or "Hello"
        Resource(FILE, "page", {"path": f"{text}.txt", "content": text})
        if text == "Welcome":
            resmon.export("token", resmon.config.secret("token"))
    """).up()

    assert re.search(r"^kms\*", scene.sh("".join(move)), re.M)
    assert scene.json("stack", "ls", f"--store={scene.root}/home/state") == []
    # From here on it is a colleague, who has none of the first one's files.
    scene.env["RESMON_HOME"] = str(scene.root / "colleague")
    assert scene.names() == ["page"]
    assert "recovery*" in scene.sh(key)
    assert "[secret]" in scene.sh(secret) and "provider: store" in scene.read("resmon.dev.yaml")
    assert "prod" in scene.sh(prod) and scene.names() == ["page"]

    scene.sh(plan)
    assert "page" in scene.read("comment.md") and "Welcome" not in scene.read("plan.json")
    scene.sh(apply)
    assert scene.read("Welcome.txt") == "Welcome"
    scene.sh(drift)
    scene.write(**{"Welcome.txt": "edited"}).sh(f"{drift.strip()} && exit 1 || test $? = 6")
    assert "Deploy the shop" in scene.sh(history)

    token = scene.json("stack", "output", "--stack=prod", "--show-secrets")["token"]
    scene.sh(backup)
    assert len(token) == 32 and token not in scene.read("prod-backup.json")
    restored = scene.sh("""
        export RESMON_STORE=../restored RESMON_KEY_FILE=recovery.key RESMON_STACK=prod
        export RESMON_CONFIG_PASSPHRASE_FILE=backup.passphrase
        resmon stack import --create --file prod-backup.json
        resmon stack output --show-secrets
    """)
    assert token in restored

    scene.sh(roles)
    flags = "--key-file recovery.key --access access.yaml --allow-provider resmon --job-root ."
    scene.serve(f"{on_tcp(scene, store='s3://acme-state/shop')} {flags}")
    del scene.env["RESMON_TOKEN"]
    scene.env["RESMON_TOKEN_FILE"] = "ann.token"
    scene.up()
    assert token not in scene.run("preview", "--stack=prod").text
    assert "has only `plan`" in scene.up("--stack=prod", ok=False).text


@covers("buckets.md", "store: s3://", "RESMON_KEY=")
def test_a_bucket(scene, blocks):
    aws = scene.aws()
    scene.sdk(MOTD % "hello", project=blocks[0]).sh(blocks[1])
    objects = aws("s3", "list_objects_v2", Bucket="acme-state")["Contents"]
    assert "shop/stacks/shop/dev.json" in [it["Key"] for it in objects]
    # A teammate needs no setting.
    scene.env["RESMON_HOME"] = str(scene.root / "teammate")
    assert scene.names() == ["motd"]


@covers("keys.md", "key add")
def test_more_keys(scene, block):
    scene.aws()
    scene.write(DATA % "a").up()
    assert re.search(r"^kms .*^recovery ", scene.sh(block), re.M | re.S)
    (scene.root / "home/key").unlink()
    assert scene.names() == scene.names("--key-file=recovery.key") == ["terraform_data.it"]


# Projects


@covers("projects.md", "conflict_patterns:")
def test_the_project_file(scene, block):
    aws = scene.aws()
    scene.env |= {"RESMON_KEY": "awskms://alias/state", "RESMON_CONFIG_PASSPHRASE": "horse"}
    program = """
        claim = "mkdir name || { echo the name is taken >&2; exit 1; }"
        Resource(COMMAND, "%s", {"create": claim, "delete": "rmdir name"})
        resmon.export("replicas", resmon.config.get("replicas"))
    """
    assert "token" in scene.sdk(program % "old", project=block).up(ok=False).text
    scene.run("config", "set", "--secret", "token", "hunter2")
    scene.up()
    # It takes the file's pattern to see a conflict, and its option to settle that.
    scene.sdk(program % "new", project=block).up()
    assert scene.names() == ["new"] and scene.outputs() == {"replicas": "2"}
    assert aws("s3", "list_objects_v2", Bucket="acme-state", Prefix="shop/stacks/")["KeyCount"]


@covers("projects.md", "encryptionsalt:")
def test_the_config_file(scene, block):
    scene.env["RESMON_CONFIG_PASSPHRASE"] = "horse"
    scene.sdk("""
        resmon.export("version", resmon.config.get("version"))
        resmon.export("db", resmon.config.secret("db"))
    """).run("config", "set", "--secret", "password", "hunter2")
    made = dict(re.findall(r"(secure|encryptionsalt): (\S+)", scene.read("resmon.dev.yaml")))
    config = swap(block, {f"{key}: v1:…": f"{key}: {value}" for key, value in made.items()})
    scene.write(**{"resmon.dev.yaml": config}).up()
    outputs = scene.outputs()
    assert outputs["version"] == "1.10"
    assert json.loads(outputs["db"]) == {
        "hosts": ["a.internal", "b.internal"],
        "password": "hunter2",
    }


@covers("projects.md", "state taint")
def test_terraforms_flags(scene, block):
    main = """
        variable "replicas" {}
        variable "size" {}
        module "net" {
          source   = "./net"
          for_each = toset(["eu", "us"])
        }
        resource "terraform_data" "web" {
          count = var.replicas
          input = var.size
        }
        output "web" { value = terraform_data.web[*].output }
        output "ids" { value = terraform_data.web[*].id }
    """
    scene.write(main, **{"net/main.tf": DATA % "a", "prod.tfvars": 'size = "big"\nreplicas = 1'})
    up, target, replace, taint = swap(block, {"aws_instance": "terraform_data"}).splitlines()
    scene.sh(up)
    before = scene.outputs()
    assert before["web"] == ["big"] * 3
    scene.env |= {"TF_VAR_replicas": "3", "TF_VAR_size": "big"}
    scene.write(**{"net/main.tf": DATA % "b"}).sh(target)
    assert scene.changes() == {'module.net["us"].terraform_data.it': ["update"]}
    scene.sh(replace)
    assert [it in before["ids"] for it in scene.outputs()["ids"]] == [True, False, True]
    scene.sh(taint)
    assert scene.changes()["terraform_data.web[0]"] == ["delete", "create"]


# The daemon


@covers("protocol.md", "grpcurl")
def test_the_shortest_client(scene, block):
    scene.need("grpcurl")
    del scene.env["RESMON_HOME"]
    scene.serve("resmon serve")
    assert '"summary"' in scene.sh(block) and scene.read("hello.txt") == "hello"


@covers("drift.md", "--drift-every")
def test_scheduled_drift_checks(scene, block):
    scene.sdk(MOTD % "hello").up()
    scene.write(**{"motd.txt": "edited"}).serve(block)
    deadline = time.monotonic() + DEADLINE
    while not (checks := scene.json("status")["drift"]):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert [(it["stack"], it["drifted"]) for it in checks] == [("shop/dev", 1)]


def on_tcp(scene, store="../store"):
    """Points clients at a free port. Returns the command of a daemon for it."""
    port = free_port()
    scene.env |= SECRETS | {"RESMON_ADDR": f"http://127.0.0.1:{port}"}
    return f"resmon serve --listen 127.0.0.1:{port} --store {store}"


@covers("daemon.md", "openssl req", "--tls-cert")
def test_a_shared_daemon_with_its_own_certificate(scene, blocks):
    scene.aws()
    scene.sh(swap(blocks[0], {"HOST": "localhost"}))
    port, token = free_port(), "a" * 64
    ann = {"token_sha256": sha256(token.encode()).hexdigest(), "deploy": "*"}
    scene.write(**{"access.yaml": json.dumps({"callers": {"ann": ann}}), "state.key": "k" * 32})
    scene.env |= {"RESMON_ADDR": f"https://localhost:{port}", "RESMON_TLS_CA": "tls.pem"}
    scene.env["RESMON_TOKEN"] = token
    scene.serve("env -u RESMON_TOKEN " + swap(blocks[1], {"0.0.0.0:7420": f"127.0.0.1:{port}"}))
    scene.write(DATA % "a" + OUTPUT).up()
    assert scene.outputs() == {"it": "a"}
    del scene.env["RESMON_TLS_CA"]
    assert "certificate" in scene.run("stack", "ls", ok=False).text


@covers("access.md", "token_sha256:")
def test_the_access_file(scene, block):
    issuer, ann = scene.cleanup.enter_context(Issuer(scene.root / "issuer.key")), "a" * 64
    ours = {"https://token.actions.githubusercontent.com": issuer.url}
    ours["3b1f…"] = sha256(ann.encode()).hexdigest()
    scene.write(DATA % "a", **{"access.yaml": swap(block, ours), "resmon.yaml": "name: shop"})
    scene.serve(on_tcp(scene) + " --access access.yaml")
    scene.run("stack", "init", "prod")
    claims = {"aud": "resmon", "sub": "job", "repository": "acme/infra"}
    pull_request = issuer.token(claims | {"event_name": "pull_request"})
    main = issuer.token(claims | {"event_name": "push", "ref": "refs/heads/main"})
    for token, command, refusal in [
        (ann, "up --yes --stack=dev", None),
        (ann, "up --yes", "has only `plan`"),
        (main, "up --yes", None),
        (main, "stack rm prod --yes --force", "has only `deploy`"),
        (pull_request, "stack export --show-secrets", "has only `plan`"),
        (pull_request, "stack history", None),
        (pull_request, "preview", "tf-terraform"),
    ]:
        scene.env["RESMON_TOKEN"] = token
        text = scene.run(*command.split(), ok=not refusal).text
        assert not refusal or refusal in text


@covers("daemon.md", "[Service]")
def test_the_systemd_unit(scene, block):
    scene.need("systemd-analyze")
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(block)
    command = swap(unit["Service"]["ExecStart"], {"%h": scene.root})
    program = scene.root / command.split()[0]
    program.parent.mkdir(parents=True)
    program.symlink_to(RESMON)
    verify = "XDG_RUNTIME_DIR=~ systemd-analyze --user --man=no verify ./resmon.service 2>&1"
    assert "resmon.service" not in scene.write(**{"resmon.service": block}).sh(verify)
    daemon = scene.serve(command)
    daemon.terminate()
    assert daemon.wait(DEADLINE) == 0


@covers("ci.md", "resource_group:")
def test_the_gitlab_job(scene, block):
    [job] = yaml.safe_load(swap(block, {"/tmp/": f"{scene.root}/"})).values()
    store = {"RESMON_STORE": str(scene.root / "store"), "RESMON_PASSPHRASE": "correct horse"}
    scene.env |= store | job["variables"]
    scene.write(DATA % "a" + OUTPUT).sh("\n".join(job["script"]))
    scene.run("status", ok=False)
    del scene.env["RESMON_ADDR"]
    assert scene.outputs() == {"it": "a"}


@covers("ci.md", "kind: Job")
def test_the_kubernetes_job(scene, block):
    port = {":7420": f":{free_port()}"}
    pod = yaml.safe_load(swap(block, port))["spec"]["template"]["spec"]
    [sidecar], [program] = pod["initContainers"], pod["containers"]
    secrets = {"resmon": SECRETS | {"RESMON_STORE": str(scene.root / "store")}}
    image = swap((REPOSITORY / "Dockerfile").read_text(), port)
    command = [json.loads(it) for it in re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", image, re.M)]

    outside = scene.env
    scene.env = outside | dict(re.findall(r"(RESMON_LISTEN|RESMON_ADDR)=(\S+)", image))
    scene.env |= secrets[sidecar["envFrom"][0]["secretRef"]["name"]]
    scene.serve(shlex.join(command[0] + command[1]), sidecar["startupProbe"]["exec"]["command"])

    scene.env = outside
    for it in program["env"]:
        secret = it.get("valueFrom", {}).get("secretKeyRef")
        scene.env[it["name"]] = secrets[secret["name"]][secret["key"]] if secret else it["value"]
    scene.write(DATA % "a" + OUTPUT).sh(shlex.join(program["command"]))
    assert scene.outputs() == {"it": "a"} and (scene.root / "store/stacks/infra/dev").exists()


# Terraform


@covers("coming-from-terraform.md", "tofu state pull", "tofu state push")
def test_the_way_in_and_back(scene, blocks):
    scene.need("tofu")
    pet = 'resource "random_pet" "it" {}\n'
    scene.write(pet).sh(f"tofu init -plugin-dir={scene.mirror} && tofu apply -auto-approve")
    scene.sh(blocks[0])
    assert scene.names() == ["random_pet.it"] and not (scene.path / "pulled.tfstate").exists()
    scene.write(pet + DATA % "a").up()
    assert "No changes." in scene.sh(blocks[1])


@covers("coming-from-terraform.md", "aws_instance")
def test_two_blocks_refer_to_each_other(scene, block):
    scene.aws()
    scene.write(
        block + "".join(f'variable "{it}" {{ default = "1" }}\n' for it in ("ami", "subnet"))
    )
    plan = json.loads(scene.run("preview", "--format=plan-json").out)
    after = {it["type"]: it["change"]["after"] for it in plan["resource_changes"]}
    assert after["aws_network_interface"]["description"] == "of web" and "aws_instance" in after


def from_server(script, server):
    """Has each install that names no server ask this one, and not the public registry."""
    install = r"^(resmon plugin install)(?!.*(--server|127\.0\.0\.1))"
    return re.sub(install, rf"\1 --server {server}", script, flags=re.M)


def with_postgresql(scene):
    """A project whose default provider is set up for a new server, but for the host."""
    port, sql = scene.postgres()
    scene.sdk('Resource("postgresql_role", "app", {"name": "app"})')
    config = {"port": port, "username": "postgres", "sslmode": "disable"}
    config = {f"tf-postgresql:{key}": value for key, value in config.items()}
    scene.write(**{"resmon.dev.yaml": yaml.safe_dump({"config": config})})
    return sql


@covers("terraform-providers.md", "db.example.com", "resmon import")
def test_a_provider_is_installed_set_up_and_imports(scene, blocks):
    sql, mirror = with_postgresql(scene), scene.root / "published"
    [real] = PLUGINS.glob("*/*/postgresql")
    shutil.copytree(real, mirror / "registry.opentofu.org/cyrilgdn/postgresql")
    del scene.env["RESMON_PLUGIN_PATH"]
    schema = scene.sh(from_server(swap(blocks[0], {"db.example.com": "127.0.0.1"}), mirror))
    assert "connection_limit" in schema
    sql("create role app connection limit 7")
    assert re.search(r"connection_limit\W+7", scene.sh(blocks[1])) and scene.names() == ["app"]


@covers("terraform-providers.md", "--server")
def test_each_way_to_name_a_provider(scene, block):
    site, mirror = scene.site, scene.cleanup.enter_context(closing(Site()))
    mirror.files.clear()
    offered = {"aws": "6.1.0 6.2.0", "postgresql": "1.26.0 1.27.0 2.0.0", "billing": "2.0.1 2.0.2"}
    for name, versions in offered.items():
        for version in versions.split():
            site.provider(name, version)
    for path, content in list(site.files.items()):
        site.put(path.replace("shop/aws", "hashicorp/aws"), content)
        site.put(path.replace("shop/postgresql", "cyrilgdn/postgresql"), content)
    archives = {PLATFORM: {"url": mirror.url + mirror.provider("aws", "6.3.0")}}
    folder = "/mirror/registry.opentofu.org/hashicorp/aws"
    mirror.put(f"{folder}/index.json", {"versions": {"6.3.0": {}}})
    mirror.put(f"{folder}/6.3.0.json", {"archives": archives})

    del scene.env["RESMON_PLUGIN_PATH"]
    script = swap(block, {"registry.example.com": site.host, "https://example.com": mirror.url})
    scene.sh(from_server(script, site.url))
    installed = sorted(f"{it['package']} {it['version']}" for it in scene.json("plugin", "ls"))
    assert installed == ["tf-aws 6.2.0", "tf-aws 6.3.0", "tf-billing 2.0.1", "tf-postgresql 1.27.0"]


@covers("terraform-providers.md", "tf-aws:version")
def test_a_pinned_version_runs_and_not_the_newest(scene, block):
    for version in block.split()[-1], "99.0.0":
        name = f"../pins/terraform-provider-aws_v{version}"
        scene.write(**{name: f"#!/bin/sh\necho {version} >>{scene.path}/journal"})
        (scene.path / name).chmod(0o755)
    scene.env["RESMON_PLUGIN_PATH"] = str(scene.root / "pins")
    scene.sdk('Resource("aws_vpc", "main", {})').sh(block)
    scene.run("preview", ok=False)
    assert set(scene.journal()) == {block.split()[-1]}


@covers("places.md", "harmless_settings:")
def test_a_harmless_setting(scene, block):
    with_postgresql(scene)
    scene.run("config", "set", "tf-postgresql:host", "127.0.0.1")
    scene.up()
    scene.run("config", "set", "tf-postgresql:scheme", "postgres")
    assert "--provider-change" in scene.up(ok=False).text
    scene.write(**{"resmon.yaml": scene.read("resmon.yaml") + block}).up()


# Pulumi

CLAIM = """
    inputs = {"create": "mkdir name", "delete": "rmdir name"}
    pulumi.CustomResource("resmon:local:Command", "%s", inputs)
"""
DEPLOY = """
    from pulumi import automation
    automation.create_or_select_stack("dev", work_dir=".").up()
"""


@covers("pulumi.md", "pulumi stack export")
def test_moving_a_stack_from_pulumi(scene, block):
    scene.need("pulumi")
    scene.env["PULUMI_BACKEND_URL"] = f"file://{scene.root}"
    scene.env["PULUMI_CONFIG_PASSPHRASE"] = "correct horse"
    scene.pulumi("""
        pulumi.ComponentResource("shop:index:Site", "site")
        pulumi.export("token", pulumi.Output.secret("hunter2"))
    """).sh("pulumi stack init prod && pulumi up --yes --skip-preview")
    scene.sh(block)
    scene.env["RESMON_STACK"] = "prod"
    assert scene.names() == ["site"] and scene.outputs() == {"token": "hunter2"}


@covers("pulumi.md", "resmon:deleteBeforeCreate")
def test_deleting_some_resources_first(scene, block):
    scene.pulumi(CLAIM % "old-certificate").write(**{"Pulumi.dev.yaml": block}).up()
    scene.pulumi(CLAIM % "new-certificate").up()
    assert scene.names() == ["new-certificate"]


@covers("pulumi-scripts.md", "ln -s", "store: postgres://")
def test_a_script_drives_resmon(scene, blocks):
    port, sql = scene.postgres()
    sql("create database resmon")
    project = swap(blocks[1], {"db.internal": f"postgres@127.0.0.1:{port}"})
    scene.env["RESMON_KEY"] = "command:echo " + "k" * 32
    scene.pulumi(CLAIM % "old").write(**{"deploy.py": DEPLOY, "resmon.yaml": project})
    scene.sh(blocks[0])
    # Only the file's option gets past the conflict.
    scene.pulumi(CLAIM % "new").sh(blocks[0].splitlines()[-1])
    assert scene.names() == ["new"] and not (scene.root / "home/state").exists()
