/** The stack's config. A key with no `namespace:` belongs to the project. */

import type { ConfigValue } from "./gen/resmon/v1/monitor_pb.js";
import { secret as markSecret, type Output } from "./output.js";
import { Pass } from "./pass.js";
import { projectName } from "./program.js";

/** A plain value, if it is set. Anything but a string is JSON text. */
export function get(key: string): string | undefined {
  const value = lookUp(key);
  if (value?.secret)
    throw new Error(`config \`${key}\` is a secret: read it with \`config.secret\``);
  return value?.text;
}

/** A plain value that must be set. */
function required(key: string): string {
  return get(key) ?? missing(key, "");
}
export { required as require };

/** A value that must be set, as a secret. */
export function secret(key: string): Output<string> {
  return markSecret(lookUp(key)?.text ?? missing(key, " --secret"));
}

function lookUp(key: string): ConfigValue | undefined {
  return Pass.current().start.config[key.includes(":") ? key : `${projectName()}:${key}`];
}

function missing(key: string, flag: string): never {
  throw new Error(`config \`${key}\` is not set: run \`resmon config set${flag} ${key} VALUE\``);
}
