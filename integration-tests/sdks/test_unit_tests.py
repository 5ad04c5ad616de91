"""`resmon.testing`, from the wheel. test_new.py runs the other SDKs' unit tests."""

import sys

from harness import installed
from install import PROGRAMS, snippet


def test_programs_are_tested_against_fakes(project):
    [packages] = installed().glob("from-wheel/lib/*/site-packages")
    project.write("test_example.py", snippet("testing.md", "python"))
    project.write("test_engine.py", (PROGRAMS / "unit_tests.py").read_text())
    project.execute(sys.executable, "-m", "pytest", env={"PYTHONPATH": str(packages)})
    assert not project.home.exists()
