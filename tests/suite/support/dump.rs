//! Dumps every table that the database's catalog lists, so that new tables are included.

use std::collections::BTreeMap;

use sea_orm::{ConnectionTrait, Statement};
use yyjob_common::driver::Columns;

use super::{
    DatabaseKind, TestDb,
    app_transaction::{AppTransaction, execute_batch},
};

impl TestDb {
    /// Returns a line `TABLE: VALUE | VALUE` for each row of each table. Bytes are read as UTF-8.
    pub async fn dump_tables(&self) -> Vec<String> {
        let mut transaction = self.begin().await;
        let mut column_counts = BTreeMap::<String, usize>::new();
        for table in transaction.query_texts(get_catalog_query(self.kind)).await {
            *column_counts.entry(table).or_default() += 1;
        }
        assert!(column_counts.contains_key("yy_job"), "{column_counts:?}");
        let mut lines = Vec::new();
        for (table, column_count) in column_counts {
            for row in load_rows(&mut transaction, &table).await {
                let values: Vec<_> =
                    (0..column_count).map(|index| format_value(&*row, index)).collect();
                lines.push(format!("{table}: {}", values.join(" | ")));
            }
        }
        transaction.rollback().await;
        lines
    }

    /// Returns the lines of [`TestDb::dump_tables`] that contain `marker`.
    pub async fn find_rows_containing(&self, marker: &str) -> Vec<String> {
        let mut lines = self.dump_tables().await;
        lines.retain(|line| line.contains(marker));
        lines
    }
}

/// Returns a query that has one row for each column, with the name of its table.
fn get_catalog_query(kind: DatabaseKind) -> &'static str {
    match kind {
        DatabaseKind::Sqlite => {
            "SELECT tables.name FROM sqlite_master AS tables, pragma_table_info(tables.name) \
             WHERE tables.type = 'table' AND tables.name NOT LIKE 'sqlite%'"
        }
        DatabaseKind::Postgres => {
            "SELECT concat(table_name) FROM information_schema.columns WHERE table_schema = 'public'"
        }
        DatabaseKind::Mysql | DatabaseKind::Mariadb => {
            "SELECT CAST(table_name AS CHAR) FROM information_schema.columns \
             WHERE table_schema = DATABASE()"
        }
        DatabaseKind::Mssql => "SELECT TABLE_NAME FROM INFORMATION_SCHEMA.COLUMNS",
    }
}

async fn load_rows(transaction: &mut AppTransaction, table: &str) -> Vec<Box<dyn Columns>> {
    fn box_rows<R: Columns + 'static>(rows: Vec<R>) -> Vec<Box<dyn Columns>> {
        rows.into_iter().map(|row| Box::new(row) as _).collect()
    }
    let sql = format!("SELECT * FROM {table}");
    match transaction {
        AppTransaction::SeaOrm(transaction) => {
            let query = Statement::from_string(transaction.get_database_backend(), sql);
            box_rows(transaction.query_all_raw(query).await.unwrap())
        }
        AppTransaction::Tiberius(client) => box_rows(execute_batch(client, &sql).await.unwrap()),
    }
}

/// Concatenates every reading of the value that the driver accepts, as some accept a wrong type.
fn format_value(row: &dyn Columns, index: usize) -> String {
    let integer = row.optional_integer(index).ok().flatten().map(|value| value.to_string());
    let text = match row.optional_text(index) {
        Ok(text) => text.map(str::to_owned),
        Err(_) => row.bytes(index).ok().map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
    };
    integer.into_iter().chain(text).collect::<Vec<_>>().join(" ")
}
