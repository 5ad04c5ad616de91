// Loaded before a Pulumi program or plugin on Node, to guard against faults of the SDK.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const util = require("node:util");

const SDK = "@pulumi/pulumi";
const INSIDE_A_COPY = /^(.*\/node_modules\/@pulumi\/pulumi)(\/(?!node_modules\/).*)$/;
// In the config, this stands for a secret that the caller may not have.
const WITHHELD = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

/** Reads a variable that is meant for this process, and not for its children. */
function take(name) {
  const value = process.env[name];
  delete process.env[name];
  return value;
}

/** Node 20 loops forever when it colours a stack that holds the SDK's source-mapped paths. */
function inspectWithoutColours() {
  util.inspect = new Proxy(util.inspect, {
    apply(inspect, self, [value, options, ...rest]) {
      return options !== null && typeof options === "object"
        ? inspect(value, { ...options, colors: false })
        : inspect(value, options, ...rest.slice(0, 1));
    },
  });
}

/**
 * Each copy of the SDK has its own tables of resource types and features. With two, a reference to
 * a resource silently becomes its id, and a secret can lose its mark.
 */
function useOneCopy(chosen) {
  const resolve = Module._resolveFilename;
  const others = new Set();
  const found = (copy) => {
    if (copy === chosen) return;
    if (others.size === 0) setImmediate(warnOfCopies, chosen, others);
    others.add(copy);
  };
  Module._resolveFilename = function (request, ...rest) {
    if (request === SDK || request.startsWith(`${SDK}/`)) {
      try {
        found(path.dirname(resolve.call(this, `${SDK}/package.json`, ...rest)));
      } catch {
        // The caller has no copy of its own to be surprised by.
      }
      return resolve.call(this, chosen + request.slice(SDK.length), ...rest);
    }
    // An ES module gets its import without this hook, but what that file requires passes here.
    const file = resolve.call(this, request, ...rest);
    const [, copy, inside] = INSIDE_A_COPY.exec(file) ?? [];
    if (copy === undefined || copy === chosen) return file;
    found(copy);
    return fs.existsSync(chosen + inside) ? chosen + inside : file;
  };
}

function warnOfCopies(chosen, others) {
  try {
    // This folder lasts for the run, so the file keeps later passes quiet.
    fs.writeFileSync(path.join(__dirname, "warned"), "", { flag: "wx" });
  } catch (error) {
    if (error.code === "EEXIST") return;
  }
  const describe = (copy) => {
    const { version } = JSON.parse(fs.readFileSync(path.join(copy, "package.json"), "utf8"));
    return `${version} (${path.relative(process.cwd(), copy)})`;
  };
  require(chosen).log.warn(
    `several copies of ${SDK} are installed, which can lose outputs and secret marks. ` +
      `Using ${describe(chosen)} in place of ${[...others].map(describe).join(" and ")}. ` +
      `If a package needs a newer one, upgrade the project's, then run \`npm dedupe\`.`,
  );
}

/** Offers the config where the SDK looks for it, but hides it from children, who could not start. */
function readConfigFromStdin() {
  let config = fs.readFileSync(0, "utf8");
  process.env = new Proxy(process.env, {
    get: (env, name) => (name === "PULUMI_CONFIG" ? config : env[name]),
    set(env, name, value) {
      if (name === "PULUMI_CONFIG") config = value;
      else env[name] = value;
      return true;
    },
  });
}

/** Leaves `file` empty only if the program ends by having nothing left to do. */
function reportOutcome(file, sdk) {
  let cutShort = false;
  const exit = process.exit;
  process.exit = function exitEarly(code = process.exitCode) {
    cutShort = true;
    if (Number(code)) return exit.call(process, code);
    const call = { name: "the program exited before its end" };
    Error.captureStackTrace(call, exitEarly);
    fs.writeFileSync(file, call.stack.replace(/:?\s*\n\s*(.*)[^]*/, ", $1"));
    // With 0, the SDK would add pages on the promises that are left.
    return exit.call(process, 1);
  };
  process.once("beforeExit", () => {
    try {
      withholdSignalIfStuck(sdk);
    } catch (error) {
      fs.writeFileSync(file, `cannot tell whether the program ran to its end: ${error.message}`);
      exit.call(process, 1);
    }
    process.on("exit", () => {
      if (!cutShort) fs.writeFileSync(file, "");
    });
  });
}

