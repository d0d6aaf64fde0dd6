import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import * as native from "hookseal";
import * as wasm from "hookseal/wasm";

assert.equal(native.engine.name, "native", native.engine.loadError);

export const ENGINES = Object.entries({ native, wasm });
export const SECRET = "whsec_dGVzdHMtb25seS1zZWNyZXQtMDEyMzQ1Njc4OQ==";
export const SILENT = { warn() {}, error() {} };

export const inRoot = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const fixture = (name) => inRoot(`bindings-node/test/fixtures/${name}`);

/** A variable that `make test-js` sets. */
export function required(name) {
  assert.ok(process.env[name], `${name} is unset; run \`make test-js\``);
  return process.env[name];
}

/** A Daval request, signed by hand. */
export function daval({
  id = randomUUID(),
  type = "quotation.approved",
  data = {},
  body,
  secret = SECRET,
  time = Math.floor(Date.now() / 1000),
} = {}) {
  const bytes = Buffer.from(body ?? JSON.stringify({ id, type, data }));
  const tag = createHmac("sha256", secret).update(`${time}.`).update(bytes).digest("hex");
  const headers = {
    "content-type": "application/json",
    "x-daval-signature": `t=${time},v1=${tag}`,
  };
  return { id, method: "POST", body: bytes, headers };
}

export async function statusOf(endpoint, { body, headers }) {
  return (await endpoint.handle(body, headers)).status;
}

/** A logger that keeps its lines. */
export function recorder() {
  const lines = [];
  const keep = (line) => lines.push(line);
  return { lines, info: keep, warn: keep, error: keep };
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export async function until(holds) {
  const deadline = Date.now() + 60_000;
  for (;;) {
    const value = await holds();
    if (value) return value;
    assert.ok(Date.now() < deadline, `gave up waiting for ${holds}`);
    await sleep(10);
  }
}

/** A folder outside the checkout that lasts as long as this process. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "hookseal-js-"));
  folders.push(folder);
  return folder;
}

const folders = [];
process.once("exit", () => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** Serves a request listener on loopback until the test ends, and gives its URL. */
export async function serve(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

/** Runs a program until the test ends. It prints JSON lines, of which the first has its `url`. */
export async function launch(t, command, args, { env, cwd } = {}) {
  const child = spawn(command, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "close");
  t.after(() => child.kill("SIGKILL"));
  const lines = [];
  createInterface(child.stdout).on("line", (line) => lines.push(JSON.parse(line)));
  await until(() => lines.length || assert.equal(child.exitCode, null, `${command} exited`));
  return { child, exited, lines, url: lines.shift().url };
}

/** A seeded source of whole numbers below a bound. */
export function seeded(seed) {
  let count = 0;
  return (bound) =>
    createHmac("sha256", String(seed)).update(String(count++)).digest().readUInt32LE() % bound;
}

const AWKWARD = [...'aZ09 .,="\\/\n\t\0<&ñí€😀\u2028\ufeff'];

export function randomText(below, longest) {
  return Array.from({ length: below(longest) }, () => AWKWARD[below(AWKWARD.length)]).join("");
}
