//! Analyzes the PostgreSQL tables that have outgrown their planner statistics.
//!
//! A queue is usually analyzed while it is empty, and then a plan that reads a whole index costs no
//! more than a lookup. Prepared statements keep that plan during a burst, until the next `ANALYZE`
//! invalidates it. Autovacuum takes a minute or more to run one.

use super::{SchemaStore, migrations::list_table_names};
use crate::{
    Result,
    store::sql::template::{Arg, args, statements},
};

/// A table is analyzed once it has twice its estimated rows, plus this many.
const MIN_ADDED_ROW_COUNT: i64 = 5000;
/// A larger table grows too slowly to outpace autovacuum, and takes longer to analyze.
const MAX_ESTIMATED_ROW_COUNT: i64 = 100_000;

statements! {
    /// `reltuples` is -1 before the first analysis, and the planner then assumes a larger table.
    /// Only a table's owner may analyze it.
    SELECT_OUTGROWN_TABLES = "SELECT CAST(relname AS TEXT) FROM pg_class \
        WHERE relname IN (?) AND pg_table_is_visible(oid) AND pg_has_role(relowner, 'USAGE') \
        AND reltuples >= 0 AND reltuples <= ? AND pg_stat_get_live_tuples(oid) >= 2 * reltuples + ?";
}

impl SchemaStore<'_> {
    /// Whether the database needs [`SchemaStore::analyze_outgrown_tables`].
    pub fn has_lagging_statistics(self) -> bool {
        self.store.renderer.dialect.has_lagging_statistics
    }

    /// Analyzes each table that has far more rows than its statistics say, unless another node or
    /// autovacuum is processing it.
    pub async fn analyze_outgrown_tables(self) -> Result<()> {
        let table_names = Arg::list(list_table_names().map(|name| self.store.renderer.name(name)));
        let args = args![table_names, MAX_ESTIMATED_ROW_COUNT, MIN_ADDED_ROW_COUNT];
        let mut executor = self.store.connect().await?;
        for row in executor.fetch(SELECT_OUTGROWN_TABLES, args).await? {
            let statement = format!("ANALYZE (SKIP_LOCKED) {}", row.text(0)?);
            executor.get_connection()?.execute_script(&statement).await?;
        }
        Ok(())
    }
}
