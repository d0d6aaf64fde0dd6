import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { inRoot } from "../support/common.js";
import { importing, project, run, VERIFY, write } from "../support/install.js";

test("npm builds and installs the last commit from its git URL", () => {
  const folder = project(`git+${pathToFileURL(inRoot(".git"))}`);
  for (const [entry, engine] of Object.entries({ hookseal: "native", "hookseal/wasm": "wasm" })) {
    write(folder, { "main.mjs": `${importing(entry)}console.log(${VERIFY});` });
    assert.equal(run(folder, process.execPath, ["main.mjs"]), `${engine} evt_1`);
  }
});
