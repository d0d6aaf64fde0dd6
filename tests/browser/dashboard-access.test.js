import assert from "node:assert/strict";
import { after, test } from "node:test";
import { until } from "../../bindings-node/test/support/common.js";
import { assertFitsWidth, button, launchBrowser, MARKUP, shows } from "./browser.js";
import { signIn, withDashboard } from "./sender.js";

const browser = await launchBrowser();
after(() => browser.close());

test("only the right token opens the dashboard, and signing out forgets it", () =>
  withDashboard(browser, { signedIn: false }, async ({ page, seen, sender, receiver }) => {
    await sender.register(receiver.url);
    for (const wrong of ["wrong", "contraseña 😀"]) {
      await page.reload();
      await signIn(page, wrong);
      await shows(page.getByRole("alert"), "That token is not this sender's");
      assert.ok(!(await page.content()).includes(receiver.url));
    }

    await signIn(page, `  ${sender.adminToken} `);
    await shows(page, receiver.url);
    await page.reload();
    await shows(page, receiver.url);
    assert.deepEqual(
      seen.requests.filter((url) => url.includes(sender.adminToken)),
      [],
    );
    assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });

    await button(page, "Sign out").click();
    await page.getByLabel("Admin token").waitFor();
    assert.equal(await page.evaluate(() => sessionStorage.length), 0);
  }));

test("a lost connection is reported until it is back", () =>
  withDashboard(browser, {}, async ({ page, sender, receiver }) => {
    await shows(page, "No endpoints yet");
    await page.context().setOffline(true);
    await shows(page.getByRole("alert"), "Cannot reach the sender");
    await sender.register(receiver.url);
    await page.context().setOffline(false);
    await shows(page, receiver.url);
    assert.equal(await page.getByRole("alert").count(), 0);
  }));

test("the policy refuses markup from a string, and a request to another origin", () =>
  withDashboard(browser, {}, async ({ page, seen, receiver }) => {
    const parse = page.evaluate(
      (text) => document.body.insertAdjacentHTML("beforeend", text),
      MARKUP,
    );
    await assert.rejects(parse, /TrustedHTML/);
    await assert.rejects(page.evaluate((url) => fetch(url, { mode: "no-cors" }), receiver.url));
    await until(() => seen.violations.length === 2);
    assert.deepEqual(seen.violations.splice(0), ["require-trusted-types-for", "connect-src"]);
    assert.deepEqual(receiver.requests, []);
  }));

test("long names and large or deep bodies fit a phone's width", () =>
  withDashboard(browser, { viewport: { width: 360, height: 740 } }, async (parts) => {
    const { page, sender, receiver } = parts;
    const url = `${receiver.url}/${"x".repeat(300)}`;
    await sender.call("POST", "/api/webhooks", {
      name: "N".repeat(80),
      url,
      events: ["client.created"],
    });
    receiver.answer = { status: 200, body: "[".repeat(2000) + "]".repeat(2000) };
    await sender.fire("client.created", { text: `${"long ".repeat(50_000)}the end` });
    await shows(page.getByRole("region", { name: "Request" }), "the end");
    const response = page.getByRole("region", { name: "Response" }).locator("pre");
    assert.ok((await response.textContent()).length < 50 * receiver.answer.body.length);
    await assertFitsWidth(page);
  }));
