"""What the packages hold."""

import json
import re
import tarfile
import zipfile
from pathlib import PurePath

from harness import REPOSITORY, documented

NOTICES = "THIRD-PARTY-NOTICES.txt"


def read(package, name):
    """The one file of that name, wherever it is in the package."""
    if package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            [text] = [wheel.read(it) for it in wheel.namelist() if PurePath(it).name == name]
    else:
        with tarfile.open(package) as tar:
            [text] = [tar.extractfile(it).read() for it in tar if PurePath(it.name).name == name]
    return text.decode()


def test_the_checksums_cover_every_package(machine, dist):
    [verifying] = documented("Verifying")
    verified = machine.run(verifying).splitlines()
    assert sorted(verified) == sorted(f"{it.name}: OK" for it in dist.glob("resmon-*"))
    assert len(verified) == 4


def test_every_package_has_the_licence_and_the_same_notices(dist):
    packages = list(dist.glob("resmon-*"))
    assert {read(it, "LICENSE") for it in packages} == {(REPOSITORY / "LICENSE").read_text()}
    assert len({read(it, NOTICES) for it in packages}) == 1


def test_the_notices_name_what_is_linked_and_nothing_else(dist):
    notices = read(next(dist.glob("*.whl")), NOTICES)
    entries = re.findall(r"^=+\n(.+) \S+\nIn: .+\nLicense: (.+)\nSource: (.+)", notices, re.M)
    licenses = {name: license for name, license, _ in entries}
    expected = {
        "tokio": "MIT",
        "ring": "Apache-2.0 AND ISC",
        "SQLite": "public domain",
        "The Rust standard library": "MIT OR Apache-2.0",
        "The Go standard library": "BSD-3-Clause",
        "github.com/hashicorp/hcl/v2": "MPL-2.0",
        "github.com/zclconf/go-cty": "MIT",
        "golang.org/x/net": "BSD-3-Clause",
        "google.golang.org/grpc": "Apache-2.0",
    }
    assert {name: licenses.get(name) for name in expected} == expected
    assert not {"insta", "prost-build", "resmon-engine", "resmon.invalid/sdk"} & licenses.keys()
    hosts = {source.split("/")[2] for _, _, source in entries}
    assert hosts == {"crates.io", "github.com", "go.dev", "proxy.golang.org", "sqlite.org"}
    for bundled in "Microsoft Corporation, Daan Leijen", "LICENSE-BoringSSL", "AWS SDK for Go":
        assert bundled in notices


def test_no_package_makes_an_installer_ask_a_registry_for_our_names(dist):
    for package in dist.glob("*.tgz"):
        manifest = json.loads(read(package, "package.json"))
        needed = [name for key in manifest if key.endswith("ependencies") for name in manifest[key]]
        assert needed and not [name for name in needed if "resmon" in name]
        assert manifest["private"] and "scripts" not in manifest
    assert "Requires-Dist: resmon" not in read(next(dist.glob("*.whl")), "METADATA")


def test_the_wheel_is_for_one_platform(dist):
    tag = r"^Tag: py3-none-(manylinux|macosx)_\d+_\d+_\w+$"
    assert re.search(tag, read(next(dist.glob("*.whl")), "WHEEL"), re.M)
