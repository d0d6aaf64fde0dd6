// Chromium and workerd, for tests and benchmarks.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Miniflare } from "miniflare";
import { chromium } from "playwright-core";
import { build } from "../../../node_modules/esbuild/lib/main.js";

export { build };

export function launchChromium() {
  return chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
}

/** One script that sets the global `bundled` to the exports of `entry`. */
export async function browserScript(entry) {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    globalName: "bundled",
  });
  return outputFiles[0].text;
}

/** Bundles a Worker with Wrangler's conditions and its rule for wasm, and runs it in workerd. */
export async function startWorker(entry, options = {}) {
  const modules = [];
  const asModule = ({ path, resolveDir }) => {
    const name = `${modules.length}.wasm`;
    modules.push({
      type: "CompiledWasm",
      path: `/${name}`,
      contents: readFileSync(`${resolveDir}/${path}`),
    });
    return { path: `./${name}`, external: true };
  };
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: "esm",
    conditions: ["workerd", "worker", "browser"],
    plugins: [{ name: "wasm", setup: (hooks) => hooks.onResolve({ filter: /\.wasm$/ }, asModule) }],
  });
  const worker = new Miniflare({
    cf: false,
    compatibilityDate: "2024-09-23",
    modulesRoot: "/",
    modules: [{ type: "ESModule", path: "/worker.js", contents: outputFiles[0].text }, ...modules],
    ...options,
  });
  await worker.ready;
  return worker;
}
