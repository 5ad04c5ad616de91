"""Builds the archive, the wheel and the npm packages for this platform."""

import argparse
import hashlib
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import archive, binaries, notices, npm, target, wheel
from .common import REPOSITORY, Failure
from .payload import Payload
from .version import agreed_version

BUILDERS = [npm.build_sdk, npm.build_executables, wheel.build, archive.build]


def gather(built: Path | None, scratch: Path) -> Payload:
    version, host = agreed_version(REPOSITORY), target.host()
    # Before the long build, since a missing licence ends it.
    third_party = scratch / "THIRD-PARTY-NOTICES.txt"
    third_party.write_text(notices.generate(host), "utf-8")
    executables = (
        binaries.find(built.absolute(), version) if built else binaries.build(host, scratch)
    )
    return Payload(version, host, executables, [REPOSITORY / "LICENSE", third_party])


def build_packages(payload: Payload, scratch: Path) -> list[Path]:
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(it, payload, Path(tempfile.mkdtemp(dir=scratch))) for it in BUILDERS]
        return sorted((job.result() for job in jobs), key=lambda path: path.name)


def write_checksums(packages: list[Path], path: Path) -> Path:
    lines = [f"{hashlib.sha256(it.read_bytes()).hexdigest()}  {it.name}\n" for it in packages]
    path.write_text("".join(lines))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/package", description=__doc__)
    parser.add_argument(
        "--out", type=Path, default=REPOSITORY / "dist", metavar="DIR", help="default: dist/"
    )
    parser.add_argument(
        "--binaries",
        type=Path,
        metavar="DIR",
        help="package the resmon and resmon-hcl there, which were built from this checkout",
    )
    arguments = parser.parse_args()
    # Files' modes end up in the packages.
    os.umask(0o022)
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="resmon-package-") as folder:
            scratch = Path(folder)
            packages = build_packages(gather(arguments.binaries, scratch), scratch)
            for file in [*packages, write_checksums(packages, scratch / "SHA256SUMS")]:
                print(shutil.copy(file, arguments.out))
    except (Failure, OSError) as error:
        sys.exit(f"error: {error}")


main()
