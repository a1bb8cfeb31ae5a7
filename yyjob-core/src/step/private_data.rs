//! Removes recognizable private data from the text of an error.

use super::redactor::MASK;

/// The prefixes of the serde messages that quote the rejected value.
const SERDE_PREFIXES: [&str; 3] = ["invalid type: ", "invalid value: ", "unknown variant "];
const MAX_CARD_DIGITS: usize = 19;

/// Removes the value that a serde message in `error` quotes.
pub(super) fn remove_serde_value(error: &str) -> String {
    let mut error = error.to_owned();
    if let Some(start) = SERDE_PREFIXES.iter().filter_map(|prefix| error.find(prefix)).min()
        && let Some(quote_offset) = error[start..].find(['"', '`'])
        && let Some(end) = error.rfind(", expected ")
        && start + quote_offset < end
    {
        error.replace_range(error[..start + quote_offset].trim_end().len()..end, "");
    }
    error
}

/// Replaces each payment card number, which may be grouped by spaces or hyphens, with [`MASK`].
pub(super) fn mask_card_numbers(text: &str) -> String {
    let mut masked = String::new();
    let mut remainder = text;
    while let Some(start) = remainder.find(|c: char| c.is_ascii_digit()) {
        let (prefix, candidate) = remainder.split_at(start);
        masked.push_str(prefix);
        if let Some(length) = find_card_number_length(candidate.as_bytes()) {
            masked.push_str(MASK);
            remainder = &candidate[length..];
        } else {
            remainder = candidate.trim_start_matches(|c: char| c.is_ascii_digit());
            masked.push_str(&candidate[..candidate.len() - remainder.len()]);
        }
    }
    masked + remainder
}

/// Returns the length of the longest card number at the start of `text`.
fn find_card_number_length(text: &[u8]) -> Option<usize> {
    let mut digits = Vec::new();
    let mut length = None;
    for (index, byte) in text.iter().enumerate() {
        let is_before_digit = text.get(index + 1).is_some_and(u8::is_ascii_digit);
        match byte {
            b'0'..=b'9' if digits.len() < MAX_CARD_DIGITS => digits.push(byte - b'0'),
            b' ' | b'-' if is_before_digit => {}
            _ => break,
        }
        if !is_before_digit && is_card_number(&digits) {
            length = Some(index + 1);
        }
    }
    length
}

fn is_card_number(digits: &[u8]) -> bool {
    // Only UnionPay's prefix is accepted above 16 digits, where job ids would also match.
    let has_card_format =
        matches!((digits.len(), digits), (14..=16, [2..=6, ..]) | (17.., [6, 2, ..]));
    let luhn_terms = digits.iter().rev().enumerate().map(|(index, &digit)| {
        let term = u32::from(digit) << (index % 2);
        term / 10 + term % 10
    });
    has_card_format && luhn_terms.sum::<u32>().is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use super::{mask_card_numbers, remove_serde_value};

    #[test]
    fn only_card_numbers_are_masked() {
        for (text, expected) in [
            ("卡4111111111111111。", "卡***。"),
            ("order 7 4111-1111-1111-1111 12/30", "order 7 *** 12/30"),
            ("3782 822463 10005", "***"),
            ("6205500000000000004", "***"),
        ] {
            assert_eq!(mask_card_numbers(text), expected);
        }
        let other_numbers = "4111111111111112, job 3772540477440123456, 2027-01-02 09:30";
        assert_eq!(mask_card_numbers(other_numbers), other_numbers);
    }

    #[test]
    fn serde_value_is_removed_after_any_context() {
        let error = r#"in `reply`: invalid type: string "a, expected b", expected u32"#;
        assert_eq!(remove_serde_value(error), "in `reply`: invalid type: string, expected u32");
        assert_eq!(remove_serde_value("missing field `id`"), "missing field `id`");
    }
}
