//! Signed timestamps, in whole Unix seconds.

use crate::VerificationError;

/// ASCII digits only: no sign, space, fraction or exponent.
#[inline]
pub(crate) fn parse(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.iter().try_fold(0u64, |seconds, byte| {
        let digit = char::from(*byte).to_digit(10)?;
        seconds.checked_mul(10)?.checked_add(digit.into())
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

/// The system's time. Bare wasm has no clock, so there the host must pass the time.
#[inline]
pub(crate) fn now() -> Option<u64> {
    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return None;
    }
    Some(
        std::time::UNIX_EPOCH
            .elapsed()
            .map_or(0, |elapsed| elapsed.as_secs()),
    )
}
