//! Parses `mssql:` URLs and ADO.NET connection strings, which take the same options.

use percent_encoding::percent_decode_str;
use tiberius::{AuthMethod, Config, EncryptionLevel};

use super::{
    KnownOption, OptionSpec, URL_SYNTAX_HINT, ado_net, create_address_error, normalize,
    parse_server_url, resolve_options,
};
use crate::Result;

#[derive(Clone, Copy)]
enum Key {
    Server,
    Port,
    Database,
    User,
    Password,
    IntegratedSecurity,
    Authentication,
    Encrypt,
    TrustCertificate,
    CaFile,
    HostNameInCertificate,
    MultiSubnetFailover,
    ApplicationIntent,
    ApplicationName,
    WorkstationId,
    PacketSize,
    /// Configures ADO.NET's own pool or client, so an application's string can be reused as it is.
    AdoNetOnly,
}

const OPTIONS: &[OptionSpec<Key>] = &[
    (&["Server", "Data Source"], Key::Server),
    (&["Port", "portNumber"], Key::Port),
    (&["Database", "Initial Catalog", "databaseName"], Key::Database),
    (&["User ID", "UID", "user", "username"], Key::User),
    (&["Password", "PWD"], Key::Password),
    (&["Integrated Security", "Trusted_Connection"], Key::IntegratedSecurity),
    (&["Authentication", "fedauth"], Key::Authentication),
    (&["Encrypt"], Key::Encrypt),
    (&["TrustServerCertificate"], Key::TrustCertificate),
    (&["TrustServerCertificateCA", "certificate"], Key::CaFile),
    (&["HostNameInCertificate"], Key::HostNameInCertificate),
    (&["MultiSubnetFailover"], Key::MultiSubnetFailover),
    (&["ApplicationIntent"], Key::ApplicationIntent),
    (&["Application Name", "App", "app name"], Key::ApplicationName),
    (&["Workstation ID", "WSID"], Key::WorkstationId),
    (&["Packet Size"], Key::PacketSize),
    (&["Connect Timeout", "Connection Timeout", "Command Timeout"], Key::AdoNetOnly),
    (&["ConnectRetryCount", "ConnectRetryInterval"], Key::AdoNetOnly),
    (&["Pooling", "Min Pool Size", "Max Pool Size"], Key::AdoNetOnly),
    (&["MultipleActiveResultSets"], Key::AdoNetOnly),
    (&["Persist Security Info"], Key::AdoNetOnly),
];

#[derive(Clone)]
pub(in crate::driver) struct MssqlAddress {
    pub config: Config,
    /// Why `config` cannot log in without a credentials callback.
    missing_login: Option<String>,
}

impl MssqlAddress {
    pub fn from_config(config: Config) -> Result<Self> {
        // tiberius reports port 1434 when it would query the SQL Server Browser, over UDP, for the
        // instance's port.
        if config.get_addr().ends_with(":1434") {
            return Err(create_address_error(
                "a named instance needs its TCP port, as in Server=host,50123",
            ));
        }
        Ok(Self { config, missing_login: None })
    }

    pub fn check_login(&self) -> Result<()> {
        self.missing_login.as_ref().map_or(Ok(()), |cause| Err(create_address_error(cause)))
    }
}

pub(in crate::driver) fn parse_address(text: &str) -> Result<MssqlAddress> {
    let mut builder = AddressBuilder::default();
    let options = if text.starts_with("mssql:") {
        builder.apply_url(text)?
    } else {
        resolve_options(ado_net::split_options(text)?, OPTIONS, "", ado_net::SYNTAX_HINT)?
    };
    for option in options {
        builder.apply_option(option)?;
    }
    builder.build()
}

#[derive(Default)]
struct AddressBuilder {
    config: Config,
    user: String,
    password: String,
    /// The name of the option that asks for Windows authentication.
    integrated_option: Option<String>,
    /// The name of the option that asks for Entra ID authentication.
    entra_option: Option<String>,
    trusts_any_certificate: bool,
    ca_file: Option<String>,
}

impl AddressBuilder {
    /// Applies everything but the query, whose options it returns.
    fn apply_url(&mut self, text: &str) -> Result<Vec<KnownOption<Key>>> {
        let (url, options) = parse_server_url(text, OPTIONS)?;
        let Some(host) = url.host_str() else {
            return Err(create_address_error(format!("the URL has no host; {URL_SYNTAX_HINT}")));
        };
        self.config.host(host.trim_matches(['[', ']']));
        if let Some(port) = url.port() {
            self.config.port(port);
        }
        self.config.database(decode_url_part(url.path().trim_matches('/'))?);
        self.user = decode_url_part(url.username())?;
        self.password = decode_url_part(url.password().unwrap_or_default())?;
        Ok(options)
    }

