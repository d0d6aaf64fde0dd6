import { readFileSync } from "node:fs";
import { buildLibrary, inRoot, put } from "./project.js";

/** Builds this platform's addon. A release puts the other platforms' beside it. */
export function buildAddon({ dev }) {
  const flavour = process.report.getReport().header.glibcVersionRuntime ? "-gnu" : "-musl";
  const name = `${process.platform}-${process.arch}${process.platform === "linux" ? flavour : ""}`;
  // musl's targets link statically by default, which a dynamic library cannot.
  const env = name.endsWith("musl") ? { RUSTFLAGS: "-Ctarget-feature=-crt-static" } : {};
  const profile = dev ? "dev" : "release";
  const library = buildLibrary("cargo", ["--package=hookseal-node", `--profile=${profile}`], env);
  put(inRoot("lib/addons", `${name}.node`), readFileSync(library));
}
