"""A program that opens its own run, on a socket or over TCP."""

import socket
from pathlib import Path

import pytest
from harness import Project, conformance
from install import shell

TOKEN = "a-token-that-is-long-enough-for-any-daemon"


def test_a_program_previews_applies_refreshes_and_destroys(project, language):
    assert "create=2 " in project.open(language, "cycle", "preview").stdout
    assert "declined" in project.open(language, "cycle", "decline", ok=False).text
    assert not (project.folder / "a.txt").exists()

    events = project.open(language, "cycle", "planned").stdout.splitlines()
    created = "created urn:pulumi:dev::conformance::resmon:local:File::"
    assert [event for event in events if event.startswith(created)] == [
        f"{created}a",
        f"{created}b",
    ]

    project.write("b.txt", "edited")
    assert "refresh=1" in project.open(language, "cycle", "refresh").stdout
    assert "delete=2 " in project.open(language, "cycle", "destroy").stdout
    assert not (project.folder / "a.txt").exists()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
    script = f"""
        for name in ca other; do
          openssl req -x509 {key} -subj /CN=$name -keyout $name.key -out $name.pem
        done
        openssl req {key} -subj /CN=localhost -keyout server.key -out server.csr
        echo subjectAltName=DNS:localhost,IP:127.0.0.1 >extensions
        openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 \
          -extfile extensions -out server.pem
    """
    shell(script, folder)
    return folder


def serve_tcp(project, scheme, *flags, token=f"{TOKEN}\n"):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write("token", token)
    project.env["RESMON_PASSPHRASE"] = "correct horse"
    storage = ["--store", project.home / "state", "--allow-provider", "resmon"]
    listener = ["--listen", f"127.0.0.1:{port}", "--token-file", "token"]
    project.serve(*listener, *storage, *flags, port=port)
    project.env["RESMON_ADDR"] = f"{scheme}://127.0.0.1:{port}"


def test_tls_needs_the_right_token_and_authority(project, language, certificates):
    files = ["--tls-cert", certificates / "server.pem", "--tls-key", certificates / "server.key"]
    serve_tcp(project, "https", *files)
    right = {"RESMON_TOKEN_FILE": "token", "RESMON_TLS_CA": str(certificates / "ca.pem")}

    text = project.open(language, "values", env=right | {"RESMON_TOKEN": "guess"}, ok=False).text
    assert "RESMON_TOKEN" in text and "guess" not in text
    stranger = {"RESMON_TLS_CA": str(certificates / "other.pem")}
    assert "RESMON_TLS_CA" in project.open(language, "values", env=right | stranger, ok=False).text

    assert "greeting: hello" in project.open(language, "values", env=right).stdout
    project.up(language, "dry-run", env=right)


def test_joined_authorities_may_each_have_a_byte_order_mark(
    project: Project, language: str, certificates: Path
) -> None:
    files = ["--tls-cert", certificates / "server.pem", "--tls-key", certificates / "server.key"]
    serve_tcp(project, "https", *files)
    parts = [(certificates / name).read_text() for name in ("other.pem", "ca.pem")]
    project.write("joined.pem", "".join(f"\ufeff{part}" for part in parts))
    env = {"RESMON_TOKEN": TOKEN, "RESMON_TLS_CA": "joined.pem"}
    assert "greeting: hello" in project.open(language, "values", env=env).stdout


def test_loopback_needs_only_the_token(project, language):
    serve_tcp(project, "http")
    assert "greeting: hello" in project.open(language, "values", env={"RESMON_TOKEN": TOKEN}).stdout


def test_a_token_file_may_have_a_byte_order_mark(project: Project, language: str) -> None:
    serve_tcp(project, "http", token=f"\ufeff{TOKEN}\r\n")
    opened = project.open(language, "values", env={"RESMON_TOKEN_FILE": "token"})
    assert "greeting: hello" in opened.stdout


@pytest.mark.parametrize(
    ("env", "advice"),
    [({}, "resmon serve"), ({"RESMON_ADDR": "nonsense"}, "is not a daemon's address")],
    ids=["absent", "malformed"],
)
def test_a_daemon_that_cannot_be_found_is_explained(project, language, env, advice):
    assert advice in project.execute(*conformance(language), "keep", "up", env=env, ok=False).text
