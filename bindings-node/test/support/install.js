// Installing the package as its users do, in folders outside the checkout.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { daval, inRoot, required, SECRET, scratch } from "./common.js";

export const VERSION = JSON.parse(readFileSync(inRoot("package.json"))).version;

export const tool = (name) => inRoot(`bindings-node/test/node_modules/.bin/${name}`);

export function run(cwd, command, args, env = {}) {
  try {
    return execFileSync(command, args, {
      cwd,
      env: { ...process.env, ...env },
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  } catch (error) {
    assert.fail(`${error.message}\n${error.stdout}`);
  }
}

let tarballs = process.env.HOOKSEAL_TARBALLS;

/** From the folder that HOOKSEAL_TARBALLS names, else packed from the present build. */
export function tarball(name = "hookseal") {
  if (!tarballs) {
    tarballs = scratch();
    run(tarballs, process.execPath, [
      inRoot("bindings-node/build/pack.js"),
      required("HOOKSEAL_BIN"),
      tarballs,
    ]);
  }
  return join(tarballs, `${name}-${VERSION}.tgz`);
}

export function write(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A new project with these packages in it. */
export function project(...packages) {
  const folder = write(scratch(), { "package.json": "{}" });
  run(folder, "npm", ["install", "--no-audit", "--no-fund", "--no-update-notifier", ...packages]);
  return folder;
}

const { body, headers } = daval({ id: "evt_1", time: 1_800_000_000 });

/** An expression that gives "ENGINE evt_1", where `Verifier` and `engine` are imported. */
export const VERIFY = `engine.name + " " + new Verifier("daval", "${SECRET}")
  .verify(${JSON.stringify(`${body}`)}, ${JSON.stringify(headers)}, { now: 1800000000 }).id`;

export const importing = (entry = "hookseal") => `import { engine, Verifier } from "${entry}";\n`;
