import { rows } from "./web.js";

// Its clock ticks in milliseconds, so its rounds are longer.
export default { fetch: async () => Response.json(await rows("wasm-workerd", 50)) };
