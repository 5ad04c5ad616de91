"""What a program can ask for besides registering: reads, functions, packages and other stacks."""

from harness import TOOLS, thing


def test_functions_and_reads_see_objects_without_owning_them(world):
    world.db.execute("""insert into objects values('vpc/0', 'vpc', '{"name":"vpc","value":7}')""")
    world.python("""
        found = pulumi.runtime.invoke("sim:index:find", {"name": "vpc"}).value
        pulumi.export("value", Thing("shared", ResourceOptions(id=found["id"])).value)
        try:
            pulumi.runtime.invoke("sim:index:find", {"name": "void"})
        except Exception as error:
            pulumi.export("caught", "nothing is named void" in str(error))
        for id_ in ("vpc/0", "vpc/1"):
            exists = pulumi.runtime.resource.exists_resource
            pulumi.export(id_, exists(None, "sim:index:Thing", id_, {}, ResourceOptions()))
    """)
    world.run("up", "--yes")
    assert world.outputs() == {"value": 7, "caught": True, "vpc/0": True, "vpc/1": False}
    assert world.destroy().ops == []


def test_a_stack_reference_keeps_secrets_secret(world):
    world.python("pulumi.export('host', 'db'); pulumi.export('key', pulumi.Output.secret('k3y'))")
    world.apply("--stack", "base", "--create")
    world.python("""
        base = pulumi.StackReference("organization/shop/base")
        pulumi.export("host", base.require_output("host"))
        pulumi.export("key", base.require_output("key"))
    """)
    world.apply("--stack", "dev")
    assert world.outputs("--stack", "dev") == {"host": "db", "key": "[secret]"}


def test_an_exported_resource_is_no_change_in_a_preview(world):
    world.python("a = Thing('a'); pulumi.export('whole', a); pulumi.export('absent', a.value)")
    world.apply()
    world.run("preview", "--expect-no-changes")


def test_an_edited_asset_is_a_change(world):
    world.python("""
        Thing("page", value=pulumi.FileAsset("site/index.html"))
        Thing("bundle", value=pulumi.FileArchive("site"))
        Thing("note", value=pulumi.StringAsset("fixed"))
    """)
    world.file("site/index.html", "one")
    world.apply()
    assert world.apply().ops == []
    world.file("site/index.html", "two")
    assert sorted(world.apply().ops) == ["update bundle", "update page"]


def test_a_parameterized_package_is_served_by_its_plugin(world):
    world.configure({"dns:dir": str(world.cloud)})
    world.python("""
        import asyncio, base64

        parameter = base64.b64encode(b"zones").decode()
        package = pulumi.runtime.settings.register_package("sim", "1.0.0", "", "dns", "2.0.0", parameter)
        package = asyncio.ensure_future(package)
        pulumi.CustomResource("dns:index:Thing", "zone", {"name": "zone"}, package_ref=package)
    """)  # noqa: E501
    world.apply()
    assert world.objects()["zone"]["value"] == "zones"
    assert "pulumi:providers:dns::default_2_0_0::" in world.entry("zone")["provider"]
    assert world.destroy().ops == ["delete zone"]


def test_terraform_and_local_types_need_no_bridge(world):
    plugins = [TOOLS / "conda/plugins", TOOLS / "plugins"]
    world.env["RESMON_PLUGIN_PATH"] = ":".join(str(path) for path in plugins if path.exists())
    world.python("""
        props = {"length": 12, "special": False, "result": None}
        word = pulumi.CustomResource("tf-random:index:random_string", "word", props)
        pulumi.CustomResource("resmon:local:File", "file", {"path": "word", "content": word.result})
    """)
    world.run("up", "--yes")
    assert len((world.project / "word").read_text()) == 12
    world.apply("--expect-no-changes")
    world.destroy()
    assert not (world.project / "word").exists()


def test_a_bad_option_is_reported_at_its_line(world):
    world.python(
        "Thing('a', ResourceOptions(custom_timeouts=pulumi.CustomTimeouts(create='soon')))"
    )
    line = len((world.project / "__main__.py").read_text().splitlines())
    run = world.apply(ok=False)
    assert run.text.count("is not a timeout") == 1 and f"__main__.py:{line}" in run.text
    assert "Traceback" not in run.text


def test_a_logged_secret_is_masked(world):
    world.python("""
        made = Thing("db", value=pulumi.Output.secret("hunter2-f00dfeed"))
        made.value.apply(lambda value: pulumi.log.warn(f"the password is {value}"))
    """)
    assert "the password is [secret]" in world.apply().text


def test_many_waiting_registrations_do_not_starve_the_program(world):
    old = [thing(f"old{n}", name=f"n{n}") for n in range(60)]
    world.up(old)
    new = [thing(f"new{n}", name=f"n{n}", value=1) for n in range(60)]
    world.up(new, "--delete-before-create=on-conflict")
    assert [made["value"] for made in world.objects().values()] == [1] * 60
