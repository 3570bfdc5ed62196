import { lstatSync, mkdirSync, readFileSync } from "node:fs";
import { connect as connectSocket } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";

import { type Client, createClient, type Interceptor, type Transport } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { EpisodeService, OracleService } from "./gen/index.js";

export { Code, ConnectError } from "@connectrpc/connect";
export * from "./gen/index.js";

export interface ConnectOptions {
  /** The episode service's HOST:PORT. The default is $SLOTPROOF_ENV, or 127.0.0.1:50052. */
  env?: string;
  /** The oracle's HOST:PORT. The default is $SLOTPROOF_ORACLE, or 127.0.0.1:50051. */
  oracle?: string;
  /**
   * The operator's token. The default is $SLOTPROOF_TOKEN or, for an address on this machine, the
   * one in the token file of `slotproof serve`. An agent needs none.
   */
  token?: string;
  /** A PEM file of the authorities to trust. The default is $SLOTPROOF_TLS_CA, or Node's own. */
  tlsCa?: string;
}

export interface Services {
  env: Client<typeof EpisodeService>;
  oracle: Client<typeof OracleService>;
}

const LOOPBACK = /^(tls:\/\/)?(localhost|127(\.\d{1,3}){3}|\[::1\]):\d+$/;

function fileToken(): string {
  const path = process.env.SLOTPROOF_TOKEN_FILE || join(homedir(), ".slotproof", "token");
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    // An agent needs no token, and the server tells an operator who lacks one.
    return "";
  }
}

const AGENT_METHODS = ["ListTools", "TakeTurn", "TakeTurns"];

/**
 * The Unix socket that stands for a loopback port. Any user can take a free port, but nobody else
 * can listen in our own folder.
 */
function socketFor(address: string): string {
  const user = process.geteuid?.();
  const folder = `/tmp/slotproof-${user}`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const status = lstatSync(folder);
  if (!status.isDirectory() || status.uid !== user || status.mode & 0o077) {
    throw new Error(`${folder} is not a folder that only you can open; set SLOTPROOF_TOKEN`);
  }
  return join(folder, address.replace(/^(127\.0\.0\.1|localhost|\[::1\]):/, "").replace(":", "-"));
}

/**
 * Clients of both services. Each connects on its first call, and need not be closed.
 * An address that starts with tls:// is reached over TLS.
 */
export function connect(options: ConnectOptions = {}): Services {
  const { SLOTPROOF_ENV, SLOTPROOF_ORACLE, SLOTPROOF_TOKEN, SLOTPROOF_TLS_CA } = process.env;
  const token = (options.token ?? SLOTPROOF_TOKEN)?.trim();
  const transport = (address: string): Transport => {
    if (!/^(tls:\/\/)?(\[[\da-f:.]+\]|[\w.-]+):\d+$/i.test(address)) {
      throw new TypeError(`${JSON.stringify(address)} is not HOST:PORT, such as 127.0.0.1:50052`);
    }
    const authorize: Interceptor = (next) => (request) => {
      // The file is read for each call, as the server may not have made it yet.
      const sent = token || (LOOPBACK.test(address) && fileToken());
      if (sent) request.header.set("authorization", `Bearer ${sent}`);
      return next(request);
    };
    const secure = address.startsWith("tls://");
    const baseUrl = secure ? address.replace("tls:", "https:") : `http://${address}`;
    if (secure || token || !LOOPBACK.test(address)) {
      const authorities = secure && (options.tlsCa || SLOTPROOF_TLS_CA);
      const nodeOptions = authorities ? { ca: readFileSync(authorities) } : {};
      return createGrpcTransport({ baseUrl, nodeOptions, interceptors: [authorize] });
    }
    // The file's token goes only to the socket. An agent may be another user, and needs neither.
    const agent = createGrpcTransport({ baseUrl });
    const operator = createGrpcTransport({
      baseUrl,
      nodeOptions: { createConnection: () => connectSocket(socketFor(address)) },
      interceptors: [authorize],
    });
    const by = ({ name }: { name: string }) => (AGENT_METHODS.includes(name) ? agent : operator);
    return {
      unary: (method, ...rest) => by(method).unary(method, ...rest),
      stream: (method, ...rest) => by(method).stream(method, ...rest),
    };
  };
  return {
    env: createClient(EpisodeService, transport(options.env || SLOTPROOF_ENV || "127.0.0.1:50052")),
    oracle: createClient(
      OracleService,
      transport(options.oracle || SLOTPROOF_ORACLE || "127.0.0.1:50051"),
    ),
  };
}
