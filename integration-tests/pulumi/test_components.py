"""Code that runs in a provider: dynamic providers, and components that a plugin builds."""

import pytest

SECRET = "hunter2-f00dfeed"
PYTHON_DYNAMIC = """
    from pulumi import dynamic

    class Notes(dynamic.ResourceProvider):
        def create(self, props):
            with open("note", "w") as file:
                file.write(props["text"])
            return dynamic.CreateResult("note", props)

        def update(self, id_, olds, news):
            return dynamic.UpdateResult(self.create(news).outs)

        def delete(self, id_, props):
            __import__("os").remove(id_)

    class Note(dynamic.Resource):
        pass

    Note(Notes(), "note", {"text": pulumi.Config().require("text")})
"""
NODE_DYNAMIC = """
    const write = async (props) => {
      require("fs").writeFileSync("note", props.text);
      return { id: "note", outs: props };
    };
    const notes = {
      create: write,
      update: (id, olds, news) => write(news),
      delete: async (id) => require("fs").unlinkSync(id),
    };
    new pulumi.dynamic.Resource(notes, "note", { text: new pulumi.Config().require("text") });
"""
SITE = """
    class Module(pulumi.runtime.ResourceModule):
        def version(self):
            return None

        def construct(self, name, type_, urn):
            return Thing(name, ResourceOptions(urn=urn))

    pulumi.runtime.register_resource_module("sim", "index", Module())

    def site(name, opts=None, **inputs):
        props = {"balancer": None, "url": None} | inputs
        return pulumi.ComponentResource("web:index:Site", name, props, opts, remote=True)
"""


@pytest.mark.parametrize("sdk", ["python", "python-2023", "node", "node-2023"])
def test_a_dynamic_provider_creates_updates_and_deletes(world, sdk):
    if sdk.startswith("python"):
        world.python(PYTHON_DYNAMIC, sdk)
    else:
        world.node(NODE_DYNAMIC, sdk)
    note = world.project / "note"
    for text in ("one", "two"):
        world.configure({"shop:text": text})
        world.apply()
        assert note.read_text() == text
    world.destroy()
    assert not note.exists()


def test_a_remote_component_gives_outputs_references_and_methods(world):
    world.install_source_plugin("web")
    program = f"""
    @pulumi.output_type
    class Link:
        link: str

    web = site("web", needs=[Thing("net").id], password=pulumi.Output.secret("{SECRET}"))
    Thing("dns", name="dns", value=web.url)
    pulumi.export("url", web.balancer.apply(lambda balancer: balancer.url))
    pulumi.export("password", web.balancer.apply(lambda balancer: balancer.value))
    result = pulumi.runtime.call("web:index:Site/link", {{"__self__": web, "path": "a"}}, web, Link)
    pulumi.export("link", result.link)
    """
    world.python(SITE + program)
    assert world.run("up", "--yes").ops == ["create net", "create web-lb", "create dns"]
    url = world.objects()["web-lb"]["url"]
    assert world.outputs() == {"url": url, "password": "[secret]", "link": "https://a"}
    assert world.destroy().ops == ["delete dns", "delete web-lb", "delete net"]


def test_a_node_plugins_children_take_the_programs_provider_and_transforms(world):
    world.install_node_sdk(world.install_source_plugin("app"), "node")
    world.configure({"pulumi:disable-default-providers": ["sim"]})
    world.python(f"""
        def rename(args):
            if args.custom:
                return pulumi.ResourceTransformResult(args.props | {{"name": "new"}}, args.opts)

        cloud = pulumi.ProviderResource("sim", "cloud", {{"dir": "{world.cloud}"}})
        opts = ResourceOptions(providers=[cloud], transforms=[rename])
        props = {{"value": 1, "url": None}}
        app = pulumi.ComponentResource("app:index:App", "app", props, opts, remote=True)
        pulumi.export("url", app.url)
    """)
    world.apply()
    assert world.outputs() == {"url": world.objects()["new"]["url"]}


def test_a_conflict_inside_a_remote_component_is_settled(world):
    world.install_source_plugin("web")
    world.python("Thing('old', name='web-lb')")
    world.apply()
    world.python(SITE + "    site('web')")
    run = world.apply("--delete-before-create=on-conflict")
    assert run.ops == ["refused-create web-lb", "delete old", "create web-lb"]


def test_a_failing_remote_component_is_one_cause_and_deletes_nothing(world):
    world.install_source_plugin("web")
    world.python(SITE + "    site('web')")
    world.apply()
    world.python(SITE + "    site('web', broken=True)")
    run = world.apply(ok=False)
    assert run.ops == [] and "planted component failure" in run.text
    assert run.text.lower().count("\nerror:") == 1, run.text


@pytest.mark.parametrize(("ours", "theirs"), [("node", "node-2023"), ("node-2023", "node")])
def test_two_copies_of_the_node_sdk_lose_no_output_and_no_secret(world, ours, theirs):
    world.install_source_plugin("web")
    program = f"""
        pulumi.runtime.registerResourceModule("sim", "index", {{
          construct: (name, type, urn) => new Thing(name, {{}}, {{ urn }}),
        }});
        const site = new (require("web").Site)("web", "{SECRET}");
        exports.url = site.balancer.url;
        exports.password = site.balancer.value;
    """
    world.node(program, ours)
    world.install_node_sdk("node_modules/web", theirs)
    package = """
        const pulumi = require("@pulumi/pulumi");
        exports.Site = class extends pulumi.ComponentResource {
          constructor(name, password) {
            const props = { password: pulumi.secret(password), balancer: undefined };
            super("web:index:Site", name, props, {}, true);
          }
        };
    """
    world.file("node_modules/web/index.js", package)
    run = world.run("up", "--yes")
    assert world.outputs() == {"url": world.objects()["web-lb"]["url"], "password": "[secret]"}
    assert run.text.count("several copies") == 1
    assert "3.279.0" in run.text and "3.59.0" in run.text
