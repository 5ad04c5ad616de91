"""`resmon install` against servers on loopback, with the real tofu reading what it writes."""

import io
import json
import re
import shutil
import signal
import tarfile
import tempfile
from pathlib import Path

import pytest
from folders import PATH, PLUGINS, RESMON, finish, need, start
from publisher import PLATFORM, PROCESSOR, SYSTEM, Keys, Site, zip_of

LOCK = ".terraform.lock.hcl"


def tool(name):
    found = shutil.which(name, path=PATH)
    need(found, name)
    return found


def real_provider(name):
    found = next(PLUGINS.rglob(f"terraform-provider-{name}_v*"), None)
    need(found, "`scripts/install test`")
    return found.read_bytes()


class Checkout:
    """A project's folder and its user's home. Only loopback can be reached from it."""

    def __init__(self, root, keys, proxy):
        self.root, self.folder = root, root / "infra"
        self.folder.mkdir(parents=True)
        self.env = {
            "PATH": PATH,
            "HOME": str(root),
            "NO_COLOR": "1",
            "CHECKPOINT_DISABLE": "1",
            "RESMON_HOME": str(root / "home"),
            "SSL_CERT_FILE": str(keys.certificate),
            "GIT_CONFIG_NOSYSTEM": "1",
            "https_proxy": proxy.url,
            "no_proxy": "127.0.0.1",
        }

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def require(self, source, version=">= 0.1", rest=""):
        entry = f'{source.split("/")[-1]} = {{ source = "{source}", version = "{version}" }}'
        self.write("main.tf", f"terraform {{\n required_providers {{\n {entry}\n }}\n}}\n{rest}")

    def call(self, **sources):
        """Calls a module for each source, or source and version, and passes its output on."""
        blocks = {}
        for name, source in sources.items():
            text, version = source if isinstance(source, tuple) else (source, None)
            blocks[name] = {"source": text} | ({"version": version} if version else {})
        outputs = {name: {"value": f"${{module.{name}.says}}"} for name in sources}
        self.write("main.tf.json", json.dumps({"module": blocks, "output": outputs}))

    def run(self, *command, ok=True):
        return finish(start(command, self.folder, self.env), ok).text

    def resmon(self, *args, ok=True):
        return self.run(RESMON, *args, ok=ok)

    def tofu(self, *args):
        return self.run(tool("tofu"), *args)

    def tofu_outputs(self):
        self.tofu("apply", "-auto-approve")
        outputs = json.loads(self.tofu("output", "-json"))
        (self.folder / "terraform.tfstate").unlink()
        return {name: output["value"] for name, output in outputs.items()}

    def outputs(self):
        self.resmon("up", "--yes")
        return json.loads(self.resmon("stack", "output", "--json"))

    def lock(self):
        return (self.folder / LOCK).read_text()

    def installed(self):
        return sorted((self.root / "home/plugins").rglob("terraform-provider-*"))

    def assert_tofu_accepts_the_lock(self, *flags):
        before = self.lock()
        self.tofu("init", *flags)
        assert self.lock() == before


@pytest.fixture(scope="module")
def keys():
    tool("gpg"), tool("openssl")
    # The path of gpg's socket has to be short.
    with tempfile.TemporaryDirectory() as folder:
        made = Keys(Path(folder))
        yield made
        made.close()


@pytest.fixture
def sites():
    started = []

    def add(keys=None):
        started.append(Site(keys))
        return started[-1]

    yield add
    for each in started:
        each.close()


@pytest.fixture
def site(sites, keys):
    return sites(keys)


@pytest.fixture
def checkouts(root, keys, sites):
    proxy = sites()
    yield lambda name: Checkout(root / name, keys, proxy)
    assert proxy.requests == [], "something tried to leave this machine"


@pytest.fixture
def work(checkouts):
    return checkouts("work")


def blocks(lock):
    return lock[lock.index("\nprovider") :]


