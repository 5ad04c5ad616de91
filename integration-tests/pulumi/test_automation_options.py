"""The flags that scripts and Pulumi's GitHub action pass, and the options of `resmon.yaml`."""

import json
import socket
import subprocess

import pytest
from automation import DEADLINE, LANGUAGES, Script, link_as_pulumi, plain, raises, secret
from harness import ref, thing, urn

# All that the action can pass which only changes what is shown.
COSMETIC = {
    "user_agent": "pulumi/actions@v6",
    "color": "never",
    "diff": True,
    "suppress_outputs": True,
    "suppress_progress": True,
    "log_verbosity": 1,
    "log_flow": True,
    "log_to_std_err": True,
    "debug": True,
}
ORGANIZATION = {
    "python": "pulumi.export('organization', pulumi.get_organization())",
    "node": "exports.organization = pulumi.getOrganization();",
}


def pulumi(world, *arguments):
    """Runs the command from outside the project, as the action does."""
    command = [link_as_pulumi(world), "--non-interactive", "--cwd", world.project, *arguments]
    return subprocess.run(
        command, cwd=world.root, env=world.env, capture_output=True, text=True, timeout=DEADLINE
    )


def test_the_calls_of_the_github_action(world):
    # The action downloads Pulumi unless it finds a `v3`, and shows any stderr as a warning.
    version = pulumi(world, "version")
    assert version.stdout.startswith("v3.") and (version.returncode, version.stderr) == (0, "")
    assert pulumi(world, "login", world.env["PULUMI_BACKEND_URL"]).returncode == 0

    script = Script(world, "node", inline=False)
    exports = {"node": "exports.plain = 'not-in-logs'; exports.token = pulumi.secret('hush');"}
    script.program(exports, a={"name": "a"}, b={})
    script.open.create_or_select_stack("organization/shop/ci")
    script.stack.set_all_config({"sim:dir": plain(str(world.cloud))})
    options = COSMETIC | {"parallel": 2, "message": "merged", "refresh": True}
    planned = script.stack.preview(**options)["stdout"]
    assert "sim:index:Thing" in planned and "\x1b" not in planned and world.log() == []

    result = script.stack.up(**options, continue_on_error=True, exclude=["**::b"])
    assert world.log() == ["create a"] and result["summary"]["message"] == "merged"
    assert result["summary"]["environment"]["exec.agent"] == "pulumi/actions@v6"
    assert result["outputs"] == {"plain": plain("not-in-logs"), "token": secret("hush")}
    assert "not-in-logs" not in result["stdout"]
    with raises("CommandError"):
        script.stack.preview(expect_no_changes=True)

    script.stack.destroy(**options, remove=True)
    assert world.objects() == {} and script.workspace.list_stacks() == []


def test_a_shell_script_gets_pulumis_spellings_and_exit_codes(world):
    world.write([thing("a", name="a")], exports={"word": "it's here"})
    for command, code in [
        ("up --yes", 1),
        ("up --yes -s dev", 6),
        ("stack select --create -s=dev", 0),
        ("up --yes=false", 2),
        ("preview --expect-no-changes", 7),
    ]:
        done = pulumi(world, *command.split())
        assert done.returncode == code and world.log() == [], f"{command}\n{done.stderr}"
    done = pulumi(world, "update", "-yf", "--refresh=false", "-m", "by hand", "-c", "size=3")
    assert (done.returncode, done.stderr, world.log()) == (0, "", ["create a"])
    assert pulumi(world, "config", "get", "size").stdout == "3\n"
    assert pulumi(world, "stack", "output", "word").stdout == "it's here\n"


def test_a_stack_that_may_be_in_a_remote_backend_is_not_made_again(world):
    link_as_pulumi(world)
    with socket.create_server(("127.0.0.1", 0)) as backend:
        world.env["PULUMI_BACKEND_URL"] = f"http://127.0.0.1:{backend.getsockname()[1]}"
        script = Script(world, "python", inline=False)
        with raises("CommandError", "resmon stack import"):
            script.open.create_or_select_stack("dev")
        # With no config file, nothing suggests that it exists.
        script.open.create_or_select_stack("new")
        assert [it["name"] for it in script.workspace.list_stacks()] == ["new"]


def test_a_saved_plan_and_targets_limit_an_inline_program(world):
    script, plan = Script.on_new_stack(world, "python", inline=True), str(world.root / "plan")
    script.program(a={}, b={})
    script.stack.preview(plan=plan)
    script.program(a={"value": "unplanned"})
    with raises("CommandError", "plan"):
        script.stack.up(plan=plan)
    script.program(a={}, b={})
    assert world.log() == []
    script.stack.up(target=[urn("a")])
    assert world.log() == ["create a"]
    script.stack.up(target=[urn("a")], replace=[urn("a")], run_program=True, refresh=True)
    assert world.log()[1:] == ["create a", "delete a"]


