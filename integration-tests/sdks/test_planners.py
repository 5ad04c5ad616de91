"""A caller with the `plan` role, whose config has a placeholder for each secret."""

import hashlib
import json
import socket

import pytest
from harness import Project, Secret, conformance


@pytest.mark.parametrize("language", ["python", "typescript", "go"])
def test_no_callback_computes_on_withheld_config(project: Project, language: str) -> None:
    """The SDKs need not know the placeholder: a callback's argument comes from the daemon."""
    project.resmon("stack", "init", "dev")
    project.resmon("stack", "change-secrets-provider", "store")
    project.resmon("config", "set", "--secret", "pin", "918273")
    callers = {
        role: {"token_sha256": hashlib.sha256(f"{role}-token".encode()).hexdigest(), role: "*"}
        for role in ("plan", "deploy")
    }
    project.write("access.yaml", json.dumps({"callers": callers}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    storage = ["--store", project.home / "state", "--key-file", project.home / "key"]
    access = ["--access", "access.yaml", "--allow-provider", "resmon"]
    project.serve("--listen", f"127.0.0.1:{port}", *access, *storage, port=port)

    project.env |= {"RESMON_ADDR": f"http://127.0.0.1:{port}", "RESMON_TOKEN": "plan-token"}
    project.resmon("preview", "--save-plan", "plan.json", "--", *conformance(language), "pin")
    project.env["RESMON_TOKEN"] = "deploy-token"
    project.up(language, "pin", "--plan", "plan.json")
    assert project.state()["lock"]["inputs"] == {"pin": Secret(918273)}
