// Two services whose config files each need the other's location, which has a generated name.

import * as resmon from "resmon";

/** A typed class: editors complete its inputs and outputs, and the compiler checks them. */
class File extends resmon.Resource<{ absolute_path: string; sha256: string }> {
  static readonly type = "resmon:local:File";

  constructor(name: string, inputs: { path: resmon.Input<string>; content: resmon.Input<string> }) {
    super(File.type, name, inputs);
  }
}

await resmon.run(() => {
  const folder = new resmon.Resource("resmon:local:Directory", "out", { path: "out" });
  const key = new resmon.Resource("resmon:local:Random", "key", { length: 32, secret: true });
  const path = resmon.text`${folder.out.absolute_path}/${resmon.generatedName()}.conf`;

  // This is a cycle. `deferred` says where to cut it: `web` is created with a stand-in, then
  // `api`, and then `web` is updated, all in one run.
  const backend = resmon.deferred(resmon.ref(File.type, "api").out.absolute_path, "none");
  const port = Number(resmon.config.get("port") ?? 8080);
  const web = new File("web", { path, content: resmon.toJson({ backend, port }) });
  const allow = web.out.absolute_path;
  const api = new File("api", { path, content: resmon.toJson({ allow, key: key.out.result }) });

  resmon.exportOutputs({
    web: web.out.absolute_path,
    api: api.out.absolute_path,
    version: web.out.sha256.apply((digest) => digest.slice(0, 8)),
  });
});
