import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export const inRoot = (...parts) => join(ROOT, ...parts);

/** Where the wasm step leaves each module and its generated glue. */
export const WASM_OUT = inRoot("target/js");

/** Runs a tool and gives its output. Its diagnostics go to the terminal. */
export function run(command, args, env = {}) {
  try {
    return execFileSync(command, args, {
      cwd: ROOT,
      env: { ...process.env, ...env },
      stdio: ["ignore", "pipe", "inherit"],
      encoding: "utf8",
      maxBuffer: Number.POSITIVE_INFINITY,
    });
  } catch (error) {
    if (error.code === "ENOENT")
      console.error(`Building hookseal needs ${command}; please install it.`);
    // tsc's errors are on its standard output, where cargo's JSON is.
    else console.error(`${error.stdout.replace(/^\{.*\n/gm, "")}${command} failed.`);
    process.exit(1);
  }
}

/** Runs a tool that npm installed. */
export function runInstalled(script, args) {
  return run(process.execPath, [inRoot("node_modules", script), ...args]);
}

/** Builds a crate with some cargo, and gives the path of its dynamic library. */
export function buildLibrary(cargo, args, env) {
  const messages = run(cargo, ["build", "--message-format=json-render-diagnostics", ...args], env);
  return messages
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .findLast((message) => message.target?.kind.includes("cdylib") && message.filenames)
    .filenames.find((name) => /\.(so|dylib|dll|wasm)$/.test(name));
}

/** Replaces a file in one step: overwriting an addon would crash a process that has loaded it. */
export function put(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, content);
  renameSync(`${path}.${process.pid}`, path);
}
