// Every setting of a unit test, and the fields that are renamed.

import assert from "node:assert/strict";
import { test } from "node:test";

import * as resmon from "resmon";
import { run } from "resmon/testing";

function program(): void {
  const password = new resmon.Resource("random_password", "password");
  const inputs = {
    login: password.out.result,
    token: resmon.config.secret("token"),
    vpc: resmon.outputsOf("net").vpc,
    name: `${resmon.projectName()}-${resmon.stackName()}`,
  };
  const db = new resmon.Resource("aws_db", "db", inputs, { retainOnDelete: true });
  resmon.exportOutputs({ login: db.out.login });
}

test("every setting reaches the program", async () => {
  const settings = {
    secretConfig: { token: "t" },
    stacks: { net: { vpc: 7 } },
    project: "shop",
    stack: "prod",
  };
  const deployment = await run(program, {
    ...settings,
    secretFakes: { password: { result: "p" } },
  });
  const db = deployment.resource("db");
  assert.deepEqual(db.inputs, { login: "p", token: "t", vpc: 7, name: "shop-prod" });
  assert.deepEqual([db.secretInputs, deployment.secretOutputs], [["login", "token"], ["login"]]);
  assert.equal(db.options.retainOnDelete, true);
  await assert.rejects(run(program, settings), /add `result` to the fakes/);
  await assert.rejects(run(program, { fakes: { db: [] as never } }), /must be a map/);
  process.env.RESMON_BIN = "missing-resmon";
  await assert.rejects(run(program), /RESMON_BIN/);
});