/** The SDK says that it has finished even if resources are stuck on promises that never settle. */
function withholdSignalIfStuck(sdk) {
  const { ResourceMonitorClient } = require(path.join(sdk, "proto/resource_grpc_pb"));
  const client = ResourceMonitorClient.prototype;
  const signal = client.signalAndWaitForShutdown;
  if (signal === undefined) return;
  const { getStore } = require(path.join(sdk, "runtime/state"));
  if (typeof getStore().leakCandidates?.size !== "number") {
    const { version } = require(path.join(sdk, "package.json"));
    throw new Error(
      `${SDK} ${version} has no \`leakCandidates\`. Upgrade resmon, or install an older ${SDK}`,
    );
  }
  client.signalAndWaitForShutdown = function (...args) {
    const whenDone = args.at(-1);
    return getStore().leakCandidates.size ? whenDone(null) : signal.apply(this, args);
  };
}

/** The SDK reads its settings as it loads, so it cannot be loaded ahead of the program. */
function onceLoaded(file, use) {
  const load = Module.prototype.load;
  Module.prototype.load = function (filename) {
    load.call(this, filename);
    if (filename === file) use(this.exports);
  };
}

/**
 * The SDK applies over all the outputs of a stack reference, so one that is unknown would make all of
 * them so. Its methods still do the work, on a view that has only the output in question.
 */
function separateReferenceOutputs(sdk, methods) {
  const { Output, output, isUnknown } = require(path.join(sdk, "output"));
  const names = ["getOutput", "requireOutput", "readOutputValue"];
  if (names.some((name) => typeof methods?.[name] !== "function")) return;
  if (Output?.length !== 5 || typeof isUnknown !== "function") return;

  const isPlain = (value) => Array.isArray(value) || value?.constructor === Object;
  // In an apply, older SDKs turn an unknown into undefined, which no stored value is.
  const hasUnknown = (value) =>
    value === undefined ||
    isUnknown(value) ||
    (isPlain(value) && Object.values(value).some(hasUnknown));

  /** The outputs to look `name` up in, and whether they are known. */
  async function pick(reference, name, warns) {
    const all = await reference.outputs.promise(true);
    const key = all && !isUnknown(all) && hasUnknown(all) ? await output(name).promise() : undefined;
    if (key === undefined) return [all, await reference.outputs.isKnown];
    if (!Object.hasOwn(all, key)) return [{}, true];
    if (hasUnknown(all[key])) {
      const { log, runtime, RunError } = require(sdk);
      const subject = `the output \`${key}\` of the stack ${await reference.name.promise()}`;
      if (!runtime.isDryRun()) {
        throw new RunError(`${subject} is withheld: it takes the role \`deploy\` there`);
      }
      if (warns) log.warn(`${subject} is not known yet, so this preview gets undefined`);
    }
    return [{ [key]: all[key] }, true];
  }

  for (const method of names) {
    const original = methods[method];
    const givesValue = method === "readOutputValue";
    methods[method] = function (...args) {
      const whole = this.outputs;
      const picked = pick(this, args[givesValue ? 1 : 0], givesValue);
      const [value, isKnown] = [0, 1].map((index) => picked.then((pair) => pair[index]));
      const one = new Output(whole.resources(), value, isKnown, whole.isSecret, whole.allResources());
      return original.apply(Object.create(this, { outputs: { value: one } }), args);
    };
  }
}

/** The SDK would hand the placeholder to `apply`, or fail to read it as a number. */
function readWithheldAsUnknown(sdk, methods) {
  // A dynamic provider that uses a `Config` stores the text of its methods, so other runs keep them.
  if (!methods || !process.env.PULUMI_CONFIG?.includes(WITHHELD)) return;
  for (const name of Object.getOwnPropertyNames(methods)) {
    if (!/^(get|require)Secret/.test(name)) continue;
    const read = methods[name];
    methods[name] = function (key, options) {
      const { Output, runtime } = require(sdk);
      if (!runtime.isDryRun() || !this.get(key)?.includes(WITHHELD)) {
        return read.call(this, key, options);
      }
      const given = (value) => Promise.resolve(value);
      return new Output([], given(undefined), given(false), given(true), given([]));
    };
  }
}

function main() {
  // Keeps forks and workers from loading this file again.
  process.execArgv = process.execArgv.filter((argument) => argument !== `--require=${__filename}`);
  const sdk = take("RESMON_NODE_SDK");
  const outcomeFile = take("RESMON_OUTCOME_FILE");
  inspectWithoutColours();
  if (sdk) {
    useOneCopy(sdk);
    onceLoaded(path.join(sdk, "stackReference.js"), ({ StackReference }) =>
      separateReferenceOutputs(sdk, StackReference?.prototype),
    );
    onceLoaded(path.join(sdk, "config.js"), ({ Config }) =>
      readWithheldAsUnknown(sdk, Config?.prototype),
    );
  }
  if (take("RESMON_CONFIG_ON_STDIN")) readConfigFromStdin();
  if (outcomeFile) reportOutcome(outcomeFile, sdk);
}

main();
