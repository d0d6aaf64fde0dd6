import { join } from "node:path";
import { required, scratch } from "./common.js";

export const STORES = {
  memory: () => "memory:",
  sqlite: () => `sqlite:${join(scratch(), "hooks.db")}`,
  redis: () => required("REDIS_URL"),
  postgres: () => required("POSTGRES_URL"),
};
