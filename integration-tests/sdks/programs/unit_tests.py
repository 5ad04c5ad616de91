"""Unit tests as a user writes them. What the engine does in them is the same for every SDK."""

import pytest
import resmon
from resmon import testing

VALUE = "resmon:local:Value"


def test_the_more_specific_fake_wins():
    def program():
        for name in "plain", "web-a", "web-b", "web-c":
            resmon.Resource("aws_instance", name, {"zone": "input", "size": 2**70})

    fakes = {
        "aws_instance::web-c": {"zone": "address"},
        "web-c": {"zone": "name"},
        "web-b": {"zone": "name"},
        "web-*": {"zone": "pattern"},
        "aws_instance": {"zone": "type", "arn": "any"},
        "*dev*": {"zone": "no name has it"},
    }
    resources = testing.run(program, fakes=fakes).resources
    assert [it.outputs["zone"] for it in resources] == ["type", "pattern", "name", "address"]
    assert resources[3].outputs == {
        "zone": "address",
        "arn": "any",
        "id": "web-c-id",
        "size": 2**70,
    }


def test_resources_may_share_a_faked_id():
    def program():
        for name in "a", "b":
            resmon.export(name, resmon.Resource("aws_vpc", name).id)

    assert testing.run(program, fakes={"aws_vpc": {"id": "1"}}).outputs == {"a": "1", "b": "1"}


def test_data_sources_external_objects_and_stacks_are_faked():
    def program():
        images = [resmon.data("aws_ami", name, {"owner": name}).id for name in ("old", "new")]
        zone = resmon.external("aws_route53_zone", "zone", "Z1")
        taken = resmon.Resource("aws_vpc", "taken", {"size": 1}, import_id="vpc-9")
        subnet = resmon.outputs_of("net/prod").subnets[1]
        resmon.export("all", [images, zone.id, zone.domain, taken.id, subnet, resmon.stack_name()])

    fakes = {"old": {"id": "ami-1"}, "new": {"id": "ami-2"}, "zone": {"domain": "shop.test"}}
    stacks = {"net/prod": {"subnets": ["a", "b"]}}
    deployment = testing.run(program, fakes=fakes, stacks=stacks, stack="prod")
    assert deployment.outputs["all"] == [
        ["ami-1", "ami-2"],
        "Z1",
        "shop.test",
        "vpc-9",
        "b",
        "prod",
    ]
    kinds = {it.name: it.kind for it in deployment.resources}
    assert kinds == {"old": "data", "new": "data", "zone": "external", "taken": "managed"}
    assert deployment.resource("new").inputs == {"owner": "new"}
    with pytest.raises(resmon.RunError, match="no stack `net/prod`"):
        testing.run(program, fakes=fakes)


def test_a_cycle_settles_and_callbacks_run():
    def program():
        peer = resmon.deferred(resmon.ref("aws_group", "b").id, "none")
        a = resmon.Resource("aws_group", "a", {"peer": peer})
        b = resmon.Resource("aws_group", "b", {"peer": a.id})
        b.id.apply(lambda it: resmon.Resource(VALUE, f"for-{it}"))

    deployment = testing.run(program)
    a, b = deployment.resource("a"), deployment.resource("b")
    assert (a.inputs, b.inputs) == ({"peer": "b-id"}, {"peer": "a-id"})
    assert (a.dependencies, b.dependencies) == ([b.address], [a.address])
    assert [it.name for it in deployment.resources] == ["a", "b", "for-b-id"]


def test_secrets_are_shown_and_named():
    def program():
        url = resmon.format("db://me:{}@host", resmon.config.secret("password"))
        resmon.export("url", resmon.Resource(VALUE, "db", {"url": url, "port": 1}).url)

    deployment = testing.run(program, secret_config={"password": "hunter2"})
    assert deployment.resource("db").secret_inputs == ["url"]
    assert deployment.outputs == {"url": "db://me:hunter2@host"}
    assert deployment.secret_outputs == ["url"]


def test_a_secret_fake_makes_its_readers_secret():
    def program():
        password = resmon.Resource("random_password", "password")
        resmon.Resource(VALUE, "db", {"login": [password.result], "length": password.length})

    fakes = {"fakes": {"password": {"length": 1}}, "secret_fakes": {"password": {"result": "x"}}}
    db = testing.run(program, **fakes).resource("db")
    assert (db.inputs, db.secret_inputs) == ({"login": ["x"], "length": 1}, ["login"])


def test_options_are_inherited():
    def program():
        eu = resmon.Provider("tf-aws", "eu", {"region": "eu-west-1"})
        site = resmon.Component("my:index:Site", "site", protect=True, providers=[eu])
        resmon.Resource(
            "aws_vpc", "site", parent=site, ignore_changes=["tags.a"], aliases=["aws_vpc::old"]
        )
        resmon.data("aws_ami", "image", parent=site)
        site.close(url="here")

    deployment = testing.run(program)
    vpc = deployment.resource("my:index:Site$aws_vpc::site")
    site, eu = deployment.resource(vpc.parent), deployment.resource(vpc.provider)
    assert (site.outputs, eu.inputs) == ({"url": "here"}, {"region": "eu-west-1"})
    assert deployment.resource("image").provider == eu.address
    given = {name: value for name, value in vpc.options.items() if value}
    assert given == {
        "protect": True,
        "ignore_changes": ["tags.a"],
        "aliases": ["aws_vpc::old"],
    }
    with pytest.raises(LookupError, match="2 resources are called `site`"):
        deployment.resource("site")


@pytest.mark.parametrize(
    "read",
    [
        lambda arn: resmon.Resource(VALUE, "reader", {"arn": arn}),
        lambda arn: resmon.export("arn", arn),
        lambda arn: arn.apply(print),
    ],
)
def test_an_output_that_is_not_faked_names_the_way_out(read):
    with pytest.raises(resmon.RunError, match="add `arn` to the fakes for `main`"):
        testing.run(lambda: read(resmon.Resource("aws_vpc", "main").arn))


def test_children_of_one_name_are_told_why_they_collide():
    def program():
        for name in "a", "b":
            resmon.Resource(VALUE, "this", parent=resmon.Component("my:index:Site", name))

    with pytest.raises(resmon.RunError, match="start each child's name with its parent's"):
        testing.run(program)


def test_nothing_real_is_touched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "RESMON_HOME", "RESMON_STORE", "RESMON_KEY_FILE", "TMPDIR":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("RESMON_ADDR", f"unix:{tmp_path}/none")
    testing.run(lambda: resmon.Resource("resmon:local:Command", "it", {"create": "touch made"}))
    assert not list(tmp_path.iterdir())


def test_mistakes_in_the_test_are_named(monkeypatch):
    with pytest.raises(resmon.RunError) as failure:
        testing.run(lambda: 1 / 0)
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    with pytest.raises(resmon.DaemonError, match="the fake `main` must be a map"):
        testing.run(print, fakes={"main": "vpc-1"})
    for command, complaint in ("missing-resmon", "RESMON_BIN"), ("false", "up to date"):
        monkeypatch.setenv("RESMON_BIN", command)
        with pytest.raises(resmon.DaemonError, match=complaint):
            testing.run(print)
