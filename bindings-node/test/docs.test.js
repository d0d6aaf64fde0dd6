import assert from "node:assert/strict";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { sampleRequest } from "hookseal/testing";
import { fixture, inRoot, SECRET, scratch } from "./support/common.js";
import { run, write } from "./support/install.js";

const { body, headers } = sampleRequest("daval", SECRET, "quotation.approved");

/** What the page's examples take as given. */
const GIVEN = `import * as given from "hookseal";
  Object.assign(globalThis, {
    body: ${JSON.stringify(`${Buffer.from(body)}`)},
    headers: ${JSON.stringify(headers)},
    secret: "${SECRET}",
    inbox: new given.Inbox("daval", "${SECRET}", { store: "memory:" }),
    notify: async () => {},
  });
  const app = (await import("node:http")).createServer((_, response) => response.end()).unref();
  await new Promise((resolve) => app.listen(0, "127.0.0.1", resolve));
  const appUrl = "http://127.0.0.1:" + app.address().port;`;

const page = readFileSync(inRoot("docs/javascript.md"), "utf8");
const examples = [...page.matchAll(/^```js\n(.*?)^```/gms)].map(([, code]) => code);
assert.ok(examples.length > 5);

for (const [index, code] of examples.entries()) {
  test(`example ${index + 1} of docs/javascript.md runs`, () => {
    const folder = write(scratch(), { "example.mjs": `${GIVEN}\n${code}\nconsole.log("ran");` });
    symlinkSync(inRoot("bindings-node/test/node_modules"), join(folder, "node_modules"));
    assert.match(
      run(folder, process.execPath, ["example.mjs"], { WEBHOOK_SECRET: SECRET }),
      /ran$/,
    );
  });
}

test("the types narrow by event, and fit the frameworks' own", () => {
  const flags = [
    "--ignoreConfig",
    "--noEmit",
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "--types",
    "node",
  ];
  assert.equal(
    run(inRoot(""), inRoot("node_modules/.bin/tsc"), [...flags, fixture("types.ts")]),
    "",
  );
});
