// The conformance scenarios: see conformance.py.

import { setTimeout as sleep } from "node:timers/promises";

import * as resmon from "resmon";
import { Resource, text } from "resmon";

const [VALUE, FILE] = ["resmon:local:Value", "resmon:local:File"];
const [COMMAND, RANDOM] = ["resmon:local:Command", "resmon:local:Random"];

class Site extends resmon.Component<{ page: { title: string } }> {
  constructor(name: string) {
    super("test:index:Site", name);
    this.close({ page: new Resource(VALUE, "page", { title: "home" }, { parent: this }) });
  }
}

function logged(name: string, options?: resmon.Options) {
  const inputs = {
    create: `echo create ${name} >>log`,
    delete: `sleep 0.2; echo delete ${name} >>log`,
  };
  new Resource(COMMAND, name, inputs, options);
}

function keep(_?: unknown) {
  new Resource(FILE, "keep", { path: "keep.txt", content: "precious" });
}

function throws(): never {
  throw new Error("boom");
}

const scenarios: Record<string, resmon.Program> = {
  values() {
    const source = resmon.ref(VALUE, "source").out;
    new Resource(VALUE, "reader", {
      port: source.rules[1].port,
      dotted: source.tags["a.b"],
      absent: source.nothing.optional(),
      url: text`http://${source.host}:${source.get("rules", 0, "port")}/`,
      json: resmon.toJson({ z: source.rules[0], a: [true, null] }),
      login: resmon.concat("admin:", resmon.config.secret("password")),
      name: resmon.generatedName("web"),
      omitted: undefined,
    });
    new Resource(VALUE, "source", {
      host: "héllo ☃",
      rules: [{ port: 80 }, { port: 443 }],
      tags: { "a.b": "c" },
      numbers: [0, -1, 1.5, 2n ** 53n + 1n, 2n ** 64n - 1n],
      empty: [null, "", [], {}, false],
      hidden: resmon.secret("s3cret"),
    });
    resmon.exportOutputs({
      greeting: resmon.config.require("greeting"),
      fallback: resmon.config.get("unset") ?? "default",
      stack: `${resmon.projectName()}/${resmon.stackName()}`,
      hidden: source.hidden,
      big: source.numbers[4],
    });
    resmon.warn("mind the gap"); // line: warning
  },

  cycle() {
    const later = resmon.deferred(resmon.ref(FILE, "b").out.absolute_path, "none");
    const a = new Resource(FILE, "a", { path: "a.txt", content: later });
    new Resource(FILE, "b", { path: "b.txt", content: a.out.absolute_path });
  },

  components() {
    const early = resmon.ref(VALUE, "page", { parent: resmon.ref("test:index:Site", "site") });
    const site = new Site("site");
    new Resource(VALUE, "visitor", { nested: site.out.page.title, direct: early.out.title });
    new Resource(VALUE, "last", {}, { dependsOn: [site] });
  },

  providers() {
    const providers = [new resmon.Provider("tf-local", "explicit")];
    const given = resmon.data("local_file", "given", { filename: "given.txt" }, { providers });
    const inputs = { filename: "copy.txt", content: given.out.content };
    new Resource("local_file", "copy", inputs, { providers });
    new Resource("null_resource", "pinned", {}, { providerVersion: "3.3.0" });
    resmon.exportOutputs({ size: resmon.external(FILE, "theirs", "given.txt").out.size });
  },

  reader() {
    resmon.exportOutputs({ theirs: resmon.outputsOf("organization/conformance/dev").greeting });
  },

  options() {
    const base = new Resource(VALUE, "base");
    const options: resmon.Options = {
      dependsOn: [base],
      protect: true,
      retainOnDelete: true,
      deletedWith: base,
      replaceWith: [base],
      replacementTrigger: "v1",
      ignoreChanges: ["a"],
      replaceOnChanges: ["b"],
      deleteBeforeCreate: true,
      secretOutputs: ["c"],
      timeouts: { create: 60, update: 120, delete: 180 },
    };
    new Resource(VALUE, "tuned", { a: 1, b: 2, c: 3 }, options);
    new Resource(RANDOM, "imported", { length: 4 }, { importId: "abcd" });
  },

  before() {
    logged("marked");
    logged("awaited");
    new Resource(VALUE, "old-name");
    new Resource(VALUE, "swapped", {}, { replacementTrigger: 1 });
  },

  after() {
    resmon.deleteFirst("mark*");
    logged("successor", { afterDeleteOf: ["awaited"] });
    new Resource(VALUE, "new-name", {}, { aliases: [`${VALUE}::old-name`] });
    new Resource(VALUE, "swapped", {}, { replacementTrigger: 2, deleteBeforeReplace: true });
  },

  callbacks() {
    const word = new Resource<{ stdout: string }>(COMMAND, "word", { create: "echo quiet" });
    const inputs = { big: 2n ** 53n + 1n, pin: resmon.secret(1234) };
    const numbers = new Resource<resmon.Resolved<typeof inputs>>(VALUE, "numbers", inputs);
    const loud = word.out.stdout.apply((quiet) => quiet.toUpperCase());
    const inner = loud.apply(async (name) => {
      await sleep(50);
      return new Resource(VALUE, `inner-${name}`, { n: 7 }).out.n;
    });
    new Resource(VALUE, "shout", { text: loud });
    new Resource(VALUE, "computed", {
      inner,
      next: numbers.out.big.apply((big) => big + 2n),
      pin: numbers.out.pin.apply((pin) => pin + 1),
    });
  },

  leaks() {
    const inputs = { secret: true, length: 24 };
    const password = new Resource<{ result: string }>(RANDOM, "password", inputs).out.result;
    password.apply((text) => void new Resource(VALUE, "app", { url: `db://app:${text}@db` }));
  },

  pin() {
    new Resource(VALUE, "lock", { pin: resmon.config.secret("pin").apply(BigInt) });
  },

  "dry-run"() {
    new Resource(VALUE, "mode", { dry: resmon.isDryRun() });
  },

  skipped() {
    const fresh = new Resource(COMMAND, "fresh", { create: "echo new" });
    fresh.out.stdout.apply(keep); // line: skipped
  },

  many() {
    for (let index = 0; index < 10_000; index++) new Resource(VALUE, `v${index}`, { index });
  },

  keep,
  throws,
  exits: () => process.exit(0),
  "callback-throws": () => new Resource(VALUE, "v", { n: 1 }).out.n.apply(throws),

  "failed-source"() {
    const broken = new Resource(COMMAND, "broken", { create: "exit 3" });
    new Resource(VALUE, "reader", { text: broken.out.stdout.apply(throws) });
  },

  "missing-path"() {
    const source = new Resource(VALUE, "source", { present: 1 });
    new Resource(VALUE, "reader", { n: source.out.absent }); // line: missing-path
  },

  deadlock() {
    const own = resmon.ref(VALUE, "v").out.n.apply((n: number) => n); // line: deadlock
    new Resource(VALUE, "v", { n: own });
  },

  "loses-daemon"() {
    new Resource(COMMAND, "killer", { create: 'kill -KILL "$DAEMON"' }).out.stdout.apply(String);
  },

  "plain-secret": () => resmon.config.require("password"),

  stringifies() {
    new Resource(VALUE, "reader", { text: `id: ${new Resource(VALUE, "v").id}` }); // line: stringifies
  },

  "stray-error"() {
    // A handler of the host's must not turn the rejection into a success.
    process.on("unhandledRejection", () => {});
    void Promise.reject(new Error("boom"));
  },

  forgets() {
    const pause = () => sleep(60_000, undefined, { ref: false });
    ["keep"].forEach(async () => keep(await pause())); // line: forgets
  },

  swallows() {
    try {
      new Resource(FILE, "keep", { path: "keep.txt", content: NaN });
    } catch {
      // Carries on without it.
    }
  },

  late: () => void setTimeout(keep, 500),
  "never-settles": () => new Promise(() => {}),

  async "awaits-callback"() {
    const word = new Resource(COMMAND, "word", { create: "echo quiet" });
    const value = await new Promise((resolve) => word.out.stdout.apply(resolve));
    resmon.exportOutputs({ value });
  },
};

