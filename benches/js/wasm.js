import { fileURLToPath } from "node:url";
import {
  browserScript,
  launchChromium,
  startWorker,
} from "../../bindings-node/test/support/runtimes.js";
import { print } from "./harness.js";
import { rows } from "./web.js";

const entry = fileURLToPath(new URL("web.js", import.meta.url));

print(await rows("wasm-node", 30));

const browser = await launchChromium();
const page = await browser.newPage();
// WebCrypto needs a secure origin. The page is answered here, so nothing is dialled.
await page.route("**", (route) => route.fulfill({ contentType: "text/html", body: "" }));
await page.goto("http://localhost/");
await page.addScriptTag({ content: await browserScript(entry) });
print(await page.evaluate(() => bundled.rows("wasm-chromium", 30)));
await browser.close();

const worker = await startWorker(fileURLToPath(new URL("worker.js", import.meta.url)));
print(await (await worker.dispatchFetch("http://localhost/")).json());
await worker.dispose();