    fn apply_option(&mut self, option: KnownOption<Key>) -> Result<()> {
        match option.key {
            Key::Server => self.apply_server(&option)?,
            Key::Port => self.config.port(option.parse_value("a port number")?),
            Key::Database => self.config.database(option.value),
            Key::User => self.user = option.value,
            Key::Password => self.password = option.value,
            Key::IntegratedSecurity => {
                let is_enabled = normalize(&option.value) == "sspi" || option.parse_bool()?;
                self.integrated_option = is_enabled.then_some(option.name);
            }
            Key::Authentication => match &*normalize(&option.value) {
                "sqlpassword" | "notspecified" => self.entra_option = None,
                method if method.starts_with("activedirectory") => {
                    self.entra_option = Some(option.name);
                }
                _ => {
                    return Err(
                        option.create_value_error("Sql Password or an Active Directory method")
                    );
                }
            },
            Key::Encrypt => self.config.encryption(parse_encryption(&option)?),
            Key::TrustCertificate => self.trusts_any_certificate = option.parse_bool()?,
            Key::CaFile => self.ca_file = Some(option.value),
            Key::HostNameInCertificate => self.config.hostname_in_certificate(option.value),
            Key::MultiSubnetFailover => self.config.multi_subnet_failover(option.parse_bool()?),
            Key::ApplicationIntent => {
                self.config.readonly(option.match_value(&["ReadWrite", "ReadOnly"])? == "ReadOnly");
            }
            Key::ApplicationName => self.config.application_name(option.value),
            Key::WorkstationId => self.config.client_name(option.value),
            Key::PacketSize => self.config.packet_size(option.parse_value("a number")?),
            Key::AdoNetOnly => {}
        }
        Ok(())
    }

    fn apply_server(&mut self, option: &KnownOption<Key>) -> Result<()> {
        let create_error = || option.create_value_error(r"[tcp:]host[\instance][,port]");
        let mut server = option.value.as_str();
        if let Some((protocol, rest)) = server.split_once(':') {
            match &*normalize(protocol) {
                "tcp" => server = rest,
                "np" | "lpc" | "admin" => return Err(create_error()),
                // An IPv6 address.
                _ => {}
            }
        }
        if let Some((rest, port)) = server.split_once(',') {
            self.config.port(port.trim().parse().map_err(|_| create_error())?);
            server = rest;
        }
        if let Some((host, instance)) = server.split_once('\\') {
            self.config.instance_name(instance);
            server = host;
        }
        self.config.host(server.trim().replace("(local)", "localhost"));
        Ok(())
    }

    fn build(mut self) -> Result<MssqlAddress> {
        match (self.trusts_any_certificate, self.ca_file) {
            (true, Some(_)) => {
                return Err(create_address_error(
                    "`TrustServerCertificate` and `TrustServerCertificateCA` are mutually exclusive",
                ));
            }
            (true, None) => self.config.trust_cert(),
            (false, Some(path)) => self.config.trust_cert_ca(path),
            (false, None) => {}
        }
        let missing_login = if let Some(name) = self.integrated_option {
            Some(format!(
                "the option `{name}` is not supported. Use a SQL login, or pass a tiberius `Config` \
                 or `Database::credentials` for Windows or Entra ID authentication"
            ))
        } else if let Some(name) = self.entra_option {
            Some(format!("the option `{name}` needs an access token from `Database::credentials`"))
        } else if self.user.is_empty() {
            Some("it has no user. Add one, or supply the login with `Database::credentials`".into())
        } else {
            None
        };
        self.config.authentication(AuthMethod::sql_server(self.user, self.password));
        Ok(MssqlAddress { missing_login, ..MssqlAddress::from_config(self.config)? })
    }
}

fn parse_encryption(option: &KnownOption<Key>) -> Result<EncryptionLevel> {
    Ok(match (&*normalize(&option.value), option.parse_bool()) {
        ("mandatory", _) | (_, Ok(true)) => EncryptionLevel::Required,
        ("optional", _) | (_, Ok(false)) => EncryptionLevel::Off,
        ("strict", _) => EncryptionLevel::Strict,
        ("dangerplaintext" | "disable", _) => EncryptionLevel::NotSupported,
        _ => {
            let expected = "a boolean, Mandatory, Optional, Strict or DANGER_PLAINTEXT";
            return Err(option.create_value_error(expected));
        }
    })
}

fn decode_url_part(part: &str) -> Result<String> {
    percent_decode_str(part).decode_utf8().map(String::from).map_err(create_address_error)
}
