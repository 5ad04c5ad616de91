import { DaemonError, endpointFromEnv } from "./endpoint.js";
import type { Program } from "./pass.js";
import { Session } from "./session.js";

/**
 * Executes the program for the `resmon` command that launched this process. Exits the process if
 * the program fails. The command reports why.
 */
export async function run(program: Program): Promise<void> {
  const ticket = process.env.RESMON_TICKET;
  delete process.env.RESMON_TICKET;
  if (!ticket) {
    quit(
      "nothing launched this program, or it called `run` twice: start it with `resmon up`, or open a run with `Stack`",
    );
  }
  try {
    const session = new Session(endpointFromEnv(), program, failAtExit);
    session.send({ kind: { case: "join", value: { ticket } } });
    for await (const message of session.follow()) void message;
    const [pass] = session.passes.values();
    if (pass?.state !== "succeeded") process.exit(1);
  } catch (error) {
    if (error instanceof DaemonError) quit(error.message);
    throw error;
  }
}

/** The daemon believes a successful end only if the process also exits with 0. */
function failAtExit(): void {
  process.once("exit", () => (process.exitCode = 1));
}

function quit(message: string): never {
  console.error(`error: ${message}`);
  process.exit(1);
}
