// Secrets that are looked up by tenant. tests/e2e tries each adapter, and the core each limit.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { describe, test } from "node:test";
import { daval, ENGINES, gate, recorder, SECRET, serve } from "./support/common.js";

for (const [name, { Receiver, nodeHandler }] of ENGINES) {
  describe(name, () => {
    const status = async (endpoint, tenant, secret) => {
      const { body, headers } = daval({ id: "7", secret });
      const reply = endpoint.handle(body, headers, { tenant });
      // The caller may reuse its buffer at once.
      body.fill(0);
      return (await reply).status;
    };

    test("each tenant has its own secrets and its own ids", async () => {
      const secrets = new Map([
        ["7", "whsec_a"],
        ["b", ["whsec_b", Buffer.from("whsec_c")]],
        [null, "whsec_d"],
        ["bad", ""],
        ["worse", 7.5],
      ]);
      const [logger, seen] = [recorder(), []];
      const lookup = (tenant) =>
        tenant === "!" ? Promise.reject(new RangeError("down")) : secrets.get(tenant);
      const receiver = new Receiver("daval", lookup, { store: "memory:", logger });
      receiver.on("*", (event) => seen.push([event.tenant, event.dedupKey]));
      const statuses = async (...pairs) =>
        Promise.all(pairs.map((pair) => status(receiver, ...pair)));
      assert.deepEqual(
        await statuses([7, "whsec_a"], ["b", "whsec_c"], ["", "whsec_d"]),
        [200, 200, 200],
      );
      assert.deepEqual(await statuses([7, "whsec_b"], ["nobody", "whsec_a"]), [401, 401]);
      assert.deepEqual(await statuses(["!", "x"], ["bad", "x"], ["worse", "x"]), [503, 503, 503]);
      assert.match(logger.lines.join(), /RangeError: down/);
      assert.doesNotMatch(logger.lines.join(), /7\.5/);
      secrets.set("7", "whsec_rotated");
      assert.deepEqual(await statuses([7, "whsec_rotated"]), [200]);
      assert.deepEqual(new Set(seen.map(([tenant]) => tenant)), new Set(["7", "b", null]));
      assert.equal(new Set(seen.map(([, key]) => key)).size, 3);
    });

    test("the keys that handlers claim are each tenant's own", async () => {
      const [receiver, won] = [new Receiver("daval", () => SECRET, { store: "memory:" }), []];
      receiver.on("*", async (event) => {
        const claim = await receiver.claim("welcome");
        if (claim.state === "claimed" && (await claim.complete())) won.push(event.tenant);
      });
      for (const tenant of ["a", "b", "a", undefined, undefined]) {
        const { body, headers } = daval();
        assert.equal((await receiver.handle(body, headers, { tenant })).disposition, "handled");
      }
      assert.deepEqual(won, ["a", "b", null]);
      assert.equal((await receiver.claim("welcome")).state, "finished");
    });

    test("a slow lookup is shared, and holds up only its own tenant", async () => {
      const [calls, { open, opened }] = [[], gate()];
      const lookup = async (tenant) => calls.push(tenant) && (tenant === "slow" ? opened : SECRET);
      const receiver = new Receiver("daval", lookup, { store: "memory:" });
      const slow = Array.from({ length: 8 }, () => status(receiver, "slow", SECRET));
      assert.equal(await status(receiver, "other", SECRET), 200);
      open(SECRET);
      assert.deepEqual(await Promise.all(slow), Array(8).fill(200));
      assert.deepEqual(calls, ["slow", "other"]);
    });

    test("each tenant has its own verify token", async () => {
      const lookup = (tenant) => (tenant === "a" ? { secrets: "s", verifyToken: "t" } : null);
      const receiver = new Receiver("meta", lookup, { store: "memory:" });
      const url = "/?hub.mode=subscribe&hub.challenge=7&hub.verify_token=t";
      const ask = async (tenant) =>
        (await receiver.handle("", {}, { method: "GET", url, tenant })).status;
      assert.deepEqual([await ask("a"), await ask("b")], [200, 403]);
    });

    test("a tenant function that throws does not end the process", async (t) => {
      const logger = recorder();
      const receiver = new Receiver("daval", () => SECRET, { store: "memory:", logger });
      const tenant = (request) => decodeURIComponent(request.url);
      const url = await serve(t, nodeHandler(receiver, { tenant }));
      assert.equal((await fetch(`${url}/%`, daval())).status, 500);
      assert.equal((await fetch(`${url}/a`, daval())).status, 200);
      assert.match(logger.lines[0], /the tenant function failed/);
    });
  });
}

test("without AsyncLocalStorage, a claim that may be either tenant's fails its handler", () => {
  const program = `process.getBuiltinModule = undefined;
    const { ENGINES, daval, gate, SECRET, SILENT } = await import("./support/common.js");
    for (const [, { Receiver }] of ENGINES) {
      const receiver = new Receiver("daval", () => SECRET, { store: "memory:", logger: SILENT });
      const [first, second] = [gate(), gate()];
      receiver.on("*", async ({ tenant }) => {
        if (tenant === "a") return first.open(), second.opened;
        await (await receiver.claim("welcome")).complete();
      });
      const { body, headers } = daval();
      const status = async (tenant) => (await receiver.handle(body, headers, { tenant })).status;
      const other = status("a");
      await first.opened;
      const beside = await status("b");
      second.open();
      process.stdout.write(\`\${[beside, await other, await status("b")]} \`);
    }`;
  const options = { cwd: import.meta.dirname, encoding: "utf8" };
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", program], options);
  assert.equal(printed, "500,200,200 500,200,200 ");
});