def test_the_lock_file_is_the_one_that_tofu_writes(checkouts, site):
    for version in ("1.0.0", "1.1.0", "1.2.0", "1.3.0-rc1", "2.0.0"):
        site.provider("pets", version)
    ours, theirs, source = checkouts("ours"), checkouts("theirs"), f"{site.host}/shop/pets"
    for each in (ours, theirs):
        each.require(source, "< 3, != 1.2", 'module "m" { source = "./m" }')
        each.write(
            "m/main.tf",
            (each.folder / "main.tf").read_text().split("module")[0].replace("< 3", "~> 1"),
        )
    assert "Fetching" in ours.resmon("install")
    theirs.tofu("init")
    assert blocks(ours.lock()) == blocks(theirs.lock()) and '"1.1.0"' in ours.lock()
    ours.assert_tofu_accepts_the_lock()

    # A folder where tofu has run needs nothing more, and neither does a second install.
    site.requests.clear()
    before = theirs.lock()
    theirs.resmon("install"), ours.resmon("install")
    assert (site.requests, theirs.lock(), theirs.installed()) == ([], before, [])


def test_a_locked_version_holds_until_an_upgrade(checkouts, site):
    first, second, source = checkouts("first"), checkouts("second"), f"{site.host}/shop/pets"
    site.provider("pets", "1.0.0")
    first.require(source), second.require(source)
    first.tofu("init")
    site.provider("pets", "1.1.0")
    second.write(LOCK, first.lock())
    assert "pets 1.0.0" in second.resmon("install")
    assert second.lock() == first.lock()

    first.require(source, ">= 1.1")
    assert "resmon install --upgrade" in first.resmon("install", ok=False)
    assert "pets 1.1.0" in first.resmon("install", "--upgrade")
    first.assert_tofu_accepts_the_lock()


def test_a_release_that_was_published_again_is_refused(checkouts, site):
    first, second = checkouts("first"), checkouts("second")
    site.provider("pets", "1.0.0")
    for each in (first, second):
        each.require(f"{site.host}/shop/pets")
    first.resmon("install")
    site.provider("pets", "1.0.0", b"#!/bin/sh\n# changed\n")
    second.write(LOCK, first.lock())
    assert "matches none of the checksums" in second.resmon("install", ok=False)
    assert (second.installed(), second.lock()) == ([], first.lock())


def test_a_server_is_trusted_only_by_its_own_certificate_and_name(work, site):
    site.provider("pets", "1.0.0")
    work.require(f"{site.host}/shop/pets".replace("127.0.0.1", "localhost"))
    assert "not valid for name" in work.resmon("install", ok=False)
    with tempfile.TemporaryDirectory() as folder:
        other = Keys(Path(folder))
        other.close()
        work.env["SSL_CERT_FILE"] = shutil.copy(other.certificate, work.root)
    work.require(f"{site.host}/shop/pets")
    assert "invalid peer certificate" in work.resmon("install", ok=False)


def test_an_unsigned_provider_of_the_public_registry_gets_a_warning(work, sites):
    site = sites()
    site.provider("pets", "1.0.0")
    services = f'services = {{ "providers.v1" = "{site.url}/v1/providers/" }}'
    (work.root / ".tofurc").write_text(f'host "registry.opentofu.org" {{ {services} }}')
    work.require("shop/pets")
    work.env["OPENTOFU_ENFORCE_GPG_VALIDATION"] = "true"
    assert "no signature" in work.resmon("install", ok=False)
    del work.env["OPENTOFU_ENFORCE_GPG_VALIDATION"]
    assert "is not signed" in work.resmon("install")


def test_a_private_registry_takes_a_token(work, site):
    site.provider("pets", "1.0.0")
    site.module("net", "1.0.0", site.put("/net.zip", zip_of(module("net"))))
    site.token = "sesame"
    work.require(f"{site.host}/shop/pets")
    work.call(net=f"{site.host}/shop/net/any")
    assert "TF_TOKEN_127_0_0_1" in work.resmon("install", ok=False)
    work.env["TF_TOKEN_127_0_0_1"] = "sesame"
    assert "sesame" not in work.resmon("install")
    site.provider("cats", "1.0.0")
    work.resmon("plugin", "install", f"{site.host}/shop/cats")


