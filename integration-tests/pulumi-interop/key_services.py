"""moto's KMS and Vault's development server on loopback, each with one key."""

import http.client
import json
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

from conftest import find_tool

NO_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "CHECKPOINT_DISABLE": "1"}


@dataclass
class Key:
    url: str
    env: dict[str, str]  # what a client needs to use it


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _post(port, path, headers, body):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("POST", path, json.dumps(body), headers)
        reply = connection.getresponse()
        text = reply.read()
    assert reply.status < 300, text
    return json.loads(text or "null")


@contextmanager
def _server(command, home, ready):
    """Runs the command, and waits until it has printed `ready`."""
    log, env = home / "log", NO_CLOUD | {"HOME": str(home)}
    with log.open("w") as file:
        process = subprocess.Popen(command, cwd=home, env=env, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 120
        while ready not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def awskms(home):
    port = _free_port()
    endpoint = f"http://127.0.0.1:{port}"

    def call(action, **arguments):
        # moto finds the service and region in the signature, which it does not check.
        scope = "test/20200101/eu-west-1/kms/aws4_request"
        headers = {
            "Authorization": f"AWS4-HMAC-SHA256 Credential={scope}, Signature=0",
            "Content-Type": "application/x-amz-json-1.1",
            "X-Amz-Target": f"TrentService.{action}",
        }
        return _post(port, "/", headers, arguments)

    with _server([find_tool("moto_server"), "-H", "127.0.0.1", "-p", str(port)], home, endpoint):
        made = call("CreateKey")["KeyMetadata"]
        call("CreateAlias", AliasName="alias/shop", TargetKeyId=made["KeyId"])
        login = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        env = NO_CLOUD | login | {"AWS_ENDPOINT_URL": endpoint}
        yield Key(f"awskms://alias/shop?region=eu-west-1&awssdk=v2&endpoint={endpoint}", env)


@contextmanager
def hashivault(home):
    port = _free_port()
    command = [find_tool("vault"), "server", "-dev", "-dev-no-store-token"]
    command += ["-dev-root-token-id=root", f"-dev-listen-address=127.0.0.1:{port}"]
    with _server(command, home, "Development mode should NOT"):
        _post(port, "/v1/sys/mounts/transit", {"X-Vault-Token": "root"}, {"type": "transit"})
        _post(port, "/v1/transit/keys/shop", {"X-Vault-Token": "root"}, {})
        address = f"http://127.0.0.1:{port}"
        # The token goes only by the name that Pulumi's manual gives it, and Vault's does not.
        env = {"VAULT_SERVER_URL": address, "VAULT_ADDR": address, "VAULT_SERVER_TOKEN": "root"}
        yield Key("hashivault://shop", env)
