//! Range checks for numeric settings. `label` names the value in the error message.

use std::{fmt::Display, time::Duration};

/// The store has millisecond precision, so a shorter duration would be stored as zero.
pub(super) const MIN_DURATION: Duration = Duration::from_millis(1);

/// Checks that `value` is in `1..=max`.
pub(super) fn validate_positive<N>(label: &str, value: N, max: N) -> Result<(), String>
where
    N: PartialOrd + Display + From<u8>,
{
    if value < N::from(1) || value > max {
        return Err(format!("{label} `{value}` is out of range; expected 1 to {max}"));
    }
    Ok(())
}

pub(super) fn validate_count(label: &str, count: usize, max: usize) -> Result<(), String> {
    if count > max {
        return Err(format!("{label} {count} exceeds the limit of {max}; remove some entries"));
    }
    Ok(())
}
