use super::{
    AlterDdl, Ddl, Dialect, ForEachKey, Fragments, InsertIfAbsent, TransactionGuard,
    TransactionProbe,
};
use crate::Fault;

/// SQLite. The driver applies its settings, because they are connection options.
pub static SQLITE: Dialect = Dialect {
    name: "sqlite",
    is_in_process: true,
    has_single_writer: true,
    has_harmful_statistics: true,
    has_lagging_statistics: false,
    reads_wait: false,
    lacks_idle_transaction_timeout: false,
    has_queue_cursors: false,
    variant: None,
    parameter_prefix: None,
    // The planner reads a bare parameter in `LIMIT ?` or `column = ?`, so it compiles the statement
    // again at every execution.
    scalar_prefix: "+",
    max_parameters: 32_766,
    has_arrays: false,
    fragments: Fragments {
        now: "CAST(ROUND((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
        limit: "LIMIT %",
        integer: "%",
        total_bytes: "SUM(LENGTH(CAST(% AS BLOB)))",
        by_key: "",
        by_index: "INDEXED BY %",
        by_seek: "",
        nonblocking_hint: "",
        dirty_read_hint: "",
        delete: "DELETE",
        lock_hint: "INDEXED BY %",
        skip_locked: "",
        for_update: "",
        locking_read: "",
        no_wait: "",
        if_table: "",
        migration_lock: "SELECT 1",
    },
    insert_if_absent: InsertIfAbsent::OnConflict,
    for_each_key: ForEachKey::Union { prefix: "SELECT * FROM (", suffix: ") AS matched" },
    hints_updates_in_from: false,
    ddl: Ddl {
        integer: "INTEGER",
        auto_increment: "INTEGER",
        text: "TEXT",
        bytes: "BLOB",
        create_table: "CREATE TABLE IF NOT EXISTS %",
        create_index: Some("CREATE INDEX IF NOT EXISTS %"),
        has_partial_indexes: true,
        bytes_primary_key: "PRIMARY KEY",
        table_options: "",
        compound_table_options: " WITHOUT ROWID",
        high_churn_table_options: "",
        high_churn_key_options: "",
        index_options: "",
        alter: AlterDdl {
            add_column: &["ALTER TABLE {table} ADD COLUMN {name} {definition}"],
            add_index: &["CREATE INDEX IF NOT EXISTS {name} ON {table} {definition}"],
            requires_transaction: true,
        },
    },
    session_statements: |_| Vec::new(),
    // A deferred transaction that reads and then writes fails without waiting.
    begin: "BEGIN IMMEDIATE",
    batching: None,
    transaction_guard: Some(TransactionGuard {
        set_marker: "SAVEPOINT yyjob_step",
        check_marker: "RELEASE SAVEPOINT yyjob_step",
        // sqlx skips its rollback once it has seen the transaction end, even if another has begun.
        reset: Some("ROLLBACK"),
        probe: TransactionProbe::NestedBegin,
        is_guard_error: |_| false,
    }),
    classify_error: |code| match code.parse::<u32>().map(|code| (code & 0xff, code)) {
        // BUSY_SNAPSHOT: the transaction read before another wrote, and can never write.
        Ok((_, 517)) => Fault::Contended,
        Ok((5 | 6, _)) => Fault::Blocked,
        Ok((_, 1555 | 2067)) => Fault::Duplicate,
        Ok((18, _)) => Fault::Oversized,
        // Any other constraint, `RAISE` in a trigger, or a type mismatch.
        Ok((19 | 20, _)) => Fault::InvalidData,
        // A missing table has only the generic code.
        Ok((_, 1)) => Fault::MissingTable,
        _ => Fault::Refused,
    },
};
