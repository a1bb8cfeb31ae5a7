//! `migrate` and `schema`: create or upgrade the tables, or print the SQL that does.

use anyhow::Result;
use clap::Args;
use serde_json::json;
use yyjob_core::{SchemaVersion, migrate_schema, schema_script, schema_upgrade_script};

use crate::{
    args::DatabaseArgs,
    output::{self, Printer},
};

pub async fn migrate_database(database_args: &DatabaseArgs, printer: Printer) -> Result<()> {
    let database_line = database_args.format_banner_line()?;
    let upgrade = migrate_schema(database_args.to_database()?).await?;
    output::print_notice(&database_line);
    let to = upgrade.to;
    let text = match upgrade.from {
        None => format!("Created the tables at schema version {to}.\n"),
        Some(from) if from == to => format!("The tables are up to date, at schema version {to}.\n"),
        Some(from) => format!("Migrated the tables from schema version {from} to {to}.\n"),
    };
    printer.print_value(&json!({ "from": upgrade.from, "to": to }), || Ok(text))
}

#[derive(Args)]
pub struct SchemaArgs {
    /// The SQL dialect
    #[arg(value_parser = ["sqlite", "mysql", "postgres", "mssql"])]
    database: String,
    /// Print the script that upgrades the tables from this schema version
    #[arg(long, value_name = "VERSION")]
    from: Option<i64>,
}

impl SchemaArgs {
    pub fn run(self, database_args: &DatabaseArgs, printer: Printer) -> Result<()> {
        let prefix = &database_args.prefix;
        let sql = match self.from {
            Some(from) => schema_upgrade_script(&self.database, prefix, SchemaVersion(from))?,
            None => schema_script(&self.database, prefix)?,
        };
        printer.print_value(&json!({ "sql": sql }), || Ok(sql))
    }
}