function report({ kind }: resmon.Event) {
  if (kind.case !== "step" || kind.value.status !== resmon.StepStatus.DONE) return;
  if (kind.value.action === resmon.Action.CREATE) console.log("created", kind.value.urn);
}

async function operate(program: resmon.Program, operation: string) {
  const stack = new resmon.Stack("conformance", "dev", {
    config: { greeting: "hello" },
    secretConfig: { password: "hunter2" },
    onEvent: report,
  });
  switch (operation) {
    case "up":
      return stack.up(program);
    case "preview":
      return stack.preview(program);
    case "decline":
      return stack.up(program, { confirm: (counts) => counts.create === 0n });
    case "delete-first":
      return stack.up(program, { skipPreview: true, deleteBeforeCreate: true });
    case "move": {
      const policies = [{ scope: "tf-aws", harmlessSettings: ["profile"] }];
      return stack.up(program, { refresh: false, providerChange: "move", policies });
    }
    case "same-place":
      return stack.up(program, { refresh: true, providerChange: "same-place" });
    case "planned":
      return stack.up(program, { plan: (await stack.preview(program, { savePlan: true })).plan });
    case "refresh":
      return stack.refresh();
    default:
      return stack.destroy();
  }
}

const [scenario, operation] = process.argv.slice(2);
if (operation === undefined) {
  await resmon.run(scenarios[scenario]);
} else {
  try {
    const { counts, outputs } = await operate(scenarios[scenario], operation);
    console.log(`create=${counts.create} delete=${counts.delete} refresh=${counts.refresh}`);
    console.log("greeting:", outputs.greeting);
  } catch (error) {
    if (!(error instanceof resmon.RunError || error instanceof resmon.DaemonError)) throw error;
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  }
}