@pytest.mark.parametrize(
    "flag",
    ["--policy-pack=rules", "--policy-pack-config=rules.json", "--remote", "--attach-debugger"],
)
def test_a_flag_that_cannot_be_honoured_is_refused_before_anything_changes(world, flag):
    world.write([thing("a")])
    assert pulumi(world, "stack", "init", "dev").returncode == 0
    refused = pulumi(world, "up", "--yes", "--skip-preview", flag)
    assert refused.returncode != 0 and flag.split("=")[0] in refused.stderr
    assert world.log() == []
    assert json.loads(pulumi(world, "stack", "history", "--json").stdout) == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_resmon_yaml_makes_an_unchanged_script_delete_before_it_creates(world, language):
    script = Script.on_new_stack(world, language, inline=True)
    script.program(old={"name": "web"})
    script.stack.up()
    script.program(young={"name": "web", "value": "other"})
    with raises("CommandError", "web already exists"):
        script.stack.up()
    (script.folder / "resmon.yaml").write_text("options: {delete_before_create: always}")
    script.stack.up()
    assert world.log()[1:] == ["refused-create young", "delete old", "create young"]


def test_resmon_yaml_detects_renames_and_names_the_organization(world):
    script = Script.on_new_stack(world, "python", inline=False)
    script.program(ORGANIZATION, old={"name": "web"})
    assert script.stack.up()["outputs"] == {"organization": plain("organization")}
    world.file("resmon.yaml", "organization: acme\noptions: {detect_renames: true}")
    script.program(ORGANIZATION, young={"name": "web"})
    assert script.stack.up()["outputs"] == {"organization": plain("acme")}
    assert world.log() == ["create old"]

    world.file("resmon.yaml", "options: {detect_rename: true}")
    with raises("CommandError", "detect_rename"):
        script.stack.up()


def test_a_variable_names_an_inline_programs_organization(world):
    world.env["RESMON_ORGANIZATION"] = "acme"
    script = Script.on_new_stack(world, "node", inline=True)
    script.program(ORGANIZATION)
    assert script.stack.up()["outputs"] == {"organization": plain("acme")}


def test_another_organizations_name_cannot_remove_the_stack(world):
    assert pulumi(world, "stack", "init", "acme/shop/dev").returncode == 0
    refused = pulumi(world, "stack", "rm", "--force", "--yes", "other/shop/dev")
    assert refused.returncode == 1 and "`acme`" in refused.stderr
    assert pulumi(world, "stack", "rm", "--yes", "acme/shop/dev").returncode == 0


def test_config_from_resmons_own_flag_stays_out_of_the_history(world):
    world.up([thing("a")], "--config", "password=hunter2-f00dfeed")
    history = pulumi(world, "stack", "history", "--json", "--stack", "dev").stdout
    assert "succeeded" in history and "hunter2" not in history


def test_a_node_callback_that_outlasts_the_requests_can_still_declare_or_fail(world):
    def after_a_timer(statement):
        pause = "await new Promise((go) => setTimeout(go, 20));"
        return {"node": f"a.url.apply(async () => {{ {pause} {statement} }});"}

    script = Script.on_new_stack(world, "node", inline=True)
    script.program(a={}, kept={})
    script.stack.up()
    script.program(after_a_timer("new Thing('kept', {});"), a={})
    script.stack.up()
    script.program(after_a_timer("throw new Error('planted');"), a={})
    with raises("CommandError", "planted"):
        script.stack.up()
    assert world.log()[2:] == []


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_inline_program_can_replace_by_deleting_first(world, language):
    def program(version):
        python = f"""
            first = ResourceOptions(delete_before_replace=True)
            Thing('b', within=Thing('a', first, name='a', fixed={version}).id)
        """
        node = f"""
            const first = {{ deleteBeforeReplace: true }};
            const a = new Thing('a', {{ name: 'a', fixed: {version} }}, first);
            new Thing('b', {{ within: a.id }});
        """
        return {"python": python, "node": node}

    script = Script.on_new_stack(world, language, inline=True)
    for version in 1, 2:
        script.program(program(version))
        script.stack.up()
    assert world.log()[2:] == ["delete b", "delete a", "create a", "create b"]


def test_resmon_yaml_settles_a_stack_that_reads_its_own_outputs(world):
    world.file("resmon.yaml", "options: {until_stable: true}")
    ping = thing("ping", name="ping", value={"$own": "pongUrl"})
    world.write([ping, thing("pong", name="pong")], exports={"pongUrl": ref("pong", "url")})
    assert pulumi(world, "stack", "init", "dev").returncode == 0
    assert pulumi(world, "up", "--skip-preview").returncode == 0
    assert world.objects()["ping"]["value"] == world.objects()["pong"]["url"]
