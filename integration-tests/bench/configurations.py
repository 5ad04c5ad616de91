"""The same .tf files on resmon and on OpenTofu, each with its preview and its refresh."""

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import graphs
import rows
import tools

VPC_MODULE = os.environ.get("RESMON_BENCH_VPC")
"""A checkout of terraform-aws-modules/terraform-aws-vpc."""

COUNT = """
resource "terraform_data" "it" {
  count = %d
  input = { for key, text in %s : key => "${text}-${count.index}" }
}
"""

VPC = """
terraform {
  required_providers { aws = { source = "registry.terraform.io/hashicorp/aws" } }
}
module "vpc" {
  source           = "./vpc"
  name             = "bench"
  cidr             = "10.0.0.0/16"
  azs              = ["us-east-1a", "us-east-1b", "us-east-1c"]
  private_subnets  = ["10.0.1.0/24", "10.0.2.0/24", "10.0.3.0/24"]
  public_subnets   = ["10.0.101.0/24", "10.0.102.0/24", "10.0.103.0/24"]
  database_subnets = ["10.0.201.0/24", "10.0.202.0/24", "10.0.203.0/24"]

  create_database_subnet_group = false
  manage_default_network_acl   = false
}
output "vpc" { value = module.vpc.vpc_id }
"""


def _declare(case: rows.Case, graph: graphs.Graph, folder: Path) -> None:
    if case.shape == "count":
        (folder / "main.tf").write_text(COUNT % (len(graph), json.dumps(graph[0].fields)))
        return
    # The module names its provider with no host, which is another registry to each tool.
    (folder / "vpc").mkdir()
    for file in Path(VPC_MODULE or "").glob("*.tf"):
        text = file.read_text().replace('"hashicorp/aws"', '"registry.terraform.io/hashicorp/aws"')
        (folder / "vpc" / file.name).write_text(text)
    (folder / "main.tf").write_text(VPC)
    (folder / "aws.tf.json").write_text(json.dumps({"provider": {"aws": tools.AWS_SETTINGS}}))


class Resmon(tools.Resmon):
    def declare(self, graph: graphs.Graph) -> None:
        _declare(self.case, graph, self.folder)

    def _write_project(self) -> None:
        """A configuration needs no project file."""

    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]:
        return [it for it in super().command(operation, graph) if it != "--skip-preview"]

    def report(self, operation: str, size: int) -> str:
        if self.case.shape == "count":
            return super().report(operation, size)
        return r"\d+ created" if operation == rows.CREATE else "no changes"


class Tofu(tools.Tofu):
    def declare(self, graph: graphs.Graph) -> None:
        _declare(self.case, graph, self.folder)

    def command(self, operation: str, graph: graphs.Graph) -> Sequence[str | Path]:
        return [it for it in super().command(operation, graph) if it != "-refresh=false"]

    def report(self, operation: str, size: int) -> str:
        if self.case.shape == "vpc" and operation == rows.CREATE:
            return r"\d+ added"
        return super().report(operation, size)


def can_run(case: rows.Case) -> bool:
    return case.shape != "vpc" or VPC_MODULE is not None


def for_case(case: rows.Case, root: Path, cleanup: ExitStack) -> tools.Tool:
    return (Tofu if case.is_peer else Resmon)(case, root, cleanup)
