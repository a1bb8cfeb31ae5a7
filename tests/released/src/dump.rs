//! Writes a database as an SQL script: the DDL of release 0.1, and then every row.

use std::fmt::Write;

use anyhow::{Context, bail};
use yyjob_common::driver::{Row, Session, Sql, connect_tiberius};
use yyjob_core::{
    Transaction, schema_script,
    sea_orm::{Database, TransactionTrait},
};

#[derive(Clone, Copy)]
enum ColumnType {
    Integer,
    Text,
    Bytes,
}

struct Table {
    name: String,
    columns: Vec<(String, ColumnType)>,
}

pub struct Dump {
    /// `sqlite`, `mysql`, `postgres` or `mssql`.
    pub dialect: &'static str,
    pub script: String,
}

pub async fn dump_database(url: &str) -> anyhow::Result<Dump> {
    if url.starts_with("mssql:") {
        let mut client = connect_tiberius(url).await?;
        client.begin_transaction().await?;
        return dump_session(&mut *(&mut client).into_session()).await;
    }
    let transaction = Database::connect(url).await?.begin().await?;
    dump_session(&mut *(&transaction).into_session()).await
}

async fn dump_session(session: &mut (dyn Session + '_)) -> anyhow::Result<Dump> {
    let dialect = session.dialect().name;
    let mut script = String::from("-- Written by `yyjob-released fixture`. Do not edit.\n");
    for line in schema_script(dialect, "yy_job")?.lines() {
        if !line.is_empty() && !line.starts_with("--") {
            let separator = if line.ends_with(';') { '\n' } else { ' ' };
            write!(script, "{}{separator}", line.trim())?;
        }
    }
    script.push_str("DELETE FROM yy_job_meta;\n");
    for table in parse_tables()? {
        let names: Vec<_> = table.columns.iter().map(|(name, _)| name.as_str()).collect();
        let names = names.join(", ");
        let text = format!("SELECT {names} FROM {} ORDER BY 1", table.name);
        let mut tuples = Vec::new();
        for row in session.fetch(Sql { text, values: Vec::new() }).await? {
            let mut literals = Vec::new();
            for (index, (_, column_type)) in table.columns.iter().enumerate() {
                literals.push(format_literal(&row, index, *column_type, dialect)?);
            }
            tuples.push(format!("({})", literals.join(",")));
        }
        if tuples.is_empty() {
            continue;
        }
        let name = &table.name;
        let insert = format!("INSERT INTO {name} ({names})");
        let values = format!("VALUES\n{};", tuples.join(",\n"));
        let definition = format!(" {name} ( id BIGINT ");
        let has_identity =
            script.lines().any(|line| line.contains(&definition) && line.contains("IDENTITY"));
        match dialect {
            "postgres" if has_identity => writeln!(
                script,
                "\n{insert} OVERRIDING SYSTEM VALUE {values}\n\
                 SELECT setval(pg_get_serial_sequence('{name}', 'id'), MAX(id)) FROM {name};"
            )?,
            "mssql" if has_identity => writeln!(
                script,
                "\nSET IDENTITY_INSERT {name} ON;\n{insert} {values}\nSET IDENTITY_INSERT {name} OFF;"
            )?,
            _ => writeln!(script, "\n{insert} {values}")?,
        }
    }
    Ok(Dump { dialect, script })
}

/// Reads the tables from the SQLite script, since every dialect has the same columns.
fn parse_tables() -> anyhow::Result<Vec<Table>> {
    let mut tables = Vec::new();
    for line in schema_script("sqlite", "yy_job")?.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        let (name, column_type) = match words[..] {
            ["CREATE", "TABLE", .., name, "("] => {
                tables.push(Table { name: name.into(), columns: Vec::new() });
                continue;
            }
            [name, "INTEGER", ..] => (name, ColumnType::Integer),
            [name, "TEXT", ..] => (name, ColumnType::Text),
            [name, "BLOB", ..] => (name, ColumnType::Bytes),
            _ => continue,
        };
        let table = tables.last_mut().context("a column precedes the first table")?;
        table.columns.push((name.into(), column_type));
    }
    Ok(tables)
}

fn format_literal(
    row: &Row,
    index: usize,
    column_type: ColumnType,
    dialect: &str,
) -> anyhow::Result<String> {
    let literal = match column_type {
        ColumnType::Integer => row.optional_integer(index)?.map(|number| number.to_string()),
        ColumnType::Text => row.optional_text(index)?.map(|text| {
            let text = text.replace('\'', "''");
            match dialect {
                "mysql" => format!("'{}'", text.replace('\\', r"\\")),
                "mssql" => format!("N'{text}'"),
                _ => format!("'{text}'"),
            }
        }),
        ColumnType::Bytes => {
            let hex: String = row.bytes(index)?.iter().map(|byte| format!("{byte:02x}")).collect();
            Some(match dialect {
                "sqlite" | "mysql" => format!("X'{hex}'"),
                "postgres" => format!(r"'\x{hex}'"),
                "mssql" => format!("0x{hex}"),
                _ => bail!("the dialect {dialect} has no known binary literal"),
            })
        }
    };
    Ok(literal.unwrap_or_else(|| "NULL".into()))
}
