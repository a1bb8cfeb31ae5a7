//! Size limits. Larger input is rejected or truncated.

use std::time::Duration;

use crate::{Error, Result};

/// The maximum length of a module, job, step, handler or signal code, in characters.
pub const MAX_CODE_CHARS: usize = 64;
/// The maximum length of an idempotency key, serial key, group or signal id, in characters.
pub const MAX_KEY_CHARS: usize = 255;
/// The maximum number of tags on a job or in a filter.
pub const MAX_TAGS: usize = 16;
/// The maximum number of steps in a job.
pub const MAX_STEPS: usize = 256;
/// The maximum number of members in a parallel group.
pub const MAX_MEMBERS: usize = 64;
/// The maximum number of shards in a broadcast.
pub const MAX_SHARDS: u32 = 1024;
/// The default maximum size of a payload, an output or saved progress.
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;
/// Errors and notes are truncated to this size.
pub const MAX_ERROR_BYTES: usize = 8 << 10;
/// The log of one attempt is truncated to this size.
pub const MAX_LOG_BYTES: usize = 256 << 10;
/// The maximum retry delay that a step or a `Retry-After` header can request.
pub const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);

/// Returns an error if `key` is empty, contains NUL, or exceeds [`MAX_KEY_CHARS`]. `what` names the
/// key in the error.
pub fn check_key(what: &'static str, key: &str) -> Result<()> {
    if key.is_empty() || key.contains('\0') {
        return Err(Error::Invalid(format!("{what} must not be empty or contain a NUL character")));
    }
    check_size(what, key.chars().count(), MAX_KEY_CHARS, "characters")
}

/// Returns [`Error::TooLarge`] if `size` exceeds `limit`.
pub fn check_size(what: &'static str, size: usize, limit: usize, unit: &'static str) -> Result<()> {
    if size > limit {
        return Err(Error::TooLarge { what, size, limit, unit });
    }
    Ok(())
}

/// Truncates `text` to `max_bytes` and replaces NUL, so that every database accepts it.
pub fn truncate(text: &str, max_bytes: usize) -> String {
    const ELLIPSIS: char = '…';
    let mut truncated = text[..text.floor_char_boundary(max_bytes)].replace('\0', "\u{FFFD}");
    if text.len() > max_bytes || truncated.len() > max_bytes {
        truncated
            .truncate(truncated.floor_char_boundary(max_bytes.saturating_sub(ELLIPSIS.len_utf8())));
        truncated.push(ELLIPSIS);
    }
    truncated
}

#[cfg(test)]
mod tests {
    use super::truncate;

    #[test]
    fn truncated_text_fits_limit_and_ends_on_char_boundary() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..30))
                .filter_map(|_| random.choice(['a', '订', '🎉', '\0']))
                .collect();
            let limit = random.usize(3..60);
            let truncated = truncate(&text, limit);
            let sanitized = text.replace('\0', "\u{FFFD}");
            assert!(truncated.len() <= limit);
            assert!(sanitized.starts_with(truncated.trim_end_matches('…')));
            assert_eq!(truncated == sanitized, sanitized.len() <= limit);
        }
    }
}
