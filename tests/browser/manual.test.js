// Runs the commands of docs/qa.md, on free ports, and looks for the output that the page shows.
import assert from "node:assert/strict";
import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { inRoot, scratch, until } from "../../bindings-node/test/support/common.js";
import { button, launchBrowser, shows, visit } from "./browser.js";
import { signIn } from "./sender.js";

const MANUAL = readFileSync(inRoot("docs/qa.md"), "utf8");

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** The lines of each block in that language. */
function blocks(page, language) {
  const found = page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)\n\`\`\`$`, "gms"));
  return Array.from(found, ([, text]) => text.replaceAll("\\\n", "").split("\n"));
}

/** One shell. It and its jobs end at the first failed command. */
function openShell(t, options) {
  const shell = spawn("bash", ["-e"], options);
  const closed = once(shell, "close");
  let output = "";
  for (const stream of [shell.stdout, shell.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  const type = (...lines) => shell.stdin.write(`${lines.join("\n")}\n`);
  type("trap 'kill $(jobs -p)' EXIT");
  t.after(() => {
    shell.stdin.end();
    return closed;
  });

  /** Waits for a line that fits each sample, in which … stands for anything. */
  async function prints(...samples) {
    for (const sample of samples) {
      const parts = sample.split("…").map((part) => part.trim().replace(/[^\w\s]/g, "\\$&"));
      const ended = () => output.match(parts.join(".*")) || shell.exitCode !== null;
      await until(ended).catch(() => {});
      assert.match(output, new RegExp(parts.join(".*")));
    }
  }
  return { type, prints, output: () => output };
}

test("five commands lead from a checkout to a failure that is retried", async (t) => {
  const [senderPort, receiverPort] = await freePorts(2);
  const page = MANUAL.replace(
    /:(8787|3000)\b/g,
    (_, port) => `:${port === "8787" ? senderPort : receiverPort}`,
  );
  const [[install, ...start], [listen], [advance], ...others] = blocks(page, "sh");
  const [failures, success] = blocks(page, "text");
  assert.ok(1 + start.length <= 5);
  assert.deepEqual(others, []);

  // The dev profile reuses what the other tests have compiled.
  const root = scratch();
  await promisify(exec)(`${install} --debug --root '${root}'`, { cwd: inRoot("") });
  assert.ok(existsSync(join(root, "bin/hookseal")));
  const PATH = join(root, "bin") + delimiter + process.env.PATH;
  const shell = openShell(t, { cwd: root, env: { PATH } });

  shell.type(...start);
  await shell.prints(...failures);
  const [, secret] = shell.output().match(/"secret":"(.+?)"/);
  shell.type(listen.replace("whsec_…", secret));
  await shell.prints(`istening … :${receiverPort}`);
  shell.type(advance);
  await shell.prints(...success);
  assert.ok(existsSync(join(root, "hookseal-daval.db")));

  const browser = await launchBrowser();
  t.after(() => browser.close());
  await visit(browser, page.match(/open <(.+?)>/)[1], async (dashboard) => {
    await signIn(dashboard, "try-me");
    await shows(dashboard, "3 attempts");
    await button(dashboard, "Attempt 3: 200").waitFor();
  });
});
