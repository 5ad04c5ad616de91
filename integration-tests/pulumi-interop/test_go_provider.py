"""resmon hosts a plugin that is built on Pulumi's Go SDK."""

import shutil

PARAMETERIZED = """
import pulumi
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.settings import get_monitor

package = resource_pb2.Parameterization(name="notes", version="2.0.0", value=b"ruled")
request = resource_pb2.RegisterPackageRequest(name="kv", version="1.0.0", parameterization=package)

async def reference():
    return get_monitor().RegisterPackage(request).ref

pulumi.CustomResource("notes:index:Note", "a", {}, None, False, reference())
"""


def declare(project, inputs):
    project.program(f"import kv\nkv.Item('a', {inputs})")


def test_an_object_is_created_updated_replaced_and_found_gone(project):
    declare(project, "key='one', value=1")
    project.resmon("preview")
    assert project.changes() == []
    assert "kv has stored a-" in project.up()
    [first] = project.objects()

    declare(project, "key='one', value=2")
    project.up()
    assert project.objects()[first]["value"] == 2

    declare(project, "key='two', value=2")
    project.up()
    assert project.changes() == ["create a", "update a", "create a", "delete a"]
    [second] = project.objects()
    assert first != second == project.resources()["a"]["id"]

    (project.cloud / f"{second}.json").unlink()
    project.resmon("refresh", "--yes", "--skip-preview")
    assert "a" not in project.resources()


def test_a_half_made_object_is_kept_and_finished_by_the_next_run(project):
    declare(project, "fault='half'")
    assert "the disk is cold" in project.up(ok=False)
    kept = project.resources()["a"]
    assert kept["id"] in project.objects()
    assert kept["initErrors"]

    project.up()
    assert project.changes() == ["create a", "update a"]
    assert "initErrors" not in project.resources()["a"]


def test_a_crash_is_quoted_and_the_retry_makes_no_twin(project):
    declare(project, "fault='crash'")
    text = project.up(ok=False)
    assert "stopped answering" in text and "kv has lost its footing" in text

    declare(project, "")
    project.up()
    assert list(project.objects()) == [project.resources()["a"]["id"]]


def test_a_parameterized_package_is_served_by_its_base_plugin(project):
    project.configure({"notes:dir": str(project.cloud)})
    project.program(PARAMETERIZED)
    project.up()
    assert [it["parameter"] for it in project.objects().values()] == ["ruled"]

    project.resmon("destroy", "--yes", "--skip-preview")
    assert project.objects() == {}


def test_a_name_with_no_random_part_is_freed_before_it_is_used_again(project):
    naming = {"pattern": "${stack}-${name}"}
    project.configure({"kv:dir": str(project.cloud), "pulumi:autonaming": naming})
    for key in ("one", "two"):
        declare(project, f"key={key!r}")
        project.up()
    assert project.changes() == ["create a", "delete a", "create a"]
    assert list(project.objects()) == ["dev-a"]


def test_what_stops_a_plugin_is_named_with_the_way_out(project):
    declare(project, "key=1")
    assert "`key`: must be text" in project.up(ok=False)

    project.configure({})
    assert "resmon config set kv:dir" in project.up(ok=False)

    shutil.rmtree(project.root / "pulumi-home/plugins")
    assert "resmon plugin install kv 1.0.0" in project.up(ok=False)


def test_a_daemon_keeps_a_compiled_plugin_warm_until_it_is_rebuilt(project, daemon):
    def process_of_next_run(value):
        declare(project, f"value={value}")
        assert "kv has stored" in project.up()
        return (project.cloud / "pid").read_text()

    first = process_of_next_run(1)
    assert process_of_next_run(2) == first

    binary = project.root / "pulumi-home/plugins/resource-kv-v1.0.0/pulumi-resource-kv"
    shutil.copy(binary, project.root / "rebuilt")
    (project.root / "rebuilt").replace(binary)
    assert process_of_next_run(3) != first
