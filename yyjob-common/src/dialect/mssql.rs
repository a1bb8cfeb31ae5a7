use super::{AlterDdl, Ddl, Dialect, ForEachKey, Fragments, InsertIfAbsent, Variant};
use crate::Fault;

/// SQL Server, on a database whose reads take locks.
pub static MSSQL: Dialect = Dialect {
    variant: Some(Variant {
        detection_query: "SELECT CAST(is_read_committed_snapshot_on AS BIGINT) FROM sys.databases \
                  WHERE name = DB_NAME()",
        dialect: &MSSQL_SNAPSHOT,
    }),
    ..LOCKING
};

/// SQL Server with `READ_COMMITTED_SNAPSHOT`, where a read neither blocks on nor skips a row that
/// is being written.
pub static MSSQL_SNAPSHOT: Dialect = Dialect {
    reads_wait: false,
    fragments: Fragments {
        by_index: "WITH (READCOMMITTED, INDEX(%))",
        nonblocking_hint: "WITH (READCOMMITTED)",
        dirty_read_hint: "",
        ..LOCKING.fragments
    },
    ..LOCKING
};

// Hints that can run in a caller's transaction name their isolation level. Under SERIALIZABLE they
// would lock ranges, under SNAPSHOT they would miss rows, and both reject READPAST.
const LOCKING: Dialect = Dialect {
    name: "mssql",
    is_in_process: false,
    has_single_writer: false,
    has_harmful_statistics: false,
    has_lagging_statistics: false,
    reads_wait: true,
    lacks_idle_transaction_timeout: true,
    has_queue_cursors: false,
    variant: None,
    parameter_prefix: Some("@P"),
    scalar_prefix: "",
    // Two of the 2,100 are the statement and its parameters' types.
    max_parameters: 2098,
    has_arrays: false,
    fragments: Fragments {
        now: "DATEDIFF_BIG(MILLISECOND, CAST('1970-01-01' AS DATETIME2), SYSUTCDATETIME())",
        limit: "OFFSET 0 ROWS FETCH NEXT % ROWS ONLY",
        integer: "CAST(% AS BIGINT)",
        total_bytes: "CAST(SUM(DATALENGTH(%)) AS BIGINT)",
        by_key: "WITH (FORCESEEK, ROWLOCK, READCOMMITTED)",
        by_index: "WITH (READPAST, ROWLOCK, READCOMMITTEDLOCK, INDEX(%))",
        by_seek: "WITH (FORCESEEK, INDEX(#live_queue))",
        nonblocking_hint: "WITH (READPAST, ROWLOCK, READCOMMITTEDLOCK)",
        dirty_read_hint: "WITH (READUNCOMMITTED)",
        delete: "DELETE %",
        lock_hint: "WITH (UPDLOCK, READPAST, ROWLOCK, INDEX(%))",
        skip_locked: "",
        for_update: "",
        locking_read: "",
        no_wait: "",
        if_table: "IF OBJECT_ID('%') IS NOT NULL",
        migration_lock: "DECLARE @result INT; \
            EXEC @result = sp_getapplock 'yyjob #job', 'Exclusive', 'Session', 1000; \
            SELECT CAST(CASE WHEN @result >= 0 THEN 1 ELSE 0 END AS BIGINT)",
    },
    // A locking check waits for a concurrent insert, which a snapshot read would miss.
    insert_if_absent: InsertIfAbsent::WhereNotExists("WITH (FORCESEEK, READCOMMITTEDLOCK)"),
    for_each_key: ForEachKey::Union { prefix: "SELECT * FROM (", suffix: ") AS matched" },
    // FORCESEEK on the target of an update is error 10724.
    hints_updates_in_from: true,
    ddl: Ddl {
        integer: "BIGINT",
        auto_increment: "BIGINT IDENTITY",
        text: "NVARCHAR(MAX)",
        bytes: "VARBINARY(1020)",
        create_table: "IF OBJECT_ID('%') IS NULL CREATE TABLE %",
        create_index: Some(
            "IF NOT EXISTS (SELECT 1 FROM sys.indexes WHERE name = '%' \
             AND OBJECT_SCHEMA_NAME(object_id) = SCHEMA_NAME())\nCREATE INDEX %",
        ),
        has_partial_indexes: false,
        // A clustered key may have only 900 bytes.
        bytes_primary_key: "PRIMARY KEY NONCLUSTERED",
        table_options: "",
        compound_table_options: "",
        high_churn_table_options: "",
        high_churn_key_options: "",
        index_options: "",
        alter: AlterDdl {
            add_column: &[
                "IF COL_LENGTH('{table}', '{name}') IS NULL ALTER TABLE {table} ADD {name} {definition}",
            ],
            // Only the Enterprise (3) and Azure (5, 8) editions build an index online.
            add_index: &["IF NOT EXISTS (SELECT 1 FROM sys.indexes \
                 WHERE name = '{name}' AND object_id = OBJECT_ID('{table}'))\n\
                 IF CAST(SERVERPROPERTY('EngineEdition') AS INT) IN (3, 5, 8)\n    \
                 EXEC('CREATE INDEX {name} ON {table} {definition} WITH (ONLINE = ON)')\n\
                 ELSE EXEC('CREATE INDEX {name} ON {table} {definition}')"],
            requires_transaction: false,
        },
    },
    session_statements: |timeouts| {
        let lock_timeout = timeouts.lock_timeout.as_millis();
        vec![format!(
            // A server can have other defaults. Low priority makes yyjob, not the application, the
            // deadlock victim.
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET IMPLICIT_TRANSACTIONS OFF; \
             SET XACT_ABORT OFF; SET DEADLOCK_PRIORITY LOW; SET LOCK_TIMEOUT {lock_timeout}"
        )]
    },
    begin: "BEGIN TRANSACTION",
    batching: None,
    transaction_guard: None,
    classify_error: |code| match code {
        // 601: a dirty read met a row that was being moved.
        "1205" | "3960" | "601" => Fault::Contended,
        "1222" => Fault::Blocked,
        "2601" | "2627" => Fault::Duplicate,
        "208" => Fault::MissingTable,
        // A conversion, a constraint, a truncation, or an error raised by a trigger.
        "245" | "515" | "547" | "2628" | "8152" | "50000" => Fault::InvalidData,
        // The server is starting, stopping or failing over, or Azure is moving the database.
        "921" | "922" | "926" | "927" | "976" | "983" | "6005" | "18401" => Fault::Unreachable,
        "40143" | "40197" | "40540" | "40613" => Fault::Unreachable,
        // The database cannot be opened yet. 4060 also means a wrong name, which fails start-up.
        "4060" | "4221" => Fault::Unreachable,
        // Azure is throttling, or is at a limit on sessions or operations.
        "10928" | "10929" | "10936" | "40501" | "49918" | "49919" | "49920" => Fault::Unreachable,
        _ => Fault::Refused,
    },
};
