"""`resmon stack output` with a path."""

from harness import use_python

OUTPUTS = """
import resmon

def program():
    resmon.export("db", {"hosts": ["a", "b"], "tags": {"x.y": 1}, "key": resmon.secret({"k": "v"})})
    resmon.export("db.hosts", "a whole name")

resmon.run(program)
"""


def test_a_path_picks_a_part_of_an_output(project):
    use_python(project)
    project.write("main.py", OUTPUTS)
    project.resmon("up", "--yes", "--", "python", "main.py")
    for arguments, printed in {
        "db.hosts[1]": "b",
        "db.hosts[1] --json": '"b"',
        'db.tags["x.y"]': "1",
        "db.hosts": "a whole name",
        "db.key.k": "[secret]",
        "db.key.k --show-secrets": "v",
    }.items():
        assert project.resmon("stack", "output", *arguments.split()).stdout == f"{printed}\n"
    for path, complaint in {
        "bd.hosts": "has no output `bd`",
        "db.host": "`db` has only `hosts`, `key`, `tags`",
        "db.hosts[2]": "`db.hosts` has 2 items",
        "db.hosts.first": "give an index",
        "db.hosts[0].x": "neither a map nor a list",
        "db.hosts[*]": "a path names one value",
        "db.hosts[": "not a property path",
    }.items():
        refusal = project.resmon("stack", "output", path, ok=False)
        assert complaint in refusal.text and refusal.stdout == ""