@pytest.mark.parametrize("kind", ["network_mirror", "packed", "unpacked", "plugin_path"])
def test_a_mirror_stands_in_for_the_registry(checkouts, site, sites, keys, kind):
    site.provider("pets", "1.0.0")
    maker, work = checkouts("maker"), checkouts("work")
    maker.require(f"{site.host}/shop/pets"), work.require("shop/pets")
    maker.tofu("providers", "mirror", "packed"), maker.tofu("init")
    made = maker.folder / (".terraform/providers" if kind == "unpacked" else "packed")
    mirror = work.root / "mirror"
    shutil.copytree(made / site.host, mirror / "registry.opentofu.org")
    method = f'filesystem_mirror {{ path = "{mirror}" }}'
    if kind == "network_mirror":
        method = f'network_mirror {{ url = "{sites(keys).put_folder("/m", mirror)}/" }}'
    if kind == "plugin_path":
        work.env["RESMON_PLUGIN_PATH"] = str(mirror)
        work.resmon("install"), work.resmon("install", "--upgrade")
    (work.root / ".terraformrc").write_text(f"provider_installation {{\n{method}\n}}")
    assert "shop/pets 1.0.0" in work.resmon("install")
    work.assert_tofu_accepts_the_lock()


def test_a_run_uses_the_locked_binary_and_no_other(work, site):
    site.provider("random", "1.0.0", real_provider("random"))
    work.require(f"{site.host}/shop/random", rest='resource "random_pet" "a" {}')
    assert "resmon install" in work.resmon("up", "--yes", ok=False)
    work.resmon("install")
    [locked] = work.installed()
    site.provider("random", "1.1.0", b"#!/bin/sh\nexit 1\n")
    work.resmon("plugin", "install", f"{site.host}/shop/random")
    work.resmon("up", "--yes")

    # Another build of that version, ahead of it on the path, is passed over.
    impostor = work.root / "own" / locked.relative_to(work.root / "home/plugins")
    impostor.parent.mkdir(parents=True)
    impostor.write_text(f"#!/bin/sh\ntouch '{work.root}/ran'\n")
    impostor.chmod(0o755)
    work.env["RESMON_PLUGIN_PATH"] = str(work.root / "own")
    work.resmon("preview", "--expect-no-changes")
    shutil.copy(impostor, locked)
    assert f"matches none of the checksums in {LOCK}" in work.resmon("up", "--yes", ok=False)
    assert not (work.root / "ran").exists()
    work.resmon("install")
    work.resmon("preview", "--expect-no-changes")


def test_a_folder_where_tofu_init_has_run_works_as_it_is(work, site):
    site.provider("random", "1.0.0", real_provider("random"))
    site.module("net", "1.0.0", site.put("/net.zip", zip_of(module("net"))))
    work.require(f"{site.host}/shop/random", rest='resource "random_pet" "a" {}')
    work.call(net=(f"{site.host}/shop/net/any", "~> 1.0"))
    work.env["TF_DATA_DIR"] = "data"
    work.tofu("init")
    site.requests.clear()
    assert work.outputs() == {"net": "net"}
    assert site.requests == []


def test_a_run_unpacks_a_mirror_on_the_plugin_path(work, site):
    site.provider("random", "1.0.0", real_provider("random"))
    work.require(f"{site.host}/shop/random", rest='resource "random_pet" "a" {}')
    work.tofu("providers", "mirror", "../mirror")
    work.env["RESMON_PLUGIN_PATH"] = str(work.root / "mirror")
    work.resmon("up", "--yes")


def module(says, folder=""):
    return {f"{folder}main.tf": f'output "says" {{ value = "{says}" }}\n'}


