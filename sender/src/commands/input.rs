//! Files, standard input and option values.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{HeaderName, HeaderValue};

/// Above the largest body that any provider sends, GitHub's 25 MiB.
const MAX_INPUT_BYTES: u64 = 32 << 20;

/// Longer than any provider waits, and short enough that no deadline overflows.
const MAX_WAIT_SECONDS: f64 = 3600.0;

pub(super) const STDIN: &str = "-";

/// The exact bytes of a file, or of standard input for `-`.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    read_unnamed(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Like [`read`], with errors that leave the path out, since it may be a secret typed in its place.
pub(super) fn read_unnamed(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == Path::new(STDIN) {
        ensure!(
            !io::stdin().is_terminal(),
            "nothing is piped in; name a file, or see --help"
        );
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    let length = source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        length as u64 <= MAX_INPUT_BYTES,
        "it is over the limit of 32 MiB"
    );
    Ok(bytes)
}

/// Text that nobody signs, without its byte order mark.
pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes)
        .ok()
        .context("it is not UTF-8; save it as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// Reads `--header` values. They can hold credentials, so clap, which would quote one, does not.
pub(super) fn headers(lines: &[String]) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let header = |line: &String| {
        let (name, value) = line.split_once(':')?;
        Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
    };
    let headers = lines.iter().map(header).collect::<Option<_>>();
    headers.context("write each --header as 'Name: value', on one line")
}

pub(super) fn seconds(text: &str) -> Result<Duration> {
    let seconds = text
        .trim()
        .parse()
        .ok()
        .filter(|&n| n > 0.0 && n <= MAX_WAIT_SECONDS);
    seconds
        .map(Duration::from_secs_f64)
        .context("give a number of seconds, above 0 and up to 3600")
}
