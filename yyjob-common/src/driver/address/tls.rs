//! The TLS options of MySQL and PostgreSQL URLs, in the spellings of sqlx, libpq, JDBC and Go.

use super::{KnownOption, OptionSpec, create_address_error, normalize};
use crate::Result;

/// Ordered from the weakest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TlsMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Copy)]
pub(super) enum TlsKey {
    Mode,
    /// A mode, or a boolean whose `true` means the given mode.
    Switch(TlsMode),
    /// A boolean whose `true` means the given mode, and whose `false` has no effect.
    Minimum(TlsMode),
    CaFile,
    CertificateFile,
    KeyFile,
}

const OPTIONS: &[OptionSpec<TlsKey>] = &[
    (&["sslmode"], TlsKey::Mode),
    (&["ssl", "tls"], TlsKey::Switch(TlsMode::VerifyFull)),
    (&["useSSL"], TlsKey::Switch(TlsMode::Required)),
    (&["requireSSL"], TlsKey::Minimum(TlsMode::Required)),
    (&["verifyServerCertificate"], TlsKey::Minimum(TlsMode::VerifyCa)),
    (&["sslrootcert", "ssl-ca", "serverSslCert"], TlsKey::CaFile),
    (&["sslcert"], TlsKey::CertificateFile),
    (&["sslkey"], TlsKey::KeyFile),
];

/// Returns `table` with the TLS options added.
pub(super) fn add_tls_options<K: Copy>(
    table: &[OptionSpec<K>],
    to_key: fn(TlsKey) -> K,
) -> Vec<OptionSpec<K>> {
    let tls_options = OPTIONS.iter().map(|(names, key)| (*names, to_key(*key)));
    table.iter().copied().chain(tls_options).collect()
}

/// The mode that one option asks for.
struct ModeRequest {
    option_name: String,
    mode: TlsMode,
}

/// The TLS options of one URL.
#[derive(Default)]
pub(super) struct TlsSettings {
    /// The value of `sslmode`, which refines the other requests.
    explicit_mode: Option<TlsMode>,
    requests: Vec<ModeRequest>,
    /// The strictest mode that a certificate file needs to have any effect.
    file_request: Option<ModeRequest>,
    /// The files, as query pairs in sqlx's spelling.
    pub files: Vec<(&'static str, String)>,
}

impl TlsSettings {
    pub fn apply_option<K>(&mut self, key: TlsKey, option: &KnownOption<K>) -> Result<()> {
        let create_request = |mode| ModeRequest { option_name: option.name.clone(), mode };
        match key {
            TlsKey::Mode => {
                let mode = parse_mode(option)?;
                self.explicit_mode = Some(mode);
                self.requests.push(create_request(mode));
            }
            TlsKey::Switch(mode) => self.requests.push(create_request(match option.parse_bool() {
                Ok(true) => mode,
                Ok(false) => TlsMode::Disabled,
                Err(_) => parse_mode(option)?,
            })),
            TlsKey::Minimum(mode) => {
                if option.parse_bool()? {
                    self.requests.push(create_request(mode));
                }
            }
            // libpq's name for the system's roots, which sqlx trusts by default.
            TlsKey::CaFile if option.value == "system" => {
                self.file_request = Some(create_request(TlsMode::VerifyFull));
            }
            TlsKey::CaFile => {
                self.file_request = Some(create_request(TlsMode::VerifyCa));
                self.files.push(("ssl-ca", option.value.clone()));
            }
            TlsKey::CertificateFile => {
                self.file_request.get_or_insert(create_request(TlsMode::Required));
                self.files.push(("ssl-cert", option.value.clone()));
            }
            TlsKey::KeyFile => self.files.push(("ssl-key", option.value.clone())),
        }
        Ok(())
    }

    /// Combines the options into one mode. `default_mode` applies if none of them selects one.
    pub fn resolve_mode(&self, default_mode: TlsMode) -> Result<TlsMode> {
        self.resolve_mode_in_build(default_mode, cfg!(feature = "tls"))
    }

