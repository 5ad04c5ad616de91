"""A stack under a KMS or Vault key goes between the real Pulumi CLI and resmon with that key."""

import base64
import json

import key_services
import pytest
import yaml

PROGRAM = """
import kv, pulumi

config = pulumi.Config()
for name in ("first", "second"):
    if value := config.get_secret(name):
        kv.Item(name, value=value)
        pulumi.export(name, value)
"""
SECRETS = {"first": "open-sesame-42", "second": "swordfish-é-7"}


@pytest.fixture(scope="module", params=["awskms", "hashivault"])
def key(request, tmp_path_factory):
    with getattr(key_services, request.param)(tmp_path_factory.mktemp("service")) as made:
        yield made


@pytest.fixture
def keyed(project, key):
    """A project with no passphrase, and no login but the key's."""
    others = ("AWS_", "VAULT_", "PULUMI_CONFIG_PASSPHRASE")
    project.env = {name: it for name, it in project.env.items() if not name.startswith(others)}
    project.env |= key.env | {"HOME": str(project.root)}
    project.program(PROGRAM)
    return project


def stack_file(project):
    return yaml.safe_load((project.folder / "Pulumi.dev.yaml").read_text())


def set_secret(engine, name):
    engine("config", "set", "--secret", name, SECRETS[name])


def export(project, engine):
    """Exports the stack, and sees that neither that file nor the config shows a secret."""
    file = project.root / "stack.json"
    engine("stack", "export", "--file", file)
    text = file.read_text() + (project.folder / "Pulumi.dev.yaml").read_text()
    assert "ciphertext" in text and "open-sesame" not in text and "swordfish" not in text
    return file


def secrets_provider(file):
    return json.loads(file.read_text())["deployment"]["secrets_providers"]


def assert_pulumi_takes_over(project, file, names):
    """Pulumi finds no change only if it reads the same secrets in the config and in the state."""
    project.changes()
    project.pulumi("stack", "import", "--file", file)
    project.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes")
    outputs = json.loads(project.pulumi("stack", "output", "--json", "--show-secrets"))
    assert outputs == {name: SECRETS[name] for name in names} and project.changes() == []


def test_a_stack_comes_from_pulumi_gains_a_secret_and_goes_back(keyed, key):
    pulumi, resmon = keyed.pulumi, keyed.resmon
    pulumi("stack", "init", "dev", "--secrets-provider", key.url)
    set_secret(pulumi, "first")
    pulumi("up", "--yes", "--skip-preview")
    file, wrapped = export(keyed, pulumi), stack_file(keyed)["encryptedkey"]
    theirs = secrets_provider(file)

    resmon("stack", "import", "--file", file)
    resmon("preview", "--expect-no-changes")
    set_secret(resmon, "second")
    assert "swordfish" not in keyed.up()
    assert keyed.changes() == ["create first", "create second"]
    assert keyed.resources()["first"]["inputs"]["value"]["plaintext"] == '"open-sesame-42"'

    assert secrets_provider(export(keyed, resmon)) == theirs
    assert stack_file(keyed)["encryptedkey"] == wrapped
    assert_pulumi_takes_over(keyed, file, SECRETS)


def test_pulumi_reads_a_stack_that_resmon_made_under_a_key(keyed, key):
    keyed.resmon("stack", "init", "dev", "--secrets-provider", key.url)
    set_secret(keyed.resmon, "first")
    keyed.up()
    file, ours = export(keyed, keyed.resmon), stack_file(keyed)
    assert ours["secretsprovider"] == secrets_provider(file)["state"]["url"] == key.url
    keyed.pulumi("stack", "init", "dev", "--secrets-provider", key.url)
    assert stack_file(keyed) == ours
    assert_pulumi_takes_over(keyed, file, ["first"])


def test_pulumi_reads_what_resmon_has_moved_to_a_key_and_back_to_a_passphrase(keyed, key):
    pulumi, resmon = keyed.pulumi, keyed.resmon
    passphrase = {"PULUMI_CONFIG_PASSPHRASE": "correct horse"}
    without = keyed.env
    keyed.env = without | passphrase
    pulumi("stack", "init", "dev")
    resmon("stack", "init", "dev")
    pulumi("config", "set", "--secret", "--path", "db.logins[0]", SECRETS["second"])
    nested = ("config", "get", "--path", "db.logins[0]")

    resmon("stack", "change-secrets-provider", key.url)
    keyed.env = without
    assert stack_file(keyed).keys() == {"config", "secretsprovider", "encryptedkey"}
    assert pulumi(*nested).strip() == SECRETS["second"]

    keyed.env = without | passphrase
    resmon("stack", "change-secrets-provider", "passphrase")
    assert "encryptedkey" not in stack_file(keyed) and "encryptionsalt" in stack_file(keyed)
    assert pulumi(*nested).strip() == SECRETS["second"]


def test_a_key_that_the_service_refuses_changes_nothing(keyed, key):
    file = keyed.folder / "Pulumi.dev.yaml"
    keyed.resmon("stack", "init", "dev", "--secrets-provider", key.url)
    set_secret(keyed.resmon, "first")
    keyed.up()
    garbage = base64.b64encode(b"not a wrapped key").decode()
    file.write_text(damaged := json.dumps(stack_file(keyed) | {"encryptedkey": garbage}))
    assert key.url.split("?")[0] in keyed.up(ok=False)
    keyed.resmon("config", "set", "--secret", "second", "x", ok=False)
    assert keyed.changes() == ["create first"] and file.read_text() == damaged


@pytest.mark.parametrize(
    "url",
    [
        "gcpkms://projects/p/locations/l/keyRings/r/cryptoKeys/k",
        "azurekeyvault://vault.invalid/keys/k",
    ],
    ids=["gcpkms", "azurekeyvault"],
)
def test_another_key_service_is_refused_with_the_steps_to_move(project, url):
    project.program(PROGRAM)
    config = {"kv:dir": str(project.cloud), "shop:first": {"secure": "v1:AAAA:AAAA"}}
    settings = {"secretsprovider": url, "encryptedkey": "AAAA", "config": config}
    (project.folder / "Pulumi.dev.yaml").write_text(json.dumps(settings))
    refusal = project.up(ok=False)
    assert url.split(":")[0] in refusal and "pulumi stack change-secrets-provider" in refusal
    assert project.changes() == []

    project.resmon("stack", "init", "prod", "--secrets-provider", url, ok=False)
    assert "prod" not in project.resmon("stack", "ls").split()
    assert not (project.folder / "Pulumi.prod.yaml").exists()


def test_an_esc_environment_is_refused_with_the_steps_to_move(project):
    project.program("import kv\nkv.Item('a')")
    settings = stack_file(project) | {"environment": ["acme/shared"]}
    (project.folder / "Pulumi.dev.yaml").write_text(json.dumps(settings))
    refusal = project.up(ok=False)
    assert "`environment`" in refusal and "config set" in refusal
    assert project.changes() == []
