const { existsSync } = require("node:fs");
const { join } = require("node:path");

/** The path of this platform's `hookseal` binary. */
exports.binaryPath = () => {
  const platform = `${process.platform}-${process.arch}`;
  const path = join(
    __dirname,
    "binaries",
    platform,
    process.platform === "win32" ? "hookseal.exe" : "hookseal",
  );
  if (existsSync(path)) return path;
  throw new Error(`hookseal-sender has no binary for ${platform}; install it with cargo instead`);
};
