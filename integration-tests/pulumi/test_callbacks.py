"""Transforms and hooks: functions of the program that resmon calls."""

import signal

from harness import urn, wait_until

HOOKS = """
    from pulumi import ErrorHook, ResourceHook, ResourceHookBinding, ResourceHookOptions

    def noting(moment, **options):
        def note(args):
            sides = (args.old_inputs, args.new_inputs, args.new_outputs)
            values = [str((side or {}).get("value", "-")) for side in sides]
            with open("hooks.log", "a") as log:
                print(moment, args.name, *values, file=log)

        return ResourceHook(moment, note, ResourceHookOptions(**options))

    def refuse(args):
        raise ValueError("planted hook failure")

    def bound(**hooks):
        return ResourceOptions(hooks=ResourceHookBinding(**hooks))
"""
ALL_MOMENTS = """
    moments = [f"{when}_{op}" for when in ("before", "after") for op in ("create", "update", "delete")]
    every = bound(**{moment: [noting(moment)] for moment in moments})
"""  # noqa: E501


def hook_log(world):
    """The hooks that have run since the last look."""
    log = world.project / "hooks.log"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


def test_transforms_run_from_the_resource_up_to_the_stack(world):
    world.python("""
        def adding(mark):
            def transform(args):
                if args.custom and args.name != "net":
                    props = {**args.props, "value": args.props["value"] + mark}
                    return pulumi.ResourceTransformResult(props, args.opts)
            return transform

        def protecting(args):
            args.opts.protect = args.name == "b"
            return pulumi.ResourceTransformResult(args.props, args.opts)

        def moving(args):
            props = {**args.props, "needs": [args.props["within"]], "within": None}
            return pulumi.ResourceTransformResult(props, args.opts)

        pulumi.runtime.register_resource_transform(adding(" stack"))
        pulumi.runtime.register_resource_transform(protecting)
        net = Thing("net", name="net")
        group = Group("group", ResourceOptions(transforms=[adding(" parent")]))
        own = inside(group, transforms=[adding(" own"), moving])
        Thing("a", own, name="a", value="a", within=net.id)
        Thing("b", name="b", value="b", key=pulumi.Output.secret("hunter2-f00dfeed"))
    """)
    world.run("up", "--yes")
    cloud = world.objects()
    assert (cloud["a"]["value"], cloud["b"]["value"]) == ("a own parent stack", "b stack")
    assert cloud["a"]["needs"] == [cloud["net"]["id"]]
    assert world.entry("a")["dependencies"] == [urn("net")]
    b = world.entry("b")
    assert b["protect"] and "hunter2" not in str(b)


def test_node_transforms_rewrite_resources_and_invokes(world):
    world.db.execute("""insert into objects values('vpc/0', 'vpc', '{"name":"vpc"}')""")
    world.node("""
        pulumi.runtime.registerInvokeTransform(({ opts }) => ({ args: { name: "vpc" }, opts }));
        pulumi.runtime.registerResourceTransform(({ props, opts }) => ({
          props: { ...props, name: "renamed" },
          opts,
        }));
        new Thing("a", { value: pulumi.runtime.invoke("sim:index:find", { name: "x" }) });
    """)
    world.apply()
    assert world.objects()["renamed"]["value"]["id"] == "vpc/0"


def test_a_value_that_a_transform_moves_keeps_its_dependency(world):
    world.node("""
        const move = ({ props, opts }) => ({ props: { needs: [props.within] }, opts });
        new Thing("a", { within: new Thing("net").id }, { transforms: [move] });
    """)
    world.apply()
    assert world.entry("a")["propertyDependencies"]["needs"] == [urn("net")]


def test_a_failing_transform_creates_nothing(world):
    world.python("Thing('a', ResourceOptions(transforms=[lambda args: 1 / 0]))")
    run = world.apply(ok=False)
    assert run.ops == [] and "division by zero" in run.text


