// HOOKSEAL_EXTRA_CASES names further case files, separated as the PATH is.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { delimiter } from "node:path";
import { test } from "node:test";
import { Signer, Verifier } from "hookseal";
import * as lite from "hookseal/lite";
import { ENGINES, fixture, inRoot } from "./support/common.js";
import { browserScript, launchChromium } from "./support/runtimes.js";
import { faults } from "./support/vectors.js";

const ours = readdirSync(inRoot("tests/vectors")).filter((name) => name.endsWith(".json"));
const extra = process.env.HOOKSEAL_EXTRA_CASES?.split(delimiter).filter(Boolean) ?? [];
const files = [...ours.map((name) => inRoot(`tests/vectors/${name}`)), ...extra];
const vectors = files.flatMap((path) => JSON.parse(readFileSync(path, "utf8")));

for (const [engine, hookseal] of ENGINES) {
  test(`${vectors.length} vectors pass on the ${engine} engine`, () => {
    assert.deepEqual(faults(hookseal, vectors), []);
  });

  test(`each accepted vector fails on the ${engine} engine once its body, key or time changes`, () => {
    const accepted = vectors.filter((vector) => vector.expect === "ok");
    assert.deepEqual(faults(hookseal, accepted.flatMap(changed)), []);
  });
}

function changed(vector) {
  const { scheme, secrets, headers, now } = vector;
  const isPublic = scheme === "discord" || secrets[0].startsWith("whpk_");
  const privateKey = scheme === "discord" ? "5a".repeat(32) : `whsk_${btoa("z".repeat(32))}`;
  const otherKeys = isPublic ? new Signer(scheme, privateKey).publicKeys() : ["b3RoZXIga2V5"];
  const body = Buffer.from(vector.body_b64, "base64");
  const changes = [{ secrets: otherKeys }];
  if (scheme !== "telegram") changes.push({ body_b64: btoa(`${body.toString("latin1")}x`) });
  const { timestamp } = new Verifier(scheme, secrets, {
    toleranceSeconds: vector.tolerance,
  }).verify(body, headers, { now, url: vector.url });
  if (timestamp !== null) {
    const moved = JSON.parse(JSON.stringify(headers).replaceAll(timestamp, 1_700_000_001));
    changes.push({ headers: moved, now: 1_700_000_001 });
  }
  return changes.map((change) => ({ ...vector, ...change, expect: "signature_mismatch" }));
}

test("the vectors of HMAC keys pass on hookseal/lite", () => {
  const isHmac = ({ scheme, secrets }) =>
    scheme !== "discord" && !/wh[ps]k_|ed25519|sha512/.test(JSON.stringify([scheme, secrets]));
  const hmac = vectors.filter(isHmac).filter(({ headers }) => !/v1a,/.test(headers));
  assert.ok(hmac.length > 50);
  assert.deepEqual(faults(lite, hmac), []);
});

test("the vectors pass in Chromium", async (t) => {
  const browser = await launchChromium();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.addScriptTag({ content: await browserScript(fixture("vectors-page.js")) });
  const result = await page.evaluate((cases) => bundled.run(cases), vectors);
  assert.deepEqual(result, { engine: "wasm", faults: [] });
});

test("a wrong expectation is reported", () => {
  const accepted = vectors.find((vector) => vector.expect === "ok");
  for (const change of [{ expect: "signature_mismatch" }, { id: "another" }]) {
    assert.equal(faults(lite, [{ ...accepted, ...change }]).length, 5);
  }
});
