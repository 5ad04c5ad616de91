"""Each scenario leaves the same state in all four SDKs, and that state is the right one."""

import pytest
from harness import LANGUAGES, Project, Secret, conformance, line_of, need_providers


@pytest.fixture
def agreed(new_project):
    """Runs `steps(project, language)` in each language, and returns the state that all left."""

    def run(steps):
        states = {}
        for language in LANGUAGES:
            project = new_project()
            steps(project, language)
            states[language] = project.state()
            assert states[language] == states["python"], language
        return states["python"]

    return run


def test_values_paths_strings_and_json_need_no_callback(agreed):
    def steps(project, language):
        project.resmon("config", "set", "greeting", "hello")
        project.resmon("config", "set", "--secret", "password", "hunter2")
        text = project.up(language, "values").text
        assert "mind the gap" in text and line_of(language, "warning") in text
        assert "hunter2" not in text and "s3cret" not in text
        assert project.outputs("--show-secrets") == {
            "greeting": "hello",
            "fallback": "default",
            "stack": "conformance/dev",
            "hidden": "s3cret",
            "big": 2**64 - 1,
        }

    state = agreed(steps)
    assert state["source"]["outputs"] == {
        "host": "héllo ☃",
        "rules": [{"port": 80}, {"port": 443}],
        "tags": {"a.b": "c"},
        "numbers": [0, -1, 1.5, 2**53 + 1, 2**64 - 1],
        "empty": [None, "", [], {}, False],
        "hidden": Secret("s3cret"),
    }
    assert state["reader"]["outputs"] == {
        "port": 443,
        "dotted": "c",
        "absent": None,
        "url": "http://héllo ☃:80/",
        "json": '{"a":[true,null],"z":{"port":80}}',
        "login": Secret("admin:hunter2"),
        "name": "web-HEX",
    }
    assert state["reader"]["dependencies"] == ["source"]


def test_a_cycle_closes_in_one_run_and_the_next_changes_nothing(agreed):
    def steps(project, language):
        project.up(language, "cycle")
        assert project.read("a.txt") == str(project.folder / "b.txt")
        assert project.read("b.txt") == str(project.folder / "a.txt")
        project.up(language, "cycle", "--expect-no-changes")

    assert agreed(steps)["a"]["links"] == ["content"]


def test_a_components_nested_outputs_can_be_read(agreed):
    state = agreed(lambda project, language: project.up(language, "components"))
    assert state["visitor"]["outputs"] == {"nested": "home", "direct": "home"}
    assert state["page"]["parent"] == state["site"]["urn"]
    assert "page" in state["last"]["dependencies"]


def test_explicit_providers_data_sources_and_external_objects(agreed):
    need_providers("local", "null")

    def steps(project, language):
        project.write("given.txt", "seven!\n")
        (project.folder / "given.txt").chmod(0o644)
        project.up(language, "providers")
        assert project.read("copy.txt") == "seven!\n"
        assert project.outputs() == {"size": 7}

    state = agreed(steps)
    assert state["copy"]["provider"] == state["explicit"]["urn"]
    assert state["pinned"]["provider"].endswith("::default_3_3_0")
    assert state["theirs"]["external"] and "given" not in state


def test_resource_options_reach_the_state(agreed):
    state = agreed(lambda project, language: project.up(language, "options"))
    expected = {
        "dependencies": ["base"],
        "protect": True,
        "retainOnDelete": True,
        "deletedWith": state["base"]["urn"],
        "replaceWith": [state["base"]["urn"]],
        "replacementTrigger": "v1",
        "ignoreChanges": ["a"],
        "replaceOnChanges": ["b"],
        "deleteBeforeCreate": True,
        "additionalSecretOutputs": ["c"],
        "customTimeouts": {"create": 60, "update": 120, "delete": 180},
    }
    assert {key: state["tuned"].get(key) for key in expected} == expected
    assert state["tuned"]["outputs"]["c"] == Secret(3)
    assert state["imported"]["outputs"]["result"] == "abcd"


def test_markers_aliases_and_triggers_shape_a_refactor(agreed):
    def steps(project, language):
        project.up(language, "before")
        events = project.up(language, "after", "--json", "--skip-preview").stdout.splitlines()
        log = project.read("log").splitlines()
        assert sorted(log[2:4]) == ["delete awaited", "delete marked"]
        assert log[4:] == ["create successor"]
        assert any("::new-name" in event and "move" in event.lower() for event in events)
        swapped = [event.lower() for event in events if "::swapped" in event]
        assert "delete" in swapped[0] and "delete" not in swapped[-1].split("reason")[0]

    assert {"old-name", "marked", "awaited"}.isdisjoint(agreed(steps))


@pytest.mark.parametrize("way", ["up", "open"], ids=["launched", "inline"])
def test_callbacks_keep_secrets_dependencies_and_digits(agreed, way):
    state = agreed(lambda project, language: getattr(project, way)(language, "callbacks"))
    assert state["shout"]["outputs"] == {"text": "QUIET"}
    assert state["shout"]["dependencies"] == ["word"]
    assert state["computed"]["outputs"] == {"inner": 7, "next": 2**53 + 3, "pin": Secret(1235)}
    assert state["computed"]["dependencies"] == ["inner-QUIET", "numbers", "word"]


def test_a_secret_that_a_callback_declares_with_stays_secret(
    project: Project, language: str
) -> None:
    project.up(language, "leaks")
    state = project.state()
    password = state["password"]["outputs"]["result"].value
    assert state["app"]["inputs"] == {"url": Secret(f"db://app:{password}@db")}
    assert password not in project.resmon("stack", "export").stdout
    project.resmon("preview", "--save-plan", "plan.json", "--", *conformance(language), "leaks")
    project.up(language, "leaks", "--plan", "plan.json", "--expect-no-changes")


def test_a_program_that_looks_at_the_pass_is_executed_for_the_apply(agreed):
    state = agreed(lambda project, language: project.up(language, "dry-run"))
    assert state["mode"]["outputs"] == {"dry": False}


def test_a_stack_reads_anothers_outputs(project, language):
    project.open(language, "values")
    project.up(language, "reader", "--stack", "other", "--create")
    assert project.outputs("--stack", "other") == {"theirs": "hello"}


def test_ten_thousand_resources_stream_without_a_stall(project, language):
    assert "create=10000 " in project.open(language, "many", "preview").stdout
