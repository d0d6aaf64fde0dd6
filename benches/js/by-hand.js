// What a careful programmer would write without hookseal.
import { createHmac, createSecretKey, timingSafeEqual } from "node:crypto";
import { join } from "node:path";
import Database from "better-sqlite3";
import Redis from "ioredis";
import pg from "pg";
import { SECRET } from "./requests.js";

export const KEY = createSecretKey(SECRET, "utf8");

export function isGenuine(body, header, keys = [KEY]) {
  let time;
  const tags = [];
  for (const entry of header.split(",")) {
    if (entry.startsWith("t=")) time = entry.slice(2);
    else if (entry.startsWith("v1=")) tags.push(Buffer.from(entry.slice(3), "hex"));
  }
  if (!(Math.abs(Date.now() / 1000 - time) <= 300)) return false;
  return keys.some((key) => {
    const expected = createHmac("sha256", key).update(`${time}.`).update(body).digest();
    return tags.some((tag) => tag.length === 32 && timingSafeEqual(tag, expected));
  });
}

/** The verified event, or an error as every SDK throws one. */
export function parse(body, headers) {
  if (!isGenuine(body, headers["x-daval-signature"])) throw new Error("refused");
  return JSON.parse(Buffer.from(body.buffer, body.byteOffset, body.length).toString());
}

const RETENTION_SECONDS = 35 * 86_400;

/** Each store can `accept` an event durably, and `claim` and `complete` an id. */
export const STORES = {
  memory() {
    const ids = new Map();
    return {
      claim: (id) => !ids.has(id) && ids.set(id, "running"),
      complete: (id) => ids.set(id, "done"),
    };
  },

  sqlite(folder) {
    const db = new Database(join(folder, "by-hand.db"));
    db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
      CREATE TABLE events (id TEXT PRIMARY KEY, state TEXT, at INTEGER, body BLOB)`);
    const insert = db.prepare("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?)");
    const update = db.prepare("UPDATE events SET state = 'done' WHERE id = ?");
    return {
      accept: (id, body) => insert.run(id, "pending", Date.now(), body),
      claim: (id) => insert.run(id, "running", Date.now(), null).changes,
      complete: (id) => update.run(id),
    };
  },

  redis() {
    const redis = new Redis(process.env.REDIS_URL, { enableAutoPipelining: true });
    const lua = `if redis.call('SET', KEYS[1], 1, 'NX', 'EX', ${RETENTION_SECONDS}) then
      redis.call('XADD', KEYS[2], '*', 'body', ARGV[1]) end`;
    redis.defineCommand("accept", { numberOfKeys: 2, lua });
    return {
      accept: (id, body) =>
        redis.accept(id, "events", Buffer.from(body.buffer, body.byteOffset, body.length)),
      claim: (id) => redis.set(id, "running", "EX", 30, "NX"),
      complete: (id) => redis.set(id, "done", "EX", RETENTION_SECONDS),
    };
  },

  async postgres() {
    const pool = new pg.Pool({ connectionString: process.env.POSTGRES_URL, max: 16 });
    await pool.query(
      "CREATE TABLE IF NOT EXISTS events (id text PRIMARY KEY, state text, at timestamptz, body bytea)",
    );
    const insert = {
      name: "insert",
      text: "INSERT INTO events VALUES ($1, $2, now(), $3) ON CONFLICT DO NOTHING",
    };
    const update = { name: "update", text: "UPDATE events SET state = 'done' WHERE id = $1" };
    return {
      accept: (id, body) => pool.query({ ...insert, values: [id, "pending", body] }),
      claim: async (id) =>
        (await pool.query({ ...insert, values: [id, "running", null] })).rowCount,
      complete: (id) => pool.query({ ...update, values: [id] }),
    };
  },
};

export const CLIENTS = {
  memory: "a Map",
  sqlite: "better-sqlite3",
  redis: "ioredis",
  postgres: "pg",
};

/** The URL of the same store for hookseal. */
export function storeUrl(name, folder) {
  const { REDIS_URL: redis, POSTGRES_URL: postgres } = process.env;
  return { memory: "memory:", sqlite: `sqlite:${join(folder, "hookseal.db")}`, redis, postgres }[
    name
  ];
}
