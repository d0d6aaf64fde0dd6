//! Signed timestamps, in whole Unix seconds.

use crate::VerificationError;

/// ASCII digits only: no sign, space, fraction or exponent.
#[inline]
pub(crate) fn parse(text: &[u8]) -> Option<u64> {
    // Nineteen digits cannot overflow.
    if !(1..=19).contains(&text.len()) {
        return None;
    }
    text.iter().try_fold(0, |seconds, &digit| {
        Some(seconds * 10 + u64::from(char::from(digit).to_digit(10)?))
    })
}

/// Checks both directions, bounds included.
#[inline]
pub(crate) fn check(
    signed: u64,
    now: u64,
    tolerance_seconds: u64,
) -> Result<(), VerificationError> {
    match signed.abs_diff(now) {
        gap if gap <= tolerance_seconds => Ok(()),
        age_seconds if signed < now => Err(VerificationError::TimestampTooOld {
            age_seconds,
            tolerance_seconds,
        }),
        ahead_seconds => Err(VerificationError::TimestampTooNew {
            ahead_seconds,
            tolerance_seconds,
        }),
    }
}

/// The system's time in Unix seconds. Bare wasm has no clock, so there the host must pass the time.
#[inline]
#[cfg_attr(
    not(feature = "bindings"),
    expect(unreachable_pub, reason = "exported to bindings")
)]
pub fn now() -> Option<u64> {
    cfg_select! {
        // Whole seconds need no more than the kernel's last tick, which is far cheaper to read.
        target_os = "linux" => {
            let time = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
            Some(time.tv_sec.try_into().unwrap_or(0))
        }
        all(target_family = "wasm", target_os = "unknown") => None,
        _ => Some(std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs())),
    }
}
