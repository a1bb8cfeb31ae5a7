//! Names the database that a command uses, without its credentials.

use std::path::PathBuf;

use yyjob_core::sqlx::sqlite::SqliteConnectOptions;

/// The keys of an ADO.NET connection string that identify a database.
const ADO_NET_KEYS: [&str; 4] = ["server", "data source", "database", "initial catalog"];

/// Returns the file that `url` names, if it is a SQLite URL.
pub fn parse_sqlite_path(url: &str) -> Option<PathBuf> {
    let options = url.starts_with("sqlite:").then(|| url.parse::<SqliteConnectOptions>());
    Some(options?.ok()?.get_filename().to_owned())
}

/// Formats `url`, which must be valid, with no user, password or options. A file's path is absolute.
pub fn format_database_name(url: &str) -> String {
    if url.starts_with("sqlite:") && (url.contains(":memory:") || url.contains("mode=memory")) {
        return "sqlite::memory:".into();
    }
    if let Some(path) = parse_sqlite_path(url) {
        return format!("sqlite:{}", std::path::absolute(&path).unwrap_or(path).display());
    }
    if let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains('='))
    {
        let address = rest.split('?').next().unwrap_or_default();
        let location = address.rsplit('@').next().unwrap_or_default();
        return format!("{scheme}://{}", location.split(';').next().unwrap_or_default());
    }
    let is_identifying = |pair: &&str| {
        let key = pair.split('=').next().unwrap_or_default().trim();
        ADO_NET_KEYS.iter().any(|known| known.eq_ignore_ascii_case(key))
    };
    url.split(';').filter(is_identifying).collect::<Vec<_>>().join(";")
}

#[cfg(test)]
mod tests {
    use super::format_database_name;

    #[test]
    fn name_omits_credentials() {
        for (url, expected) in [
            ("postgres://ann:p@ss;word@db:5432/shop?sslmode=require", "postgres://db:5432/shop"),
            ("mysql://db/shop?password=p@ss", "mysql://db/shop"),
            ("Server=db,1433;Password=a://b;Database=shop", "Server=db,1433;Database=shop"),
            ("sqlite::memory:", "sqlite::memory:"),
        ] {
            assert_eq!(format_database_name(url), expected);
        }
    }
}
