"""Enough of GitHub Actions to run a workflow's steps here: a runner, and an OIDC issuer."""

import base64
import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from folders import DEADLINE, RESMON

REPOSITORY = "acme/infra"


def _encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _openssl(*arguments, given=None):
    command = ["openssl", *arguments]
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


class Issuer(ThreadingHTTPServer):
    def __init__(self, key):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.key = f"http://127.0.0.1:{self.server_port}", key
        # Each job's claims, by its ACTIONS_ID_TOKEN_REQUEST_TOKEN.
        self.jobs = {}
        _openssl("genrsa", "-out", key, "2048")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def keys(self):
        modulus = _openssl("rsa", "-in", self.key, "-noout", "-modulus").decode().split("=")[1]
        modulus = _encode(bytes.fromhex(modulus))
        return [{"kty": "RSA", "alg": "RS256", "kid": "1", "n": modulus, "e": "AQAB"}]

    def token(self, claims):
        now = int(time.time())
        parts = {"alg": "RS256", "kid": "1"}, claims | {"iss": self.url, "exp": now + 300}
        text = ".".join(_encode(json.dumps(it).encode()) for it in parts)
        signature = _openssl("dgst", "-sha256", "-sign", self.key, given=text.encode())
        return f"{text}.{_encode(signature)}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, url = self.server, urlsplit(self.path)
        claims = issuer.jobs.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if url.path == "/.well-known/openid-configuration":
            reply = {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/keys"}
        elif url.path == "/keys":
            reply = {"keys": issuer.keys()}
        elif url.path == "/token" and claims:
            reply = {"value": issuer.token(claims | {"aud": parse_qs(url.query)["audience"][0]})}
        else:
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class GitHub:
    """One repository, which is `folder`. What `gh` knows and is told is in `site`."""

    def __init__(self, folder, issuer):
        self.folder, self.issuer, self.site = folder, issuer, folder.root / "github"
        self.runs, self.merges = [], {}
        (self.site / "bin").mkdir(parents=True)
        gh, script = self.site / "bin/gh", Path(__file__).with_name("gh.py")
        gh.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{script}" "{self.site}" "$@"\n')
        gh.chmod(0o755)

    def pull_request(self, workflow, number, head):
        event = {"pull_request": {"number": number, "head": {"sha": head}}}
        return self._run(workflow, "pull_request", f"refs/pull/{number}/merge", head, event)

    def push(self, workflow, merging=None, message="Merge"):
        """`merging` is the head of the pull request that this commit merges."""
        commit = secrets.token_hex(20)
        self.merges[commit] = [{"merged_at": "now", "head": {"sha": merging}}] if merging else []
        event = {"head_commit": {"message": message}}
        return self._run(workflow, "push", "refs/heads/main", commit, event)

    def comment(self, number):
        return (self.site / f"comment-{number}").read_text()

    def _run(self, workflow, event_name, ref, commit, event):
        (self.site / "known.json").write_text(json.dumps([self.runs, self.merges]))
        context = {"event_name": event_name, "ref": ref, "repository": REPOSITORY}
        subject = f"ref:{ref}" if event_name == "push" else event_name
        request_token, run_id = secrets.token_hex(), len(self.runs) + 1
        self.issuer.jobs[request_token] = context | {"sub": f"repo:{REPOSITORY}:{subject}"}
        path = [self.site / "bin", RESMON.parent, self.folder.env["PATH"]]
        env = self.folder.env | {
            "PATH": os.pathsep.join(map(str, path)),
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.issuer.url}/token?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": request_token,
            "GITHUB_ACTOR": "ann",
            "GITHUB_RUN_ID": str(run_id),
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_SHA": commit,
        }
        job = Job(self.site / str(run_id), env, context | {"event": event, "token": "gh-token"})
        job.run(workflow, self.folder.path)
        status = "failure" if job.failed else "success"
        self.runs.insert(
            0, {"databaseId": run_id, "event": event_name, "commit": commit, "status": status}
        )
        return job


class Job:
    """Once it has run, `failed` names the steps that did, and `log` has what all have printed."""

    def __init__(self, root, env, github):
        self.root, self.failed, self.log, self.groups = root, [], "", []
        # As on a new runner, nothing is left of an earlier job.
        self.temp, self.workspace = root / "temp", root / "workspace"
        for folder in self.temp, self.workspace:
            folder.mkdir(parents=True)
        self.env = env | {
            "HOME": str(root),
            "RESMON_HOME": str(root / "home"),
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_ENV": str(root / "env"),
            "GITHUB_WORKSPACE": str(self.workspace),
        }
        contexts = json.dumps({"github": github, "runner": {"temp": str(self.temp)}})
        self.names = vars(json.loads(contexts, object_hook=lambda it: SimpleNamespace(**it)))
        self.names |= {"always": lambda: True, "cancelled": lambda: False}

    def run(self, workflow, repository):
        (job,) = workflow["jobs"].values()
        self.env |= self._expand(job["env"])
        try:
            for step in filter(self._is_due, job["steps"]):
                if "uses" in step:
                    self._use(step["uses"], self._expand(step["with"]), repository)
                else:
                    self._shell(step)
        finally:
            for group in self.groups:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)

    def _evaluate(self, expression):
        for theirs, ours in ("&&", " and "), ("||", " or "), ("!cancelled", " not cancelled"):
            expression = expression.replace(theirs, ours)
        return eval(expression.strip(), dict(self.names))

    def _expand(self, values):
        return {
            name: re.sub(r"\$\{\{(.*?)}}", lambda it: str(self._evaluate(it[1])), str(value))
            for name, value in values.items()
        }

    def _is_due(self, step):
        condition = step.get("if", "True")
        despite_failure = "always()" in condition or "cancelled()" in condition
        return (despite_failure or not self.failed) and self._evaluate(condition)

    def _use(self, action, inputs, repository):
        if action.startswith("actions/checkout@"):
            shutil.copytree(repository, self.workspace, dirs_exist_ok=True)
        else:
            assert action.startswith("actions/upload-artifact@")
            artifact = self.root / "artifacts" / inputs["name"]
            artifact.mkdir(parents=True)
            shutil.copy(inputs["path"], artifact)

    def _shell(self, step):
        log, exported = self.root / "log", self.root / "env"
        exported.write_text("")
        with log.open("a") as file:
            shell = subprocess.Popen(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.workspace,
                env=self.env | self._expand(step.get("env", {})),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.groups.append(shell.pid)
        if shell.wait(DEADLINE) != 0:
            self.failed.append(step["name"])
        self.log = log.read_text()
        self.env |= dict(line.split("=", 1) for line in exported.read_text().splitlines())
