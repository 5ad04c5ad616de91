"""Two services whose config files each need the other's location, which has a generated name."""

import resmon

FILE = "resmon:local:File"


def program() -> None:
    folder = resmon.Resource("resmon:local:Directory", "out", {"path": "out"})
    key = resmon.Resource("resmon:local:Random", "key", {"length": 32, "secret": True})
    path = resmon.format("{}/{}.conf", folder.absolute_path, resmon.generated_name())

    # This is a cycle. `deferred` says where to cut it: `web` is created with a stand-in, then
    # `api`, and then `web` is updated, all in one run.
    backend = resmon.deferred(resmon.ref(FILE, "api").absolute_path, "none")
    settings = {"backend": backend, "port": int(resmon.config.get("port", "8080"))}
    web = resmon.Resource(FILE, "web", {"path": path, "content": resmon.to_json(settings)})
    settings = {"allow": web.absolute_path, "key": key.result}
    api = resmon.Resource(FILE, "api", {"path": path, "content": resmon.to_json(settings)})

    resmon.export("web", web.absolute_path)
    resmon.export("api", api.absolute_path)
    resmon.export("version", web.sha256.apply(lambda digest: digest[:8]))


resmon.run(program)
