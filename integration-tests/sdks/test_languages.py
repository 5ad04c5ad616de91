"""What is particular to one language. Python's is in test_python.py."""

from harness import installed
from install import REPOSITORY, shell


def test_typescript(project):
    project.serve()
    project.execute("node", "--enable-source-maps", installed() / "node/units.js")


def test_go():
    assert "ok" in shell("go test .", REPOSITORY / "client-sdk/go")