def tar_of(files, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


class Repository:
    def __init__(self, work):
        self.work, self.folder = work, work.root / "a repository"
        self.url = self.folder.as_uri()
        work.run(tool("git"), "init", "--initial-branch=main", self.folder)

    def git(self, *args):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return self.work.run("git", "-C", self.folder, *author, *args).strip()

    def commit(self, says):
        for name, text in (module(says) | module(f"inner {says}", "inner/")).items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "."), self.git("commit", "--message", says)
        return self.git("rev-parse", "HEAD")


def manifest(work):
    listed = json.loads((work.folder / ".terraform/modules/modules.json").read_text())
    return sorted(listed["Modules"], key=lambda record: record["Key"])


def test_modules_of_every_kind_are_kept_as_tofu_keeps_them(checkouts, site, sites):
    ours, theirs, plain = checkouts("ours"), checkouts("theirs"), sites()
    repository = Repository(ours)
    first = repository.commit("first")
    repository.git("tag", "v1"), repository.git("branch", "feature/x")
    repository.commit("second"), repository.git("update-server-info")
    served = plain.put_folder("/r.git", repository.folder / ".git")
    rewrites = f'[url "{served}"]\n'
    for prefix in ("https://github.com/shop/net.git", "ssh://git@example.com/shop/net.git"):
        rewrites += f"insteadOf = {prefix}\n"
    calling = 'module "deep" {{ source = "{}" }}\noutput "says" {{ value = module.deep.says }}'
    nested = {"a/main.tf": calling.format("../b"), "b/main.tf": calling.format(f"git::{served}")}
    site.module("net", "1.0.0", site.put("/nested.zip", zip_of(nested)))
    site.module("net", "2.0.0", f"git::{served}?ref=v1")
    expected = {
        "local": ("./local/../local", "local"),
        "absolute": (str(repository.folder / "inner"), "inner second"),
        "head": (f"git::{repository.url}", "second"),
        "tag": (f"git::{served}//inner?ref=v1", "inner first"),
        "branch": (f"git::{served}?ref=feature/x", "first"),
        "commit": (f"git::{served}?ref={first[:8]}", "first"),
        "shallow": (f"git::{repository.url}?ref=v1&depth=1", "first"),
        "github": ("github.com/shop/net//inner?ref=v1", "inner first"),
        "scp": ("git@example.com:shop/net.git//inner", "inner second"),
        "zip": (site.put("/a", zip_of(module("zip", "net-1/"))) + "//*?archive=zip", "zip"),
        "newest": (f"{site.host}/shop/net/any//inner", "inner first"),
        "older": ((f"{site.host}/shop/net/any//a", "< 2"), "second"),
    }
    for kind in ("gz", "bz2", "xz"):
        expected[kind] = (site.put(f"/a.tar.{kind}", tar_of(module(kind), kind)), kind)
    for each in (ours, theirs):
        (each.root / ".gitconfig").write_text(rewrites)
        each.write("local/main.tf", module("local")["main.tf"])
        each.call(**{name: source for name, (source, _) in expected.items()})
    assert "resmon install" in ours.resmon("preview", ok=False)
    ours.resmon("install"), theirs.tofu("init")
    assert manifest(ours) == manifest(theirs)

    site.requests.clear(), plain.requests.clear()
    outputs = {name: says for name, (_, says) in expected.items()}
    assert ours.tofu_outputs() == outputs
    assert "Fetching" not in theirs.resmon("install")
    assert theirs.outputs() == outputs
    assert site.requests == plain.requests == []


