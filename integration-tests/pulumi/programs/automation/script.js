// Makes the calls of Node's Automation API that come on standard input, one to a line.
// They are spelled as in Python, so that one test drives both.
const readline = require("readline");
const { CommandError, LocalWorkspace } = require("@pulumi/pulumi/automation");

const [workDir, inlineFile] = process.argv.slice(2);
let stack;

// Standard output is for the replies.
console.log = console.error;

const camel = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

async function inline() {
  delete require.cache[require.resolve(inlineFile)];
  return require(inlineFile);
}

function openStack(method, stackName) {
  const source = inlineFile ? { projectName: "shop", program: inline } : { workDir };
  return LocalWorkspace[method]({ stackName, ...source }, { workDir });
}

function call(target, method, args, options) {
  if (method === "importResources") return target.import(options);
  const positional = /Config$|^history$|^removePlugin$/.test(method);
  return target[method](...args, ...(positional ? Object.values(options) : [options]));
}

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [receiver, method, args, given] = JSON.parse(line);
    const options = Object.fromEntries(Object.entries(given).map(([key, it]) => [camel(key), it]));
    const reply = { events: [] };
    if (options.onEvent) options.onEvent = (event) => reply.events.push(event);
    try {
      if (receiver === "open") {
        stack = await openStack(camel(method), ...args);
      } else {
        const target = receiver === "stack" ? stack : stack.workspace;
        reply.result = await call(target, camel(method), args, options);
      }
    } catch (error) {
      if (!(error instanceof CommandError)) throw error;
      Object.assign(reply, { error: error.name, message: error.message });
    }
    process.stdout.write(JSON.stringify(reply) + "\n");
  }
}

main();
