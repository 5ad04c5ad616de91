"""An id that a provider gives to everything does not make two objects one."""

FILES = """
    import os
    from pulumi import dynamic

    class Files(dynamic.ResourceProvider):
        def create(self, props):
            open(props["path"], "w").close()
            return dynamic.CreateResult("constant", props)

        def diff(self, id_, olds, news):
            return dynamic.DiffResult(changes=False)

        def delete(self, id_, props):
            os.remove(props["path"])

    class File(dynamic.Resource):
        pass

    for name in pulumi.Config().require("names").split():
        File(Files(), name, {"path": os.path.abspath(f"{name}.made")})
"""


def test_a_dynamic_provider_with_one_id_has_each_dropped_object_deleted(world):
    def made_by(names):
        world.configure({"names": names})
        world.apply()
        return sorted(path.stem for path in world.project.glob("*.made"))

    world.python(FILES)
    assert made_by("a b") == ["a", "b"]
    assert made_by("a") == ["a"]
    assert made_by("c") == ["c"]
    world.destroy()
    assert list(world.project.glob("*.made")) == []
