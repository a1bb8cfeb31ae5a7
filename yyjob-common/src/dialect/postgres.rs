use super::{
    AlterDdl, Batching, Ddl, Dialect, ForEachKey, Fragments, InsertIfAbsent, LiteralSyntax,
    Merging, TransactionGuard, TransactionProbe,
};
use crate::Fault;

/// PostgreSQL.
pub static POSTGRES: Dialect = Dialect {
    name: "postgres",
    is_in_process: false,
    has_single_writer: false,
    has_harmful_statistics: false,
    has_lagging_statistics: true,
    reads_wait: false,
    lacks_idle_transaction_timeout: false,
    has_queue_cursors: true,
    variant: None,
    parameter_prefix: Some("$"),
    scalar_prefix: "",
    max_parameters: 65_535,
    has_arrays: true,
    fragments: Fragments {
        now: "CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS BIGINT)",
        limit: "LIMIT %",
        integer: "CAST(% AS BIGINT)",
        total_bytes: "CAST(SUM(OCTET_LENGTH(%)) AS BIGINT)",
        by_key: "",
        by_index: "",
        by_seek: "",
        nonblocking_hint: "",
        dirty_read_hint: "",
        delete: "DELETE",
        lock_hint: "",
        skip_locked: "FOR UPDATE SKIP LOCKED",
        for_update: "FOR UPDATE",
        locking_read: "",
        no_wait: "",
        if_table: "",
        // Does not wait: a concurrent index build would deadlock with the waiter's snapshot.
        migration_lock: "SELECT CAST(1 AS BIGINT) WHERE pg_try_advisory_%lock(hashtext('yyjob #job'))",
    },
    insert_if_absent: InsertIfAbsent::OnConflict,
    for_each_key: ForEachKey::Lateral,
    hints_updates_in_from: false,
    ddl: Ddl {
        integer: "BIGINT",
        auto_increment: "BIGINT GENERATED ALWAYS AS IDENTITY",
        text: "TEXT",
        bytes: "BYTEA",
        create_table: "CREATE TABLE IF NOT EXISTS %",
        create_index: Some("CREATE INDEX IF NOT EXISTS %"),
        has_partial_indexes: true,
        bytes_primary_key: "PRIMARY KEY",
        table_options: "",
        compound_table_options: "",
        // Half-empty pages have room for each row's next version, in the table and in its key.
        high_churn_table_options: " WITH (fillfactor = 48, autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_cost_delay = 0)",
        high_churn_key_options: " WITH (fillfactor = 45)",
        // Index entries are almost all distinct, so deduplication only costs time.
        index_options: " WITH (deduplicate_items = off)",
        alter: AlterDdl {
            add_column: &[
                "SET lock_timeout = 1000",
                "ALTER TABLE {table} ADD COLUMN IF NOT EXISTS {name} {definition}",
            ],
            add_index: &[
                // A concurrent build waits for older transactions, and blocks no writer meanwhile.
                "SET lock_timeout = 0",
                // An interrupted build leaves an invalid index, which `IF NOT EXISTS` would accept.
                "DROP INDEX CONCURRENTLY IF EXISTS {name}",
                "CREATE INDEX CONCURRENTLY {name} ON {table} {definition}",
            ],
            requires_transaction: false,
        },
    },
    session_statements: |timeouts| {
        let (lock_timeout, idle_timeout) =
            (timeouts.lock_timeout.as_millis(), timeouts.get_idle_timeout().as_millis());
        vec![format!(
            // A queue's size changes too fast for statistics, so force index scans.
            "SET lock_timeout = {lock_timeout}; \
             SET idle_in_transaction_session_timeout = {idle_timeout}; \
             SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; \
             SET jit = off; SET client_min_messages = warning; SET bytea_output = hex"
        )]
    },
    begin: "BEGIN ISOLATION LEVEL READ COMMITTED",
    batching: Some(Batching {
        literal_syntax: LiteralSyntax::Postgres,
        merging: Merging::WithClause,
        max_statement_bytes: 256 << 10,
    }),
    transaction_guard: Some(TransactionGuard {
        // After a savepoint, the step could not execute `SET TRANSACTION ISOLATION LEVEL`.
        set_marker: "SET LOCAL yyjob.step_transaction = 1",
        // The setting is empty after the transaction, so the cast fails.
        check_marker: "SELECT CAST(current_setting('yyjob.step_transaction') AS BIGINT)",
        reset: None,
        probe: TransactionProbe::Savepoint,
        // An empty or undefined marker, no transaction, or an aborted one.
        is_guard_error: |error| {
            matches!(error.sqlstate(), Some("22P02" | "42704" | "25P01" | "25P02"))
        },
    }),
    classify_error: |code| match code {
        "40001" | "40P01" => Fault::Contended,
        "55P03" => Fault::Blocked,
        "23505" => Fault::Duplicate,
        "42P01" => Fault::MissingTable,
        "54000" => Fault::Oversized,
        "25P03" | "53300" => Fault::Unreachable,
        _ if code.starts_with("08") || code.starts_with("57P") => Fault::Unreachable,
        // Data exceptions, constraint violations, and `RAISE` in a trigger.
        _ if code.starts_with("22") || code.starts_with("23") || code == "P0001" => {
            Fault::InvalidData
        }
        _ => Fault::Refused,
    },
};
