//! Parses and range-checks durations.

use std::time::Duration;

use yyjob_common::Error;

use super::quote;

/// 100 years. Keeps `timestamp + duration` far from overflow, in Rust and in SQL.
const MAX_DURATION: Duration = Duration::from_secs(36_525 * 86_400);
const MAX_TEXT_BYTES: usize = 64;
const MAX_NUMBER_DIGITS: usize = 10;

/// Parses a duration with units, such as `500ms`, `90s`, `1h 30m` or `30d`, of at most 100 years.
///
/// Every number except a lone `0` requires a unit. The unit `M` is rejected as ambiguous.
///
/// # Errors
///
/// Returns [`Error::Invalid`] with a message that quotes `text` and gives the expected format.
///
/// ```
/// use std::time::Duration;
/// use yyjob_core::config::parse_duration;
///
/// assert_eq!(parse_duration("1m 30s")?, Duration::from_secs(90));
/// assert!(parse_duration("90").is_err());
/// # Ok::<(), yyjob_core::Error>(())
/// ```
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    const OUT_OF_RANGE: &str =
        "is out of range; the maximum is 100 years, with up to 10 digits per number";
    let text = text.trim();
    let reject = |reason| Err(Error::Invalid(format!("{} {reason}", quote(text))));
    // humantime parses `1 5m` as 15 minutes.
    if has_adjacent_numbers(text) {
        return reject("has a number without a unit; add a unit to each number");
    }
    // humantime panics if the sum reaches 2^64 seconds.
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    if text.len() > MAX_TEXT_BYTES || numbers.any(|number| number.len() > MAX_NUMBER_DIGITS) {
        return reject(OUT_OF_RANGE);
    }
    match humantime::parse_duration(text) {
        // humantime parses `5M` as five months.
        Ok(_) if text.contains('M') => reject("is ambiguous; use `m` for minutes or `d` for days"),
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => reject(OUT_OF_RANGE),
        Err(_) => reject("is not a duration; write a number and a unit, such as 500ms, 90s or 2h"),
    }
}

/// Formats `duration` for [`parse_duration`]. The largest unit is the day, because humantime's
/// months and years are averages, in which `31d` is `1month 13h 26m 24s`.
pub(crate) fn format_duration(duration: Duration) -> String {
    const DAY_SECONDS: u64 = 86_400;
    let day_count = duration.as_secs() / DAY_SECONDS;
    let remainder = duration - Duration::from_secs(day_count * DAY_SECONDS);
    match day_count {
        0 => humantime::format_duration(remainder).to_string(),
        _ if remainder.is_zero() => format!("{day_count}d"),
        _ => format!("{day_count}d {}", humantime::format_duration(remainder)),
    }
}

fn has_adjacent_numbers(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let tokens = text.split_whitespace();
    let mut pairs = tokens.clone().zip(tokens.skip(1));
    pairs.any(|(left, right)| left.ends_with(is_digit) && right.starts_with(is_digit))
}

/// Checks that `value` is between `min` and 100 years. `label` names the value in the error.
pub(crate) fn validate_duration(label: &str, value: Duration, min: Duration) -> Result<(), String> {
    if (min..=MAX_DURATION).contains(&value) {
        return Ok(());
    }
    let [value, min] = [value, min].map(format_duration);
    Err(format!("{label} `{value}` is out of range; expected {min} to 100 years"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_durations_with_units() {
        for (text, millis) in [("0", 0), (" 500ms ", 500), ("1h 30m", 5_400_000), ("1.5s", 1500)] {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_millis(millis));
        }
    }

    #[test]
    fn formatted_duration_uses_no_months_or_years() {
        for text in ["500ms", "1h 30m", "31d", "400d 2h"] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
    }

    #[test]
    fn rejects_unitless_ambiguous_and_out_of_range_durations() {
        for text in ["", "90", "5M", "1 5m", "-1s", "101y", "18446744073709551615s 1000ms"] {
            assert!(parse_duration(text).unwrap_err().to_string().contains(&format!("`{text}`")));
        }
    }
}
