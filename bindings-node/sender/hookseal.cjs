#!/usr/bin/env node
const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { binaryPath } = require("./binary.cjs");

function fail(error) {
  console.error(`hookseal: ${error.message}`);
  process.exit(2);
}

process.on("uncaughtException", fail);
const child = spawn(binaryPath(), process.argv.slice(2), { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
