"""Reaching a daemon: over its Unix socket, or over TCP with a token and TLS."""

import codecs
import ipaddress
import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

import grpc

from ._errors import DaemonError

# The daemon enforces the limits, and its refusals name them.
_CHANNEL_OPTIONS: list[tuple[str, int | str]] = [("grpc.max_receive_message_length", -1)]
# On a Unix socket grpcio would send the path as the authority, which is not valid HTTP/2.
_UNIX_OPTIONS = [*_CHANNEL_OPTIONS, ("grpc.default_authority", "localhost")]
# A run can be silent for as long as a database takes to start, which middleboxes take for dead.
_TCP_OPTIONS = [*_CHANNEL_OPTIONS, ("grpc.keepalive_time_ms", 30_000)]


@dataclass(frozen=True)
class Endpoint:
    """Where a daemon listens, and what it takes to be let in."""

    #: `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`.
    address: str
    #: Sent over TCP only.
    token: str | None = field(default=None, repr=False)
    #: A PEM file of the authorities to trust, in place of the system's.
    tls_ca: str | os.PathLike[str] | None = None


def from_env() -> Endpoint:
    address = os.environ.get("RESMON_ADDR")
    if not address:
        home = Path(os.environ.get("RESMON_HOME") or Path.home() / ".resmon")
        address = f"unix:{home / 'resmon.sock'}"
    if address.startswith("unix:"):
        return Endpoint(address)
    token = os.environ.get("RESMON_TOKEN")
    if not token and (file := os.environ.get("RESMON_TOKEN_FILE")):
        try:
            token = _read(file, "RESMON_TOKEN_FILE").decode()
        except UnicodeDecodeError:
            raise DaemonError(f"cannot read {file} (RESMON_TOKEN_FILE): save it as UTF-8") from None
    return Endpoint(address, token or None, os.environ.get("RESMON_TLS_CA") or None)


def is_unix(endpoint: Endpoint) -> bool:
    return endpoint.address.startswith("unix:")


def connect(endpoint: Endpoint) -> grpc.Channel:
    if is_unix(endpoint) and (path := endpoint.address.removeprefix("unix:")):
        return grpc.insecure_channel(f"unix:{quote(path.removeprefix('//'))}", _UNIX_OPTIONS)
    url = urlsplit(endpoint.address)
    if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/"):
        raise DaemonError(
            f"{endpoint.address!r} is not a daemon's address: "
            "set RESMON_ADDR to `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`"
        )
    if url.scheme == "https":
        authorities = endpoint.tls_ca or ssl.get_default_verify_paths().cafile
        roots = _read(authorities, "RESMON_TLS_CA") if authorities else None
        return grpc.secure_channel(url.netloc, grpc.ssl_channel_credentials(roots), _TCP_OPTIONS)
    if endpoint.token and not _is_loopback(url.hostname):
        raise DaemonError(
            f"the token would travel to {endpoint.address} unencrypted: "
            "beyond loopback, use `https://`"
        )
    target = url.netloc if url.port else f"{url.netloc}:80"
    return grpc.insecure_channel(target, [*_TCP_OPTIONS, ("grpc.enable_http_proxy", 0)])


def metadata(endpoint: Endpoint) -> tuple[tuple[str, str], ...]:
    if not endpoint.token or is_unix(endpoint):
        return ()
    token = endpoint.token.strip()
    if not (token.isascii() and token.isprintable()):
        raise DaemonError("the token must be one line of printable ASCII: check RESMON_TOKEN")
    return (("authorization", f"Bearer {token}"),)


def explain(endpoint: Endpoint, error: grpc.RpcError) -> DaemonError:
    match error.code():
        case grpc.StatusCode.UNAUTHENTICATED:
            advice = "set RESMON_TOKEN or RESMON_TOKEN_FILE to its token"
        case grpc.StatusCode.UNAVAILABLE:
            advice = "check that `resmon serve` is running there"
            if endpoint.address.startswith("https:"):
                advice += ", and that RESMON_TLS_CA names the authority of its certificate"
        case _:
            return DaemonError(error.details())
    return DaemonError(f"cannot use the daemon at {endpoint.address} ({error.details()}): {advice}")


def _read(file: str | os.PathLike[str], variable: str) -> bytes:
    """Drops byte-order marks, of which a file that was joined from several may have many."""
    try:
        return Path(file).read_bytes().replace(codecs.BOM_UTF8, b"")
    except OSError as error:
        raise DaemonError(f"cannot read {file} ({variable}): {error.strerror}") from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
