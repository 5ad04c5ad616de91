"""Runs the program against fakes, so nothing is created. Run it with `python3 -m unittest`."""

import unittest

from main import program
from resmon import testing

FAKES = {"visitor": {"result": "abc123"}, "page": {"absolute_path": "/fake/hello.txt"}}


class ProgramTest(unittest.TestCase):
    def test_the_page_greets_the_visitor(self) -> None:
        deployment = testing.run(program, fakes=FAKES, config={"greeting": "Hi"})
        self.assertEqual(deployment.resource("page").inputs["content"], "Hi, abc123!\n")
        self.assertEqual(deployment.outputs, {"page": "/fake/hello.txt"})
