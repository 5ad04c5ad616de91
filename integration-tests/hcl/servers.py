"""A cloud and a daemon on loopback, each for the length of a `with`."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

from folders import DEADLINE, RESMON, TOOLS, finish, need, start

LOGIN = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
CALL = """
import boto3, json, sys
service, method, arguments = json.loads(sys.argv[1])
reply = getattr(boto3.client(service), method)(**arguments)
print(json.dumps(reply, default=lambda it: it.read().decode() if hasattr(it, "read") else str(it)))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def _server(command, folder, env, is_ready):
    log = folder.root / f"{command[0].name}.log"
    with log.open("w") as file:
        process = subprocess.Popen(command, cwd=folder.root, env=env, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + DEADLINE
        while not is_ready():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        process.terminate()
        process.wait(DEADLINE)


@contextmanager
def moto(folder):
    """Points the folder's commands at a new moto. Yields a function that makes a call of boto3."""
    server, port = TOOLS / "moto/bin/moto_server", free_port()
    need(server.exists(), "`scripts/install test`")
    folder.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
    env = folder.env | LOGIN | {"AWS_DEFAULT_REGION": "eu-west-1"}

    def call(service, method, **arguments):
        command = [server.with_name("python"), "-c", CALL, json.dumps([service, method, arguments])]
        return json.loads(finish(start(command, folder.root, env), ok=True).out)

    command = [server, "-H", "127.0.0.1", "-p", str(port)]
    with _server(command, folder, env, lambda: _listening(port)):
        yield call


@contextmanager
def daemon(folder, *flags):
    """Points the folder's commands at a new daemon on TCP, which has the folder's own store."""
    port, home = free_port(), folder.root / "home"
    command = [RESMON, "serve", f"--listen=127.0.0.1:{port}", *flags]
    command += [f"--store={home / 'state'}", f"--key-file={home / 'key'}"]
    with _server(command, folder, folder.env, lambda: _listening(port)):
        folder.env["RESMON_ADDR"] = f"http://127.0.0.1:{port}"
        yield