def test_a_branch_moves_only_with_an_upgrade_and_a_failure_keeps_the_old(work):
    repository = Repository(work)
    first = repository.commit("first")
    source = f'"git::{repository.url}?ref=${{var.ref}}&depth=1"'
    output = 'output "says" { value = module.net.says }'
    work.write("main.tf", f'variable "ref" {{}}\nmodule "net" {{ source = {source} }}\n{output}')
    work.env["TF_VAR_ref"] = "main"
    work.resmon("install")
    repository.commit("second")
    work.resmon("install")
    failure = work.resmon("install", "--var", "ref=gone", ok=False)
    assert "gone" in failure and re.search(r"main.tf.*2", failure)
    assert work.tofu_outputs() == {"says": "first"}
    work.resmon("install", "--upgrade")
    assert work.tofu_outputs() == {"says": "second"}

    # As in a hook of that repository, whose own checkout must not move.
    work.env |= {"GIT_DIR": str(repository.folder / ".git"), "TF_VAR_ref": first}
    work.resmon("install")
    assert work.tofu_outputs() == {"says": "first"}
    assert repository.git("branch", "--show-current") == "main"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["interrupt", "kill"])
@pytest.mark.parametrize("during", ["module", "provider"])
def test_a_stopped_install_leaves_nothing_half_made(work, site, how, during):
    paths = {"provider": site.provider("pets", "1.0.0"), "module": "/net.zip"}
    work.require(f"{site.host}/shop/pets")
    work.call(net=site.put("/net.zip", zip_of(module("net"))))
    site.stalls = paths[during]
    with start([RESMON, "install"], work.folder, work.env) as process:
        while not site.stalled.wait(0.05):
            assert process.poll() is None, process.stdout.read()
        process.send_signal(how)
        process.communicate()
    assert process.returncode != 0 and work.installed() == []
    left = {path.name for path in work.folder.glob(".terraform/modules/*")}
    assert left == ({"net", "modules.json"} if during == "provider" else set())
    assert not (work.folder / LOCK).exists()
    site.stalls = None
    work.resmon("install")
    work.assert_tofu_accepts_the_lock()


def test_other_projects_get_what_their_files_name(work, site):
    assert "resmon plugin install" in work.resmon("install", ok=False)
    site.provider("pets", "1.0.0"), site.provider("pets", "1.1.0")
    name = f"pulumi-resource-kv-v2.0.0-{SYSTEM}-{PROCESSOR}.tar.gz"
    site.put(f"/kv/2.0.0/{name}", tar_of({"pulumi-resource-kv": ""}, "gz"))
    project = {"name": "shop", "runtime": "python", "packages": {"kv": "kv@2.0.0"}}
    config = {"tf-pets:__source": f"{site.host}/shop/pets", "tf-pets:version": "1.0"}
    work.write("Pulumi.yaml", json.dumps(project))
    work.write("Pulumi.dev.yaml", json.dumps({"config": config}))
    override = f"^github://api.github.com/pulumi/pulumi-(?P<it>.+)={site.url}/${{it}}/${{VERSION}}"
    work.env["PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES"] = f"^other=https://example.com,{override}"
    work.resmon("install")
    assert [path.parts[-3:-1] for path in work.installed()] == [("1.0.0", PLATFORM)]
    assert (work.root / ".pulumi/plugins/resource-kv-v2.0.0/pulumi-resource-kv").exists()


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_a_private_forge_gets_its_token(work, sites, kind):
    site, name = sites(), f"pulumi-resource-kv-v2.0.0-{SYSTEM}-{PROCESSOR}.tar.gz"
    archive = tar_of({"pulumi-resource-kv": ""}, "gz")
    url = site.put(f"/api/v4/projects/shop/releases/v2.0.0/downloads/{name}", archive)
    release = {"tag_name": "v2.0.0", "assets": [{"name": name, "url": url}]}
    site.put("/repos/shop/pulumi-kv/releases/tags/v2.0.0", release)
    work.env |= {"GITHUB_TOKEN": "for-github", "GITLAB_TOKEN": "for-gitlab"}
    work.resmon("plugin", "install", "kv", "2.0.0", "--server", f"{kind}://{site.host}/shop")
    assert {token for _, token in site.requests} == {f"Bearer for-{kind}"}
