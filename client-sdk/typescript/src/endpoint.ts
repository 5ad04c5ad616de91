import { readFileSync } from "node:fs";
import * as net from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import * as tls from "node:tls";

import { Code, ConnectError, type Interceptor, type Transport } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";

/** Where a daemon listens, and what it takes to be let in. */
export interface Endpoint {
  /** `unix:PATH`, `http://HOST:PORT` or `https://HOST:PORT`. */
  address: string;
  /** Sent over TCP only. */
  token?: string;
  /** A PEM file of the authorities to trust, in place of Node's. */
  tlsCa?: string;
}

/** The daemon could not be reached, refused the call, or went away. */
export class DaemonError extends Error {
  override name = "DaemonError";
}

/** @internal */
export function endpointFromEnv(): Endpoint {
  const { RESMON_ADDR, RESMON_HOME, RESMON_TOKEN, RESMON_TOKEN_FILE, RESMON_TLS_CA } = process.env;
  const address =
    RESMON_ADDR || `unix:${join(RESMON_HOME || join(homedir(), ".resmon"), "resmon.sock")}`;
  if (address.startsWith("unix:")) return { address };
  const token = RESMON_TOKEN || (RESMON_TOKEN_FILE && read(RESMON_TOKEN_FILE, "RESMON_TOKEN_FILE"));
  return { address, token, tlsCa: RESMON_TLS_CA };
}

// A run can be silent for as long as a database takes to start, which middleboxes take for dead.
const KEEPALIVE_MS = 30_000;
const CONNECT_TIMEOUT_MS = 20_000;
// In messages, of which each level of a value takes two. The daemon enforces the real limit.
const MAX_DEPTH = 2_000;

/** @internal */
export class Connection {
  readonly transport: Transport;
  socket: net.Socket | undefined;
  readonly #address: string;
  readonly #sessions: Http2SessionManager;

  constructor(endpoint: Endpoint) {
    const path = /^unix:(?:\/\/)?(.+)/s.exec(endpoint.address)?.[1];
    const url = path ? new URL("http://localhost") : parse(endpoint.address);
    const interceptors = path || !endpoint.token ? [] : [bearer(url, endpoint.token.trim())];
    const dial = path ? () => net.connect(path) : dialer(url, endpoint.tlsCa);
    const createConnection = () => (this.socket = dial());
    this.#address = endpoint.address;
    this.#sessions = new Http2SessionManager(url, undefined, { createConnection });
    const settings = { baseUrl: url.origin, sessionManager: this.#sessions, interceptors };
    this.transport = createGrpcTransport({
      ...settings,
      binaryOptions: { recursionLimit: MAX_DEPTH },
    });
  }

  close(): void {
    this.#sessions.abort();
    this.socket?.destroy();
  }

  explain(reason: unknown): DaemonError {
    const { code, rawMessage, cause } = ConnectError.from(reason);
    let advice = "check that `resmon serve` is running there";
    if (code === Code.Unauthenticated) {
      advice = "set RESMON_TOKEN or RESMON_TOKEN_FILE to its token";
    } else if (!cause && !this.socket?.readableEnded && code !== Code.Unavailable) {
      return new DaemonError(rawMessage);
    } else if (this.#address.startsWith("https:")) {
      advice += ", and that RESMON_TLS_CA names the authority of its certificate";
    }
    return new DaemonError(`cannot use the daemon at ${this.#address} (${rawMessage}): ${advice}`);
  }
}

function parse(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && ["http:", "https:"].includes(url.protocol) && url.pathname === "/") return url;
  throw new DaemonError(
    `"${address}" is not a daemon's address: set RESMON_ADDR to \`unix:PATH\`, \`http://HOST:PORT\` or \`https://HOST:PORT\``,
  );
}

function dialer(url: URL, tlsCa: string | undefined): () => net.Socket {
  const secure = url.protocol === "https:";
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const port = Number(url.port || (secure ? 443 : 80));
  const ca = secure && tlsCa ? read(tlsCa, "RESMON_TLS_CA") : undefined;
  const servername = net.isIP(host) ? undefined : host;
  return () => {
    const socket = secure
      ? tls.connect({ host, port, ca, servername, ALPNProtocols: ["h2"] })
      : net.connect({ host, port });
    const giveUp = () => socket.destroy(new Error("timed out"));
    const timer = setTimeout(giveUp, CONNECT_TIMEOUT_MS).unref();
    socket.once(secure ? "secureConnect" : "connect", () => clearTimeout(timer));
    return socket.setKeepAlive(true, KEEPALIVE_MS);
  };
}

function bearer(url: URL, token: string): Interceptor {
  if (url.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) {
    throw new DaemonError(
      `the token would travel to ${url.origin} unencrypted: beyond loopback, use \`https://\``,
    );
  }
  if (!/^[ -~]*$/.test(token)) {
    throw new DaemonError("the token must be one line of printable ASCII: check RESMON_TOKEN");
  }
  return (next) => (request) => {
    request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
}

function read(file: string, variable: string): string {
  try {
    // A file that was joined from several may have a byte-order mark before each part.
    return readFileSync(file, "utf8").replaceAll("\ufeff", "");
  } catch (cause) {
    throw new DaemonError(`cannot read ${file} (${variable}): ${String(cause)}`, { cause });
  }
}
