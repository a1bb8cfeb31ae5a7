//! Parses `postgres:` URLs.

use std::net::IpAddr;

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

use super::{
    OptionSpec, create_address_error, parse_server_url,
    tls::{TlsKey, TlsMode, TlsSettings, add_tls_options},
};
use crate::Result;

#[derive(Clone, Copy)]
enum Key {
    /// Any text, for the sqlx option with this name.
    Text(&'static str),
    Host,
    HostAddress,
    Port,
    StatementCacheCapacity,
    /// `options[name]`, which sets one server parameter.
    ServerParameter,
    /// An option that sqlx lacks, with the values that describe what sqlx does.
    Fixed(&'static [&'static str]),
    Tls(TlsKey),
}

const OPTIONS: &[OptionSpec<Key>] = &[
    (&["user", "username"], Key::Text("user")),
    (&["password"], Key::Text("password")),
    (&["host"], Key::Host),
    (&["hostaddr"], Key::HostAddress),
    (&["port"], Key::Port),
    (&["dbname", "database"], Key::Text("dbname")),
    (&["search_path", "currentSchema", "schema"], Key::Text("options[search_path]")),
    (&["application_name"], Key::Text("application_name")),
    (&["options"], Key::Text("options")),
    (&["options[name]", "options["], Key::ServerParameter),
    (&["statement-cache-capacity"], Key::StatementCacheCapacity),
    (&["channel_binding"], Key::Fixed(&["disable", "prefer"])),
    (&["gssencmode"], Key::Fixed(&["disable", "prefer"])),
    (&["target_session_attrs", "targetServerType"], Key::Fixed(&["any"])),
];

/// Passes the options on in a URL, because sqlx reads `.pgpass` when it has parsed one.
pub(in crate::driver) fn parse_url(text: &str) -> Result<PgConnectOptions> {
    let (mut url, options) = parse_server_url(text, &add_tls_options(OPTIONS, Key::Tls))?;
    let mut tls = TlsSettings::default();
    for option in &options {
        let sqlx_name = match option.key {
            Key::Text(name) => name,
            Key::Host => option.get_single_host().map(|_| "host")?,
            Key::HostAddress => {
                option.parse_value::<IpAddr>("an IP address").map(|_| "hostaddr")?
            }
            Key::Port => option.parse_value::<u16>("a port number").map(|_| "port")?,
            Key::StatementCacheCapacity => {
                option.parse_value::<usize>("a number").map(|_| "statement-cache-capacity")?
            }
            Key::ServerParameter => option.name.as_str(),
            Key::Fixed(supported_values) => {
                option.match_value(supported_values)?;
                continue;
            }
            Key::Tls(key) => {
                tls.apply_option(key, option)?;
                continue;
            }
        };
        url.query_pairs_mut().append_pair(sqlx_name, &option.value);
    }
    url.query_pairs_mut().extend_pairs(&tls.files);
    let config = PgConnectOptions::from_url(&url).map_err(create_address_error)?;
    // Set by `PGSSLMODE`.
    let default_mode = match config.get_ssl_mode() {
        PgSslMode::Disable | PgSslMode::Allow => TlsMode::Disabled,
        PgSslMode::Prefer => TlsMode::Preferred,
        PgSslMode::Require => TlsMode::Required,
        PgSslMode::VerifyCa => TlsMode::VerifyCa,
        PgSslMode::VerifyFull => TlsMode::VerifyFull,
    };
    Ok(config.ssl_mode(match tls.resolve_mode(default_mode)? {
        TlsMode::Disabled => PgSslMode::Disable,
        TlsMode::Preferred => PgSslMode::Prefer,
        TlsMode::Required => PgSslMode::Require,
        TlsMode::VerifyCa => PgSslMode::VerifyCa,
        TlsMode::VerifyFull => PgSslMode::VerifyFull,
    }))
}
