"""A reader's project folder and terminal, with servers on loopback."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from folders import DEADLINE, REPOSITORY, RESMON, TOOLS, Resmon, finish, need, start
from publisher import Site
from servers import LOGIN, free_port, moto

BASH = ["bash", "-euo", "pipefail", "-c"]
SDK = """
import resmon
from resmon import Resource

COMMAND, FILE, VALUE = (f"resmon:local:{it}" for it in ("Command", "File", "Value"))

@resmon.run
def program():
"""


class Scene(Resmon):
    def __init__(self, root):
        super().__init__(root)
        self.cleanup = ExitStack()
        # It refuses to be a proxy, so a request that missed a server on loopback fails there.
        self.site = Site()
        self.cleanup.callback(self.site.close)
        path = RESMON.parent, Path(sys.executable).parent, TOOLS / "pulumi-interop/cli/bin"
        self.env |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], self.site.url) | {
            "NO_PROXY": "127.0.0.1,localhost",
            "PATH": os.pathsep.join([*map(str, path), self.env["PATH"]]),
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PYTHONPATH": str(REPOSITORY / "client-sdk/python/src"),
            "TERM": "dumb",
        }

    def need(self, *tools):
        for tool in tools:
            need(shutil.which(tool, path=self.env["PATH"]), tool)

    def sh(self, script):
        """Runs it at a terminal, says yes to each question, and gives its standard output."""
        ours, theirs = pty.openpty()
        with tempfile.TemporaryFile("w+") as out, open(ours, "r+b", buffering=0) as terminal:
            process = self._spawn(script, stdin=theirs, stdout=out, stderr=theirs)
            os.close(theirs)
            shown, answers = b"", 0
            # Linux ends a terminal's output with an error.
            with suppress(OSError):
                while select.select([terminal], [], [], DEADLINE)[0] and (
                    more := terminal.read(4096)
                ):
                    shown += more
                    if shown.count(b"[y/N]") > answers:
                        answers += 1
                        terminal.write(b"y\n")
            code = process.wait(DEADLINE)
            out.seek(0)
            text = out.read()
        assert code == 0, f"{script}\n{text}\n{shown.decode()}"
        return text

    def _spawn(self, script, **how):
        how = {"cwd": self.path, "env": self.env, "start_new_session": True} | how
        process = subprocess.Popen([*BASH, script], **how)

        @self.cleanup.callback
        def end():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

        return process

    def serve(self, command, probe=("resmon", "status"), **how):
        """Leaves the command running, and returns its process once the probe succeeds."""
        with tempfile.TemporaryFile("w+") as log:
            process = self._spawn(f"exec {command}", stdout=log, stderr=log, **how)
            deadline = time.monotonic() + DEADLINE
            while subprocess.run(
                probe, cwd=self.path, env=self.env, capture_output=True
            ).returncode:
                is_starting = process.poll() is None and time.monotonic() < deadline
                assert is_starting, os.pread(log.fileno(), 10_000, 0).decode()
                time.sleep(0.05)
        return process

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").out)

    def names(self, *flags):
        """Those of the resources in the state, less providers and the stack itself."""
        state = json.loads(self.run("stack", "export", "--show-secrets", *flags).out)["deployment"]
        found = [it for it in state.get("resources", []) if not it["type"].startswith("pulumi:")]
        return sorted(it["urn"].split("::")[-1] for it in found)

    def sdk(self, body, project="name: shop\n"):
        """Makes the folder a Python project. `body` is that of the program's function."""
        if "command:" not in project:
            project += "command: [python, infra.py]\n"
        program = SDK + textwrap.indent(textwrap.dedent(body), "    ")
        return self.write(**{"resmon.yaml": project, "infra.py": program})

    def pulumi(self, program):
        runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
        project = json.dumps({"name": "shop", "runtime": runtime})
        program = "import pulumi\n" + textwrap.dedent(program)
        return self.write(**{"Pulumi.yaml": project, "__main__.py": program})

    def aws(self):
        """Starts moto, with the manual's bucket and key. Returns a function that calls boto3."""
        call = self.cleanup.enter_context(moto(self))
        self.env |= LOGIN | {"AWS_REGION": "eu-west-1"}
        region = {"LocationConstraint": "eu-west-1"}
        call("s3", "create_bucket", Bucket="acme-state", CreateBucketConfiguration=region)
        key = call("kms", "create_key")["KeyMetadata"]["KeyId"]
        call("kms", "create_alias", AliasName="alias/state", TargetKeyId=key)
        return call

    def postgres(self):
        """Starts a server. Returns its port, and a function that runs SQL."""
        # It refuses to run as root, and no other user can read root's home.
        user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        found += Path("/var/cache/resmon-test/postgresql").glob("bin/initdb")
        found += filter(None, [None if user else shutil.which("initdb", path=self.env["PATH"])])
        need(found, "PostgreSQL")
        tools, port = Path(found[0]).resolve().parent, free_port()
        data = self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="resmon-"))
        if user:
            shutil.chown(data, **user)
        how = {"cwd": data, "env": {"PATH": f"{tools}:{os.defpath}", "PGDATA": data}, **user}
        subprocess.run([*BASH, "initdb -U postgres -A trust -E UTF8 --no-sync"], check=True, **how)
        psql = [tools / "psql", "-XAt", f"postgres://postgres@127.0.0.1:{port}/postgres", "-c"]
        command = f"postgres -h 127.0.0.1 -p {port} -k {data} -c fsync=off"
        server = self.serve(command, [*psql, "select"], **how)
        # Unlike SIGKILL, this frees its shared memory.
        self.cleanup.callback(server.wait, DEADLINE)
        self.cleanup.callback(server.send_signal, signal.SIGQUIT)
        return port, lambda sql: finish(start([*psql, sql], self.path, self.env), ok=True).out