    fn resolve_mode_in_build(&self, default_mode: TlsMode, has_tls: bool) -> Result<TlsMode> {
        let weakest = self.requests.iter().min_by_key(|request| request.mode);
        let strictest = self.requests.iter().max_by_key(|request| request.mode);
        if let (Some(weakest), Some(strictest)) = (weakest, strictest) {
            check_compatible(weakest, strictest)?;
        }
        let requested_mode = self.explicit_mode.or(strictest.map(|request| request.mode));
        let mut mode = requested_mode.unwrap_or(default_mode);
        if let Some(file) = &self.file_request {
            match weakest {
                Some(weakest) if weakest.mode == TlsMode::Disabled => {}
                // sqlx presents a client certificate in this mode, but verifies no server's.
                Some(weakest) if weakest.mode == TlsMode::Preferred => {
                    if file.mode >= TlsMode::VerifyCa {
                        check_compatible(weakest, file)?;
                    }
                }
                _ => mode = mode.max(file.mode),
            }
        }
        if mode >= TlsMode::Required && !has_tls {
            let request = strictest.or(self.file_request.as_ref());
            let name = request.map_or("PGSSLMODE", |request| &request.option_name);
            return Err(create_address_error(format!(
                "`{name}` requires TLS, which needs the feature \"tls\" of yyjob-core"
            )));
        }
        Ok(mode)
    }
}

fn check_compatible(weaker: &ModeRequest, stricter: &ModeRequest) -> Result<()> {
    if weaker.mode < TlsMode::Required && stricter.mode >= TlsMode::Required {
        return Err(create_address_error(format!(
            "the option `{}` requires TLS, but `{}` allows plain text; remove one of them",
            stricter.option_name, weaker.option_name
        )));
    }
    Ok(())
}

fn parse_mode<K>(option: &KnownOption<K>) -> Result<TlsMode> {
    Ok(match &*normalize(&option.value) {
        // sqlx never uses TLS under `allow`.
        "disable" | "disabled" | "allow" => TlsMode::Disabled,
        "prefer" | "preferred" => TlsMode::Preferred,
        "require" | "required" | "skipverify" | "noverify" | "trust" => TlsMode::Required,
        "verifyca" => TlsMode::VerifyCa,
        "verifyfull" | "verifyidentity" => TlsMode::VerifyFull,
        _ => {
            return Err(
                option.create_value_error("disable, prefer, require, verify-ca or verify-full")
            );
        }
    })
}

#[cfg(test)]
mod tests {
    use super::{TlsMode::*, *};
    use crate::driver::address::parse_server_url;

    fn resolve_query(query: &str, has_tls: bool) -> Result<TlsMode> {
        let mut settings = TlsSettings::default();
        for option in parse_server_url(&format!("mysql://host/shop?{query}"), OPTIONS)?.1 {
            settings.apply_option(option.key, &option)?;
        }
        settings.resolve_mode_in_build(Preferred, has_tls)
    }

    #[test]
    fn options_resolve_to_a_mode_that_the_build_supports() {
        for (query, expected_mode) in [
            ("", Preferred),
            ("useSSL=false", Disabled),
            ("requireSSL=false&verifyServerCertificate=false", Preferred),
            ("sslMode=REQUIRED", Required),
            ("useSSL=true", Required),
            ("useSSL=true&verifyServerCertificate=true", VerifyCa),
            ("tls=skip-verify", Required),
            ("tls=true", VerifyFull),
            ("ssl=true&sslmode=require", Required),
            ("ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem", VerifyFull),
            ("sslmode=require&sslrootcert=ca.pem", VerifyCa),
            ("sslmode=disable&sslrootcert=ca.pem", Disabled),
            ("sslrootcert=system", VerifyFull),
            ("sslcert=me.pem&sslkey=me.key", Required),
        ] {
            assert_eq!(resolve_query(query, true).unwrap(), expected_mode, "{query}");
            match resolve_query(query, false) {
                Ok(mode) => assert!(mode == expected_mode && mode < Required, "{query}"),
                Err(error) => assert!(
                    expected_mode >= Required && error.to_string().contains("feature \"tls\""),
                    "{query}: {error}"
                ),
            }
        }
    }

    #[test]
    fn ca_file_conflicts_with_optional_tls() {
        let error = resolve_query("sslmode=prefer&sslrootcert=ca.pem", true).unwrap_err();
        assert!(error.to_string().contains("`sslrootcert` requires TLS, but `sslmode`"), "{error}");
    }
}
