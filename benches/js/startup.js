// From a new process's first line to its first verified request.
import { execFileSync } from "node:child_process";
import { interleave, ours, peer, print } from "./harness.js";
import { pool, SECRET } from "./requests.js";

const given = JSON.stringify({
  secret: SECRET,
  daval: pool("daval", 1024)(0),
  standard: pool("standard", 1024)(0),
});
const hookseal = (name) =>
  `new (await import("${name}")).Verifier("daval", secret).verify(daval.text, daval.headers)`;
const standard = (name) =>
  `new (await import("${name}")).Webhook(secret).verify(standard.text, standard.headers)`;
const stripe = `(await import("stripe")).default.webhooks.constructEvent(daval.text, daval.headers["x-daval-signature"], secret)`;

function milliseconds({ run }) {
  const script = `const { secret, daval, standard } = ${given};
    const start = performance.now(); ${run}; console.log(performance.now() - start)`;
  return Number(
    execFileSync(process.execPath, ["--input-type=module", "-e", script], {
      cwd: new URL(".", import.meta.url),
    }),
  );
}

const peers = [
  peer("standardwebhooks", standard("standardwebhooks")),
  peer("svix", standard("svix")),
  peer("stripe", stripe),
];
for (const [name, entry] of [
  ["node", "hookseal"],
  ["wasm-node", "hookseal/wasm"],
]) {
  const labels = {
    suite: "start-up",
    interface: name,
    case: "import and first verify",
    unit: "ms",
  };
  print(await interleave(labels, [ours(hookseal(entry)), ...peers], milliseconds));
}
