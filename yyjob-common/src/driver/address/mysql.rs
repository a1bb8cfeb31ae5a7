//! Parses `mysql:` and `mariadb:` URLs.

use sqlx::{
    ConnectOptions,
    mysql::{MySqlConnectOptions, MySqlSslMode},
};

use super::{
    OptionSpec, create_address_error, parse_server_url,
    tls::{TlsKey, TlsMode, TlsSettings, add_tls_options},
};
use crate::Result;

#[derive(Clone, Copy)]
enum Key {
    User,
    Password,
    Host,
    Port,
    Socket,
    Database,
    Charset,
    Collation,
    TimeZone,
    StatementCacheCapacity,
    TlsServerName,
    CleartextPasswords,
    PublicKeyRetrieval,
    Tls(TlsKey),
}

const OPTIONS: &[OptionSpec<Key>] = &[
    (&["user", "username"], Key::User),
    (&["password"], Key::Password),
    (&["host"], Key::Host),
    (&["port"], Key::Port),
    (&["socket", "unix_socket", "localSocket"], Key::Socket),
    (&["database", "dbname"], Key::Database),
    (&["charset"], Key::Charset),
    (&["collation"], Key::Collation),
    (&["timezone"], Key::TimeZone),
    (&["statement-cache-capacity"], Key::StatementCacheCapacity),
    (&["tls-sni-servername"], Key::TlsServerName),
    (&["allowCleartextPasswords"], Key::CleartextPasswords),
    (&["allowPublicKeyRetrieval"], Key::PublicKeyRetrieval),
];

pub(in crate::driver) fn parse_url(text: &str) -> Result<MySqlConnectOptions> {
    let (mut url, options) = parse_server_url(text, &add_tls_options(OPTIONS, Key::Tls))?;
    let mut tls = TlsSettings::default();
    for option in &options {
        if let Key::Tls(key) = option.key {
            tls.apply_option(key, option)?;
        }
    }
    url.query_pairs_mut().extend_pairs(&tls.files);
    let mut config = MySqlConnectOptions::from_url(&url).map_err(create_address_error)?;
    for option in &options {
        let value = option.value.as_str();
        config = match option.key {
            Key::User => config.username(value),
            Key::Password => config.password(value),
            Key::Host => config.host(option.get_single_host()?),
            Key::Port => config.port(option.parse_value("a port number")?),
            Key::Socket => config.socket(value),
            Key::Database => config.database(value),
            Key::Charset => config.charset(value),
            Key::Collation => config.collation(value),
            Key::TimeZone => config.timezone(value.to_owned()),
            Key::StatementCacheCapacity => {
                config.statement_cache_capacity(option.parse_value("a number")?)
            }
            Key::TlsServerName => config.tls_sni_servername(value),
            Key::CleartextPasswords => config.enable_cleartext_plugin(option.parse_bool()?),
            // Without TLS, sqlx always requests the server's key.
            Key::PublicKeyRetrieval => option.match_value(&["true"]).map(|_| config)?,
            Key::Tls(_) => config,
        };
    }
    Ok(config.ssl_mode(match tls.resolve_mode(TlsMode::Preferred)? {
        TlsMode::Disabled => MySqlSslMode::Disabled,
        TlsMode::Preferred => MySqlSslMode::Preferred,
        TlsMode::Required => MySqlSslMode::Required,
        TlsMode::VerifyCa => MySqlSslMode::VerifyCa,
        TlsMode::VerifyFull => MySqlSslMode::VerifyIdentity,
    }))
}
