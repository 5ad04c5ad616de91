// What is particular to the TypeScript SDK. It needs a daemon under RESMON_HOME.

import assert from "node:assert/strict";
import { stat } from "node:fs/promises";
import { test } from "node:test";
import { format, inspect } from "node:util";

import * as resmon from "resmon";

const VALUE = "resmon:local:Value";
const stack = (name: string, settings?: resmon.StackSettings) =>
  new resmon.Stack("p", name, { create: true, ...settings });

test("a mistake is an error and not garbage", () => {
  const handle = resmon.ref(VALUE, "v");
  const output = handle.out.key;
  const mistakes = [
    () => `${output}`,
    () => `${handle}`,
    () => "a" + output,
    () => [output].join(),
    () => JSON.stringify({ output }),
    () => resmon.output(format("%o", [output])),
    () => ({ ...output }),
    () => resmon.output(Promise.resolve(1)),
    () => resmon.output(new Map()),
    () => resmon.output(NaN),
    () => resmon.output(new Date()),
    () => resmon.output("half of 😀".slice(0, -1)),
    () => resmon.output(format("%o", handle)),
    () => "a" in output,
    () => (handle as { key?: string }).key,
    () => resmon.ref(VALUE, "v", handle as object),
    () => resmon.generatedName({} as string),
    () => new resmon.Stack("p", {} as string),
    () => new resmon.Stack("p", "dev", { secretconfig: {} } as object),
  ];
  for (const mistake of mistakes) assert.throws(mistake, Error, String(mistake));
  assert.doesNotMatch(inspect(resmon.secret("hunter2"), { showProxy: true }), /hunter2/);
});

test("types follow paths and callbacks", () => {
  const typed = resmon.ref<{ rules: { port: number }[] }>(VALUE, "v").out;
  const port: resmon.Input<number> = typed.rules[0].port;
  // @ts-expect-error a number is not a string
  const wrong: resmon.Input<string> = typed.rules[0].port;
  // @ts-expect-error there is no such output
  void typed.rulez;
  assert.equal(inspect(port), inspect(wrong));
});

test("values come back as they went", async () => {
  const precise = new resmon.Decimal("0.1234567890123456789012");
  const deep = JSON.parse(`${"[".repeat(120)}${"]".repeat(120)}`);
  const odd = JSON.parse('{"__proto__": {"a": 1}, "": 2, "constructor": "😀"}');
  const values = [
    odd,
    deep,
    10n ** 23n,
    -(10n ** 40n) - 1n,
    precise,
    0.1,
    7,
    "x".repeat(5_000_000),
  ];
  const { outputs } = await stack("values").up(() =>
    resmon.exportOutputs({
      same: resmon.output(values).apply((seen) => assert.deepEqual(seen, values)),
      sum: resmon.output([resmon.secret(1), 2]).apply(([a, b]) => a + b),
    }),
  );
  assert.deepEqual(outputs, { same: null, sum: resmon.Withheld.Secret });
  assert.equal((await stack("values").outputs({ showSecrets: true })).sum, 3);
});

test("a misspelt option is refused", async () => {
  const program = () => new resmon.Resource(VALUE, "v", {}, { protetc: true } as resmon.Options);
  await assert.rejects(stack("options").up(program), /no option `protetc`/);
  await assert.rejects(stack("options").destroy({ target: ["v"] } as object), /no option `target`/);
});

test("a slip in an option destroys nothing", async () => {
  const slips = stack("slips");
  const declare = (options?: object) => () => new resmon.Resource(VALUE, "v", {}, options);
  await slips.up(declare());
  const output = resmon.output(false);
  for (const options of [{ protect: "false" }, { protect: output }, { ignoreChanges: [{}] }]) {
    await assert.rejects(slips.up(declare(options)), /takes a value of type/);
  }
  await assert.rejects(slips.up(declare({ timeouts: 60 })), /plain object/);
  await assert.rejects(slips.destroy({ targets: [] }), /`targets` is empty/);
  await assert.rejects(slips.destroy(declare() as object), /plain object/);
  await assert.rejects(slips.refresh({ confirm: () => false } as object), /`confirm`/);
  const { plan } = await slips.preview(declare());
  await assert.rejects(
    slips.up(() => {}, { plan }),
    /`plan` is empty/,
  );
  await assert.rejects(stack("slips", { config: { n: NaN } }).destroy(), /finite/);
  assert.equal((await slips.destroy()).counts.delete, 1n);
});

test("a forgotten `then` fails the run, and a timer that lost a race does not", async () => {
  const never = () => new Promise(() => {});
  for (const method of ["then", "catch", "finally"]) {
    const forgets = () => void never()[method as "then"](() => new resmon.Resource(VALUE, "v"));
    await assert.rejects(stack("promises").up(forgets), /a promise still at .*units/);
  }
  await stack("promises").up(async () => {
    await Promise.race([never(), stat(".")]);
    await Promise.all([1, 2].map(async (n) => await n));
  });
});

test("runs in one process keep apart", async () => {
  const program = () => {
    const own = new resmon.Resource(VALUE, "v", { name: resmon.stackName() }).out.name;
    resmon.exportOutputs({ names: own.apply((name) => name + resmon.stackName()) });
  };
  const results = await Promise.all(["a", "b", "c"].map((name) => stack(name).up(program)));
  assert.equal(results.map(({ outputs }) => outputs.names).join(), "aa,bb,cc");
});

test("a signal cancels the run and unlocks the stack", async () => {
  const controller = new AbortController();
  const program = () => {
    resmon.info("begun");
    return new Promise((resolve) => controller.signal.addEventListener("abort", resolve));
  };
  const onEvent = ({ kind }: resmon.Event) =>
    void (kind.case === "diagnostic" && controller.abort());
  const cancelled = stack("signal", { onEvent }).up(program, { signal: controller.signal });
  await assert.rejects(cancelled, /run cancelled/);
  await stack("signal").up(() => {});
});

test("a refusal is the daemon's own words", async () => {
  const refused = stack("typo", { create: false }).up(() => {});
  await assert.rejects(refused, { name: "DaemonError", message: /^(?!cannot use).*typo/ });
});
