// What this project's stacks should hold. `resmon up` makes it so.

import * as resmon from "resmon";

export function program(): void {
  const greeting = resmon.config.get("greeting") ?? "Hello";
  const visitor = new resmon.Resource("resmon:local:Random", "visitor", { length: 6 });
  // `visitor.out.result` has no value until it is created, so a plain template cannot hold it.
  const content = resmon.text`${greeting}, ${visitor.out.result}!\n`;
  const path = `out/${resmon.stackName()}/hello.txt`;
  const page = new resmon.Resource("resmon:local:File", "page", { path, content });
  resmon.exportOutputs({ page: page.out.absolute_path });
}
