//! Parses database addresses against a table of options for each database.
//!
//! The drivers' own parsers ignore unknown options, even those that ask for TLS. No error here
//! includes a value, or a name that may be part of a password with an unescaped character.
#![allow(dead_code, reason = "each driver uses a subset, and a build may have none")]

#[cfg(feature = "mssql")]
mod ado_net;
#[cfg(feature = "mssql")]
pub(super) mod mssql;
#[cfg(feature = "mysql")]
pub(super) mod mysql;
#[cfg(feature = "postgres")]
pub(super) mod postgres;
#[cfg(feature = "sqlite")]
pub(super) mod sqlite;
mod tls;

use std::{fmt::Display, str::FromStr};

use url::{Url, form_urlencoded};

use crate::{Error, Result};

const URL_SYNTAX_HINT: &str = "the form is scheme://user:password@host:port/database?options, with \
    any # / ? @ & in the password or database name percent-encoded (%23 %2F %3F %40 %26)";
const MAX_NAME_LENGTH: usize = 64;

/// The spellings of an option, and its key. Names match without regard to case, spaces, `-` and
/// `_`. A name that ends in `[` matches any `name[...]`.
type OptionSpec<K> = (&'static [&'static str], K);

/// An option as it was written.
struct RawOption {
    name: String,
    value: String,
    /// Whether an unescaped `@` follows, which may be the end of a password.
    precedes_at_sign: bool,
}

/// An option that was found in a table.
struct KnownOption<K> {
    key: K,
    /// The spelling that the address uses.
    name: String,
    value: String,
}

impl<K> KnownOption<K> {
    fn create_value_error(&self, expected: impl Display) -> Error {
        create_address_error(format!("the option `{}` must be {expected}", self.name))
    }

    fn parse_value<T: FromStr>(&self, expected: &str) -> Result<T> {
        self.value.parse().map_err(|_| self.create_value_error(expected))
    }

    fn parse_bool(&self) -> Result<bool> {
        match &*normalize(&self.value) {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(self.create_value_error("a boolean")),
        }
    }

    /// Returns the element of `supported_values` that the value matches.
    fn match_value(&self, supported_values: &[&'static str]) -> Result<&'static str> {
        let value = normalize(&self.value);
        let matched = supported_values.iter().find(|supported| normalize(supported) == value);
        matched.copied().ok_or_else(|| {
            let values = supported_values.join(" or ");
            self.create_value_error(format!("{values}; other values are not supported"))
        })
    }

    fn get_single_host(&self) -> Result<&str> {
        if self.value.contains(',') {
            return Err(self.create_value_error("a single host"));
        }
        Ok(&self.value)
    }
}

fn create_address_error(cause: impl Display) -> Error {
    Error::Config(format!("the database address is invalid: {cause}"))
}

fn normalize(text: &str) -> String {
    text.replace([' ', '-', '_'], "").to_ascii_lowercase()
}

/// Parses the URL of a server, and returns it without its query, together with its options.
fn parse_server_url<K: Copy>(
    text: &str,
    table: &[OptionSpec<K>],
) -> Result<(Url, Vec<KnownOption<K>>)> {
    let create_unescaped_error =
        || create_address_error(format!("the URL has an unescaped character; {URL_SYNTAX_HINT}"));
    let mut url = Url::parse(text).map_err(|error| {
        let after_scheme = text.split_once("//").map_or(text, |(_, rest)| rest);
        match after_scheme.rsplit_once('@') {
            Some((login, _)) if login.contains(['#', '/', '?']) => create_unescaped_error(),
            _ => create_address_error(error),
        }
    })?;
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(create_unescaped_error());
    }
    if url.host_str().is_some_and(|host| host.contains(',')) {
        return Err(create_address_error("the URL must have a single host"));
    }
    let raw_options = split_query(url.query().unwrap_or_default());
    // The server would repeat `user=a;password=b` as a user name in its error.
    if raw_options.iter().any(|option| normalize(&option.value).contains(";password=")) {
        return Err(create_address_error("the options of a URL are separated by `&`, not by `;`"));
    }
    let password = url.password().unwrap_or_default();
    let options = resolve_options(raw_options, table, password, URL_SYNTAX_HINT)?;
    url.set_query(None);
    Ok((url, options))
}

fn split_query(query: &str) -> Vec<RawOption> {
    let pairs: Vec<_> = query.split('&').collect();
    let last_at_sign = pairs.iter().rposition(|pair| pair.contains('@'));
    let decode_pair = |(index, pair): (usize, &&str)| {
        let (name, value) = form_urlencoded::parse(pair.as_bytes()).into_owned().next()?;
        Some(RawOption { name, value, precedes_at_sign: Some(index) <= last_at_sign })
    };
    pairs.iter().enumerate().filter_map(decode_pair).collect()
}

/// Looks up each of `raw_options` in `table`, and fails at the first that is missing.
fn resolve_options<K: Copy>(
    raw_options: Vec<RawOption>,
    table: &[OptionSpec<K>],
    password: &str,
    syntax_hint: &str,
) -> Result<Vec<KnownOption<K>>> {
    let mut options = Vec::<KnownOption<K>>::new();
    for (index, raw) in raw_options.into_iter().enumerate() {
        if let Some(key) = find_key(table, &raw.name) {
            options.push(KnownOption { key, name: raw.name, value: raw.value });
            continue;
        }
        let follows_password = options
            .last()
            .is_some_and(|last| matches!(&*normalize(&last.name), "password" | "pwd"));
        let problem = if raw.may_be_part_of_password(password, follows_password) {
            format!(
                "option {} is not supported, or is part of a password ({syntax_hint})",
                index + 1
            )
        } else {
            format!("the option `{}` is not supported, so remove it", raw.name)
        };
        let names: Vec<_> = table.iter().filter_map(|(names, _)| names.first().copied()).collect();
        let names = names.join(", ");
        return Err(create_address_error(format!("{problem}. The only options are {names}")));
    }
    Ok(options)
}

fn find_key<K: Copy>(table: &[OptionSpec<K>], name: &str) -> Option<K> {
    let normalized_name = normalize(name);
    let is_match = |known: &&str| {
        if known.ends_with('[') {
            name.starts_with(*known) && name.ends_with(']')
        } else {
            normalize(known) == normalized_name
        }
    };
    table.iter().find(|(names, _)| names.iter().any(is_match)).map(|(_, key)| *key)
}

impl RawOption {
    fn may_be_part_of_password(&self, password: &str, follows_password: bool) -> bool {
        let is_name_character = |c: char| {
            c.is_ascii_alphabetic() || " -_.".contains(c) || c.is_ascii_digit() && !follows_password
        };
        self.precedes_at_sign
            || self.name.len() > MAX_NAME_LENGTH
            || !self.name.chars().all(is_name_character)
            || password.contains(&self.name)
            || follows_password && self.value.is_empty()
    }
}
