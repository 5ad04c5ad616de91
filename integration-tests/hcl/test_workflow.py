"""The GitHub Actions workflow of docs/ci.md, as it is written there."""

import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest
import yaml
from folders import PATH, REPOSITORY, TOOLS, finish, need, start
from github import GitHub, Issuer
from projects import reading
from servers import LOGIN, free_port, moto

MANUAL = (REPOSITORY / "docs/ci.md").read_text()
WORKFLOW, ACCESS = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[:2]
STORE = {"RESMON_STORE": "s3://acme-state/infra", "RESMON_KEY": "awskms://alias/state"}
SITE = """
    resource "aws_s3_object" "page" {
      bucket = "acme-site"
      key    = local.read.page
      source = "index.html"
    }
    data "aws_caller_identity" "provider" {}
    output "login" { value = data.aws_caller_identity.provider.arn }
"""
NAMES = 'resource "terraform_data" "page" { input = "%s" }\noutput "page" { value = "home" }'


def workflow(text=WORKFLOW):
    return yaml.safe_load(text.replace(":7420", f":{free_port()}"))


@pytest.fixture
def ci(ours):
    for tool in "curl", "jq", "openssl":
        need(shutil.which(tool, path=PATH), tool)
    with Issuer(ours.root / "issuer.key") as issuer, moto(ours) as aws:
        # The issuer is no proxy, so a call that missed moto would fail there.
        ours.env |= dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], issuer.url)
        ours.env |= {"NO_PROXY": "127.0.0.1", "AWS_ENDPOINT_URL_STS": ours.env["AWS_ENDPOINT_URL"]}
        region = {"LocationConstraint": "eu-west-1"}
        for bucket in "acme-state", "acme-site":
            aws("s3", "create_bucket", Bucket=bucket, CreateBucketConfiguration=region)
        key = aws("kms", "create_key")["KeyMetadata"]["KeyId"]
        aws("kms", "create_alias", AliasName="alias/state", TargetKeyId=key)

        def ask(*arguments):
            env = ours.env | LOGIN | STORE | {"AWS_REGION": "eu-west-1"}
            command = [ours.program, *arguments, "--json"]
            return json.loads(finish(start(command, ours.root, env), ok=True).out)

        ask("stack", "ls")
        access, count = re.subn(r"https://token\.actions[\w.]+", issuer.url, ACCESS)
        assert count == 1
        ours.write(**{".github/resmon-access.yaml": access, "names/main.tf": NAMES % "one"})
        ours.write(**{"names/resmon.yaml": "name: names"})
        yield SimpleNamespace(github=GitHub(ours, issuer), aws=aws, ask=ask)


def add_site(ours):
    ours.write(**{"site/main.tf": reading("names/prod") + SITE, "site/index.html": "Hello"})
    ours.write(**{"site/resmon.yaml": "name: site"})


def test_the_workflow_passes_actionlint(root):
    path = os.pathsep.join([str(TOOLS / "lint/bin"), PATH])
    for tool in "actionlint", "shellcheck":
        need(shutil.which(tool, path=path), f"{tool}, from `scripts/install lint`")
    (root / "infra.yml").write_text(WORKFLOW)
    finish(start(["actionlint", "infra.yml"], root, {"PATH": path}), ok=True)
    assert not [it for it in workflow()["jobs"]["infra"]["steps"] if "${{" in it.get("run", "")]


def test_a_pull_request_is_planned_and_its_merge_applies_that_plan(ours, ci):
    add_site(ours)
    # This pull request also tries to apply, with all that its job has.
    eager = workflow()
    steps = eager["jobs"]["infra"]["steps"]
    attempt = 'if resmon up --all --create --yes >"$RUNNER_TEMP/refusal" 2>&1; then exit 1; fi'
    steps.insert(-1, {"name": "Apply early", "run": attempt})
    job = ci.github.pull_request(eager, 7, "abc123")
    assert job.failed == [], job.log
    comment = ci.github.comment(7)
    for part in "Preview of 2 stacks", "`site/prod`", "aws_s3_object.page", '"home"', "For abc123":
        assert part in comment
    assert re.search("`deploy`.*pull-request.*has only `plan`", (job.temp / "refusal").read_text())
    assert ci.aws("s3", "list_objects_v2", Bucket="acme-site")["KeyCount"] == 0

    message = 'Add "a site" $(false) `false`'
    job = ci.github.push(workflow(), merging="abc123", message=message)
    assert job.failed == [], job.log
    assert job.log.rstrip().endswith("stopped"), "the daemon was not drained"
    assert ci.aws("s3", "get_object", Bucket="acme-site", Key="home")["Body"] == "Hello"
    # The daemon's own role is infra-deploy-state.
    assert "/infra-deploy/" in ci.ask("stack", "output", "--stack=site/prod")["login"]
    history = ci.ask("stack", "history", "--stack=site/prod")
    (applied,) = [it for it in history if it["operation"] == "up"]
    assert applied["caller"] == "main (repo:acme/infra:ref:refs/heads/main)"
    assert (applied["user"], applied["message"]) == ("ann", message)


def test_a_merge_applies_nothing_but_its_own_fresh_plan(ours, ci):
    def refused(step, cause, merging):
        job = ci.github.push(workflow(), merging)
        assert job.failed == [step] and re.search(cause, job.log), job.log

    for number, head in (1, "first"), (2, "second"):
        job = ci.github.pull_request(workflow(), number, head)
        assert job.failed == [], job.log
    refused("Fetch the plan", "from no pull request", None)
    ours.write(**{"names/main.tf": NAMES % "unplanned"})
    refused("Apply", "not as they were when the plan was saved", "first")
    ours.write(**{"names/main.tf": NAMES % "one"})
    job = ci.github.push(workflow(), "first")
    assert job.failed == [], job.log
    refused("Apply", "has moved since the plan was saved", "second")


def test_a_failed_preview_is_commented_and_leaves_no_plan(ours, ci):
    add_site(ours)
    job = ci.github.pull_request(
        workflow(WORKFLOW.replace('--job-root "$GITHUB_WORKSPACE"', "")), 1, "unseen"
    )
    assert job.failed == ["Plan"], job.log
    (error,) = re.findall(r"```text\n(`source` names .*)", MANUAL)
    assert error in ci.github.comment(1)
    job = ci.github.push(workflow(), "unseen")
    assert job.failed == ["Fetch the plan"] and "No preview of unseen" in job.log

    ours.write(**{".github/resmon-access.yaml": "callers: ["})
    job = ci.github.pull_request(workflow(), 2, "broken")
    assert job.failed == ["Start the daemon"] and "resmon-access.yaml" in job.log
    assert "could not start" in ci.github.comment(2)
