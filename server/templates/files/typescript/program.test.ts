// Runs the program against fakes, so nothing is created. Run it with `npm test`.

import assert from "node:assert/strict";
import { test } from "node:test";

import { run } from "resmon/testing";

import { program } from "./program.js";

const fakes = { visitor: { result: "abc123" }, page: { absolute_path: "/fake/hello.txt" } };

void test("the page greets the visitor", async () => {
  const deployment = await run(program, { fakes, config: { greeting: "Hi" } });
  assert.equal(deployment.resource("page").inputs.content, "Hi, abc123!\n");
  assert.deepEqual(deployment.outputs, { page: "/fake/hello.txt" });
});