def test_hooks_run_around_each_step_even_once_the_resource_is_dropped(world):
    world.python(HOOKS + ALL_MOMENTS + "    Thing('a', every, value='x')")
    world.run("up", "--yes")
    assert hook_log(world) == ["before_create a - x -", "after_create a - x x"]
    world.python(HOOKS + ALL_MOMENTS + "    Thing('a', every, value='y')")
    world.apply()
    assert hook_log(world) == ["before_update a x y -", "after_update a x y y"]
    world.python(HOOKS + ALL_MOMENTS)
    assert world.apply().ops == ["delete a"]
    assert hook_log(world) == ["before_delete a y - -", "after_delete a y - -"]


def test_delete_hooks_need_the_program(world):
    world.python(HOOKS + ALL_MOMENTS + "    Thing('a', every, value='x')")
    world.apply()
    hook_log(world)
    refused = world.destroy(ok=False)
    assert refused.ops == [] and "--run-program" in refused.text
    assert world.destroy("--run-program").ops == ["delete a"]
    assert hook_log(world) == ["before_delete a x - -", "after_delete a x - -"]


def test_a_hook_can_ask_to_run_in_previews(world):
    hooks = "before_create=[noting('dry', on_dry_run=True), noting('wet')]"
    world.python(HOOKS + f"    Thing('a', bound({hooks}), value='x')")
    world.run("preview")
    assert hook_log(world) == ["dry a - x -"]


def test_a_failing_hook_stops_a_step_but_never_loses_one(world):
    world.python(HOOKS + "    Thing('a', bound(before_create=[refuse]))")
    run = world.apply(ok=False)
    assert run.ops == [] and "planted hook failure" in run.text
    world.python(HOOKS + "    Thing('a', bound(after_create=[refuse]))")
    assert world.apply(ok=False).ops == ["create a"]
    world.assert_in_step()


def test_an_error_hook_can_ask_for_another_attempt(world):
    world.fault("create", "a", times=2)
    retry = "ErrorHook('retry', lambda args: len(args.errors) < 3)"
    world.python(HOOKS + f"    Thing('a', bound(on_error=[{retry}]))")
    assert world.apply().ops == ["refused-create a", "refused-create a", "create a"]


def test_a_components_hooks_run_when_it_changes(world):
    def apply(value):
        program = f"""
    hooks = ["before_create", "after_create", "before_update"]
    group = Group("g", bound(**{{moment: [noting(moment)] for moment in hooks}}), value="{value}")
    group.register_outputs({{"value": "out"}})
        """
        world.python(HOOKS + program)
        world.apply()
        return hook_log(world)

    assert apply("x") == ["before_create g - x -", "after_create g - x out"]
    assert apply("x") == []
    assert apply("y") == ["before_update g x y -"]


def test_a_node_program_stays_for_its_delete_hooks_unless_it_is_stuck(world):
    note = "(args) => require('fs').writeFileSync('hooks.log', args.name)"
    hook = f"const note = new pulumi.ResourceHook('note', {note});"
    world.node(hook + "new Thing('a', {}, { hooks: { afterDelete: [note] } });")
    world.apply()
    world.node(hook + "new Thing('a', { value: new Promise(() => {}) });")
    assert world.apply(ok=False).ops == []
    world.node(hook)
    assert world.apply().ops == ["delete a"]
    assert hook_log(world) == ["a"]


def test_a_components_delete_hooks_run_when_it_is_dropped(world):
    world.python(HOOKS + ALL_MOMENTS + "    Thing('a', inside(Group('g', every, value='x')))")
    world.apply()
    hook_log(world)
    assert world.destroy(ok=False).ops == []
    world.python(HOOKS + ALL_MOMENTS)
    assert world.apply().ops == ["delete a"]
    assert [line.split()[:2] for line in hook_log(world)] == [
        ["before_delete", "g"],
        ["after_delete", "g"],
    ]


def test_an_error_hook_is_not_obeyed_after_an_interrupt(world):
    world.fault("create", "a", times=1000)
    world.python(HOOKS + "    Thing('a', bound(on_error=[ErrorHook('retry', lambda args: True)]))")
    process = world.start("up", "--yes", "--skip-preview")
    wait_until(lambda: len(world.log()) >= 2)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert process.returncode != 0 and len(world.log()) < 50
    assert set(world.log()) == {"refused-create a"}
