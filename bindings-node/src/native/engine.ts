// The engine of Node, Bun and Deno: the addon if it loads, else wasm.

import type { Core, Engine } from "../core.js";
import type { Ports } from "../receiving/port.js";
import type * as Wasm from "../wasm/engine.js";
import { loadAddon } from "./addon.js";
import { NativePort } from "./port.js";

const wasm = (): typeof Wasm => require("#wasm-engine");
const addon = loadAddon();
// `instanceof Error` would not do, because under Jest the error comes from another realm.
const loaded = "verify" in addon;

export const running: Engine = loaded ? { name: "native" } : { name: "wasm", loadError: addon };

export const core: Core = loaded ? addon : wasm().core;

export const ports: Ports = loaded
  ? {
      receiver: (plan) =>
        typeof plan.store === "string"
          ? new NativePort(addon, false, plan)
          : wasm().ports.receiver(plan),
      inbox: (plan) => new NativePort(addon, true, plan),
    }
  : wasm().wasmPorts(addon);
