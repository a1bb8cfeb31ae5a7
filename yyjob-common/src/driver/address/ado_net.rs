//! Splits an ADO.NET connection string into options. tiberius does not export its parser, and that
//! parser's result omits the options that it ignores.

use super::{RawOption, create_address_error};
use crate::{Error, Result};

pub(super) const SYNTAX_HINT: &str =
    "a value that contains ; or a quote must be quoted, as in Password='a;b''c'";

pub(super) fn split_options(mut text: &str) -> Result<Vec<RawOption>> {
    let mut options = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| c == ';' || c.is_ascii_whitespace());
        if text.is_empty() {
            return Ok(options);
        }
        let Some((name, rest)) = text.split_once('=').filter(|(name, _)| !name.contains(';'))
        else {
            return Err(create_syntax_error("an option has no ="));
        };
        text = rest.trim_ascii_start();
        let value = take_value(&mut text)?;
        options.push(RawOption { name: name.trim().into(), value, precedes_at_sign: false });
    }
}

/// Removes a value from the start of `text`. A doubled quote in a quoted value is one quote.
fn take_value(text: &mut &str) -> Result<String> {
    let closing_quote = match text.chars().next() {
        Some(quote @ ('\'' | '"')) => quote,
        Some('{') => '}',
        _ => {
            let (value, rest) = text.split_once(';').unwrap_or((*text, ""));
            *text = rest;
            return Ok(value.trim_ascii_end().into());
        }
    };
    let mut value = String::new();
    loop {
        let Some((part, rest)) = text[1..].split_once(closing_quote) else {
            return Err(create_syntax_error("a quote is not closed"));
        };
        value.push_str(part);
        *text = rest;
        if !rest.starts_with(closing_quote) {
            break;
        }
        value.push(closing_quote);
    }
    if text.trim_ascii_start().starts_with(|c: char| c != ';') {
        return Err(create_syntax_error("text follows a closing quote"));
    }
    Ok(value)
}

fn create_syntax_error(problem: &str) -> Error {
    create_address_error(format!("{problem}; {SYNTAX_HINT}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_unquoted() {
        let options = split_options(" a = x=y ;;b='x;''y' ; c=\"\";d={ x;'};e=;f=é\n").unwrap();
        let pairs = options.iter().map(|option| (&*option.name, &*option.value));
        let expected =
            [("a", "x=y"), ("b", "x;'y"), ("c", ""), ("d", " x;'"), ("e", ""), ("f", "é")];
        assert_eq!(Vec::from_iter(pairs), expected);
        for text in ["a", "a;b=1", "a='x", "a='x''", "a='x'y", "a={"] {
            assert!(split_options(text).is_err(), "{text}");
        }
    }
}
