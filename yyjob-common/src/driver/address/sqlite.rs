//! Parses `sqlite:` URLs.

use sqlx::sqlite::SqliteConnectOptions;

use super::{OptionSpec, create_address_error, resolve_options, split_query};
use crate::Result;

#[derive(Clone, Copy)]
enum Key {
    Mode,
    Cache,
    Immutable,
    Vfs,
}

const OPTIONS: &[OptionSpec<Key>] = &[
    (&["mode"], Key::Mode),
    (&["cache"], Key::Cache),
    (&["immutable"], Key::Immutable),
    (&["vfs"], Key::Vfs),
];

pub(in crate::driver) struct SqliteAddress {
    pub options: SqliteConnectOptions,
    /// sqlx has no getter for this.
    pub is_read_only: bool,
}

pub(in crate::driver) fn parse_url(text: &str) -> Result<SqliteAddress> {
    let (path, query) = text.split_once('?').unwrap_or((text, ""));
    let mut options: SqliteConnectOptions = path.parse().map_err(create_address_error)?;
    let mut mode = "rwc";
    let syntax_hint = "a ? in the file name must be percent-encoded as %3F";
    for option in resolve_options(split_query(query), OPTIONS, "", syntax_hint)? {
        match option.key {
            Key::Mode => {
                mode = option.match_value(&["ro", "rw", "rwc", "memory"])?;
                if mode == "memory" {
                    options = options.in_memory(true).shared_cache(true);
                }
            }
            Key::Cache => {
                options =
                    options.shared_cache(option.match_value(&["private", "shared"])? == "shared");
            }
            Key::Immutable => options = options.immutable(option.parse_bool()?),
            Key::Vfs => options = options.vfs(option.value),
        }
    }
    let is_read_only = mode == "ro";
    let options = options.read_only(is_read_only).create_if_missing(mode != "rw");
    Ok(SqliteAddress { options, is_read_only })
}
