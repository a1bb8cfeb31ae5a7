//! Pretty-prints JSON without parsing its numbers, which would round them.

/// Maximum indentation depth, which bounds the output size.
const MAX_INDENT_DEPTH: usize = 12;

/// `json` must be valid.
pub fn pretty_print(json: &str) -> String {
    let mut text = String::new();
    let mut depth = 0_usize;
    let mut previous = ' ';
    let mut in_string = false;
    let mut is_escaped = false;
    let mut token_start = 0;
    for current in json.chars() {
        if in_string {
            in_string = is_escaped || current != '"';
            is_escaped = !is_escaped && current == '\\';
            text.push(current);
            if !in_string {
                decode_unicode_escapes(&mut text, token_start);
            }
            continue;
        }
        if current.is_whitespace() {
            continue;
        }
        let follows_opener = matches!(previous, '{' | '[');
        let is_closer = matches!(current, '}' | ']');
        depth = (depth + usize::from(follows_opener)).saturating_sub(usize::from(is_closer));
        if follows_opener != is_closer || previous == ',' {
            text.push('\n');
            text.extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT_DEPTH)));
        } else if previous == ':' {
            text.push(' ');
        }
        token_start = text.len();
        text.push(current);
        previous = current;
        in_string = current == '"';
    }
    text
}

/// Decodes the Unicode escapes in the JSON string at `text[start..]`. Some serializers escape all
/// non-ASCII characters.
fn decode_unicode_escapes(text: &mut String, start: usize) {
    let escaped = text.get(start..).filter(|string| string.contains("\\u"));
    if let Some(Ok(value)) = escaped.map(serde_json::from_str::<serde_json::Value>) {
        text.truncate(start);
        text.push_str(&value.to_string());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::pretty_print;

    fn generate_value(random: &mut fastrand::Rng, depth: u32) -> Value {
        let generate_text = |random: &mut fastrand::Rng| -> String {
            (0..random.usize(..5))
                .filter_map(|_| random.choice("\\\"{],: 订\n".chars().collect::<Vec<_>>()))
                .collect()
        };
        let size = random.usize(..4);
        match random.u32(..if depth == 0 { 2 } else { 4 }) {
            0 => json!(random.i64(..)),
            1 => json!(generate_text(random)),
            2 => (0..size).map(|_| generate_value(random, depth - 1)).collect(),
            _ => (0..size)
                .map(|_| (generate_text(random), generate_value(random, depth - 1)))
                .collect(),
        }
    }

    #[test]
    fn unicode_escapes_are_decoded() {
        assert_eq!(pretty_print(r#""\u738b\n""#), r#""王\n""#);
        assert_eq!(pretty_print(r#""\ud800""#), r#""\ud800""#);
    }

    #[test]
    fn indentation_matches_serde_json() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let value = generate_value(&mut random, 4);
            let indented = format!("{value:#}");
            assert_eq!(pretty_print(&value.to_string()), indented);
            assert_eq!(pretty_print(&indented), indented);
        }
    }
}
