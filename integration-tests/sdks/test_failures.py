"""A program that does not run to its end deletes nothing, and the run says why."""

import pytest
from harness import LANGUAGES, conformance, line_of

FAILURES = [
    *((language, "throws", "boom") for language in LANGUAGES),
    *((language, "callback-throws", "boom") for language in LANGUAGES),
    *((language, "exits", None) for language in LANGUAGES),
    ("rust", "panics", "boom"),
    ("go", "panics", "boom"),
    ("go", "goexit", "exited early"),
    ("python", "stray-error", "boom"),
    ("typescript", "stray-error", "boom"),
    ("typescript", "never-settles", "can never settle"),
    *((language, "forgets", line_of(language, "forgets")) for language in LANGUAGES[:3]),
    ("python", "swallows", "must be finite"),
    ("typescript", "swallows", "must be finite"),
    ("go", "swallows", line_of("go", "swallows")),
]


@pytest.mark.parametrize(("language", "scenario", "cause"), FAILURES)
def test_an_unfinished_program_deletes_nothing(project, language, scenario, cause):
    project.open("go", "keep")
    launched = project.up(language, scenario, "--skip-preview", ok=False)
    # Its own process is what `exits` ends, with code 0.
    inline = project.open(language, scenario, "delete-first", ok=False if cause else None)
    if cause:
        assert cause in launched.text and cause in inline.text
    # This waits for the lock, in case the daemon is still winding that run down.
    project.resmon("refresh", "--yes", "--lock-timeout", "60s")
    assert project.read("keep.txt") == "precious"
    assert "keep" in project.state()


@pytest.mark.parametrize("language", ["python", "typescript"])
def test_a_declaration_after_the_end_takes_the_success_back(project, language):
    project.up("go", "keep")
    assert "already ended" in project.up(language, "late", "--skip-preview", ok=False).text
    assert project.read("keep.txt") == "precious"


@pytest.mark.parametrize("language", ["python", "typescript", "go"])
def test_an_output_in_a_string_is_an_error_at_its_line(project, language):
    text = project.up(language, "stringifies", "--skip-preview", ok=False).text
    assert "an output is not a string" in text
    assert line_of(language, "stringifies") in text.replace('", line ', ":")
    assert "reader" not in project.state()


def test_a_missing_path_names_the_line_and_the_keys_that_exist(project, language):
    text = project.up(language, "missing-path", ok=False).text
    assert line_of(language, "missing-path") in text and "present" in text


def test_a_callback_that_waits_on_itself_fails_instead_of_hanging(project, language):
    assert line_of(language, "deadlock") in project.up(language, "deadlock", ok=False).text


def test_a_failure_is_not_reported_again_by_its_callbacks(project, language):
    text = project.up(language, "failed-source", "--continue-on-error", ok=False).text
    assert "broken" in text and "boom" not in text
    assert text.count("error:") == 1, text
    assert "reader" not in project.state()


def test_a_skipped_callback_stops_an_early_delete(project, language):
    project.open("go", "keep")
    text = project.open(language, "skipped", "delete-first", ok=False).text
    assert line_of(language, "skipped") in text
    assert project.read("keep.txt") == "precious"


def test_secret_config_cannot_be_read_as_plain_text(project, language):
    text = project.open(language, "plain-secret", ok=False).text
    assert "`password` is a secret" in text and "hunter2" not in text


def test_missing_config_says_how_to_set_it(project, language):
    assert "resmon config set --secret password" in project.up(language, "values", ok=False).text


def test_a_program_run_by_hand_says_how_to_run_it(project, language):
    assert "resmon up" in project.execute(*conformance(language), "keep", ok=False).text


def test_a_daemon_that_dies_is_an_error_and_not_a_hang(project, language):
    project.serve()
    text = project.open(
        language, "loses-daemon", env={"DAEMON": str(project.daemon.pid)}, ok=False
    ).text
    assert "daemon at unix:" in text


def test_awaiting_a_callback_works_unless_a_preview_skips_it(project):
    assert "do not await a callback" in project.up("typescript", "awaits-callback", ok=False).text
    project.up("typescript", "awaits-callback", "--skip-preview")
    assert project.outputs() == {"value": "quiet"}
