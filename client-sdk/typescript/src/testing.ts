/** Unit tests for programs: the real engine runs one, and fakes stand in for the providers. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { checkKinds } from "./checks.js";
import { DaemonError } from "./endpoint.js";
import type { Program } from "./pass.js";
import { Stack } from "./stack.js";

type Values = Record<string, unknown>;

export interface TestSettings {
  /** Outputs, by the type, name or address of a resource. It also has its inputs, and an id. */
  fakes?: Record<string, Values>;
  /** The same, for outputs that its provider would mark as secret. */
  secretFakes?: Record<string, Values>;
  /** The outputs of other stacks, by the names that the program reads them under. */
  stacks?: Record<string, Values>;
  config?: Values;
  secretConfig?: Values;
  /** Defaults to "test". */
  project?: string;
  /** Defaults to "dev". */
  stack?: string;
}

/** A resource that the program declared. Secrets are in the clear. */
export interface Declared {
  kind: "managed" | "component" | "provider" | "external" | "data";
  type: string;
  name: string;
  /** `TYPE::NAME`. Other resources are given by theirs. */
  address: string;
  parent: string | null;
  /** Null for the default provider. */
  provider: string | null;
  dependencies: string[];
  inputs: Values;
  /** The names of the inputs that hold a secret. */
  secretInputs: string[];
  outputs: Values;
  /** By their names in `Options`, such as `protect`. */
  options: Values;
}

/** What a program declared and exported. */
export interface Deployment {
  /** In the order of their addresses. */
  resources: Declared[];
  outputs: Values;
  /** The names of the outputs that hold a secret. */
  secretOutputs: string[];
  /** The one resource with this name or address. */
  resource(name: string): Declared;
}

const SETTINGS = {
  fakes: "object",
  secretFakes: "object",
  stacks: "object",
  config: "object",
  secretConfig: "object",
  project: "string",
  stack: "string",
} as const satisfies Record<keyof TestSettings, string>;

/** Deploys the program to an empty stack in name only. Rejects with a `RunError` if that fails. */
export async function run(program: Program, settings: TestSettings = {}): Promise<Deployment> {
  checkKinds(settings, SETTINGS);
  const { fakes, secretFakes, stacks, project = "test", stack = "dev", ...config } = settings;
  const request = JSON.stringify({ fakes, secret_fakes: secretFakes, stacks });
  const engine = await startEngine();
  try {
    const endpoint = { address: (await engine.ask(request)).address };
    const target = new Stack(project, stack, { ...config, create: true, endpoint });
    await target.up(program, { skipPreview: true });
    return deployment(await engine.ask(""));
  } finally {
    await engine.stop();
  }
}

/** Each answer has some of these. */
interface Answer {
  error?: string;
  address: string;
  resources: (Values & { options: Values })[];
  outputs: Values;
  secret_outputs: string[];
}

async function startEngine() {
  const command = process.env.RESMON_BIN || "resmon";
  const child = spawn(command, ["test-engine"], { stdio: ["pipe", "pipe", "inherit"] });
  await once(child, "spawn").catch((error: Error) => {
    const advice = "run the tests with `npm test`, or put the path of `resmon` in RESMON_BIN";
    throw new DaemonError(`cannot start \`${command}\` (${error.message}): ${advice}`);
  });
  const closed = once(child, "close");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.stdin.on("error", () => {}); // The missing answer reports it.
  return {
    async ask(request: string): Promise<Answer> {
      child.stdin.write(`${request}\n`);
      const line = await lines.next();
      const answer = line.done ? undefined : (JSON.parse(line.value) as Answer);
      if (answer && !answer.error) return answer;
      const why = answer?.error ?? "it has exited: is `resmon` up to date?";
      throw new DaemonError(`the test engine failed: ${why}`);
    },
    async stop(): Promise<void> {
      child.stdin.end();
      await closed;
    },
  };
}

function deployment(report: Answer): Deployment {
  const resources = report.resources.map(
    (it) => camelCased({ ...it, options: camelCased(it.options) }) as unknown as Declared,
  );
  return {
    resources,
    outputs: report.outputs,
    secretOutputs: report.secret_outputs,
    resource(name) {
      const found = resources.filter((it) => it.name === name || it.address === name);
      if (found[0] && found.length === 1) return found[0];
      const addresses = (found.length ? found : resources).map((it) => it.address).join(", ");
      throw new Error(`${found.length} resources are called \`${name}\`; there are: ${addresses}`);
    },
  };
}

function camelCased(values: Values): Values {
  const renamed = (key: string) => key.replace(/_(.)/g, (_, first: string) => first.toUpperCase());
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [renamed(key), value]));
}
