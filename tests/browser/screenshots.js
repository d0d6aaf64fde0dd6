// Takes the pictures in docs/images.
import { pathToFileURL } from "node:url";
import { inRoot } from "../../bindings-node/test/support/common.js";
import { button, launchBrowser, shows, visit } from "./browser.js";
import { withDashboard } from "./sender.js";

const browser = await launchBrowser(["--disable-lcd-text"]);

await withDashboard(browser, { viewport: { width: 1280, height: 860 } }, async (parts) => {
  const { page, sender, receiver } = parts;
  const add = (name, path, events) =>
    sender.call("POST", "/api/webhooks", { name, url: new URL(path, receiver.url), events });
  await add("WhatsApp bot", "/bot", ["quotation.created", "quotation.approved"]);
  await add("CRM sync", "/crm", ["client.created", "client.updated", "route.updated"]);
  for (const type of ["client.created", "quotation.created", "client.updated", "route.updated"]) {
    await sender.fire(type);
  }
  await sender.advance(0);
  receiver.answer = { status: 503, body: '{"error":"the database is restarting"}' };
  await sender.fire("quotation.approved");
  await sender.advance(60);
  await sender.advance(300);
  await button(page, "Attempt 3: 503").waitFor();
  await page.mouse.move(0, 0);
  await page.screenshot({ path: inRoot("docs/images/dashboard.png") });
});

const showPlayground = async (page) => {
  await button(page, "Parsed too early").click();
  await shows(page, "body_reserialised");
  await page.screenshot({ path: inRoot("docs/images/playground.png") });
};
const playground = pathToFileURL(inRoot("dist/playground/index.html")).href;
await visit(browser, playground, showPlayground, { viewport: { width: 1100, height: 690 } });

await browser.close();
