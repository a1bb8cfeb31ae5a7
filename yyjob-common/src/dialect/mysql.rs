use super::{
    AlterDdl, Batching, Ddl, Dialect, ForEachKey, Fragments, InsertIfAbsent, LiteralSyntax,
    Merging, TransactionGuard, TransactionProbe,
};
use crate::Fault;

const TABLE_OPTIONS: &str = " ENGINE=InnoDB ROW_FORMAT=DYNAMIC DEFAULT CHARSET=utf8mb4";
/// Writers queue behind a statement that waits for a table lock.
const LIMIT_TABLE_LOCK_WAIT: &str = "SET lock_wait_timeout = 1";

/// MySQL and MariaDB.
pub static MYSQL: Dialect = Dialect {
    name: "mysql",
    is_in_process: false,
    has_single_writer: false,
    has_harmful_statistics: false,
    has_lagging_statistics: false,
    reads_wait: false,
    lacks_idle_transaction_timeout: false,
    has_queue_cursors: false,
    variant: None,
    parameter_prefix: None,
    scalar_prefix: "",
    max_parameters: 65_535,
    has_arrays: false,
    fragments: Fragments {
        now: "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000",
        limit: "LIMIT %",
        integer: "CAST(% AS SIGNED)",
        total_bytes: "CAST(SUM(OCTET_LENGTH(%)) AS SIGNED)",
        by_key: "FORCE INDEX (PRIMARY)",
        by_index: "FORCE INDEX (%)",
        by_seek: "",
        nonblocking_hint: "",
        dirty_read_hint: "",
        delete: "DELETE %",
        lock_hint: "FORCE INDEX (%)",
        skip_locked: "FOR UPDATE SKIP LOCKED",
        for_update: "FOR UPDATE",
        locking_read: "LOCK IN SHARE MODE",
        no_wait: "FOR UPDATE NOWAIT",
        if_table: "",
        migration_lock: "SELECT GET_LOCK(CONCAT('yyjob ', CRC32(CONCAT(DATABASE(), '#job'))), 1)",
    },
    insert_if_absent: InsertIfAbsent::Ignore,
    for_each_key: ForEachKey::Union { prefix: "(", suffix: ")" },
    hints_updates_in_from: false,
    ddl: Ddl {
        integer: "BIGINT",
        auto_increment: "BIGINT AUTO_INCREMENT",
        text: "LONGTEXT",
        bytes: "VARBINARY(1020)",
        create_table: "CREATE TABLE IF NOT EXISTS %",
        create_index: None,
        has_partial_indexes: false,
        bytes_primary_key: "PRIMARY KEY",
        table_options: TABLE_OPTIONS,
        compound_table_options: TABLE_OPTIONS,
        high_churn_table_options: "",
        high_churn_key_options: "",
        index_options: "",
        alter: AlterDdl {
            // MySQL has no `IF NOT EXISTS` for columns and indexes.
            add_column: &[
                LIMIT_TABLE_LOCK_WAIT,
                "SET @ddl = IF(EXISTS (SELECT 1 FROM information_schema.columns \
                 WHERE table_schema = DATABASE() AND table_name = '{table}' AND column_name = '{name}'),\n    \
                 'DO 0', 'ALTER TABLE {table} ADD COLUMN {name} {definition}');\n\
                 PREPARE ddl FROM @ddl; EXECUTE ddl",
            ],
            add_index: &[
                LIMIT_TABLE_LOCK_WAIT,
                "SET @ddl = IF(EXISTS (SELECT 1 FROM information_schema.statistics \
                 WHERE table_schema = DATABASE() AND table_name = '{table}' AND index_name = '{name}'),\n    \
                 'DO 0', 'ALTER TABLE {table} ADD INDEX {name} {definition}, LOCK = NONE');\n\
                 PREPARE ddl FROM @ddl; EXECUTE ddl",
            ],
            requires_transaction: false,
        },
    },
    session_statements: |timeouts| {
        let (lock_timeout, idle_timeout) =
            (timeouts.lock_timeout.as_secs().max(1), timeouts.get_idle_timeout().as_secs());
        vec![
            // No gap locks, and each statement sees what has committed.
            "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
            format!(
                // Without `lock_wait_timeout`, a session that waits for a table lock outlives its
                // client.
                "SET NAMES utf8mb4, autocommit = 1, innodb_lock_wait_timeout = {lock_timeout}, \
                 lock_wait_timeout = {lock_timeout}, wait_timeout = {idle_timeout}"
            ),
        ]
    },
    begin: "BEGIN",
    batching: Some(Batching {
        literal_syntax: LiteralSyntax::Mysql,
        merging: Merging::Script,
        max_statement_bytes: 32 << 10,
    }),
    transaction_guard: Some(TransactionGuard {
        set_marker: "SAVEPOINT yyjob_step",
        check_marker: "RELEASE SAVEPOINT yyjob_step",
        // `LOCK TABLES` commits, and its locks outlast a rollback.
        reset: Some("ROLLBACK; UNLOCK TABLES"),
        probe: TransactionProbe::Savepoint,
        is_guard_error: |error| {
            error.sqlstate() == Some("42000") && error.to_string().contains("SAVEPOINT")
        },
    }),
    classify_error: |code| match code {
        // 1020 is MariaDB's serialization failure; 3101 is a conflict in group replication.
        "1213" | "1020" | "3101" => Fault::Contended,
        "1205" | "3572" => Fault::Blocked,
        "1062" => Fault::Duplicate,
        "1146" => Fault::MissingTable,
        "1153" => Fault::Oversized,
        "1053" | "1927" | "4031" => Fault::Unreachable,
        // The server or the account is at its connection limit.
        "1040" | "1203" | "1226" => Fault::Unreachable,
        // The character set or the type of a column.
        "1264" | "1300" | "1366" | "1406" | "3140" | "3854" | "3988" => Fault::InvalidData,
        // A constraint, or `SIGNAL` in a trigger.
        "1048" | "1451" | "1452" | "1644" | "3819" | "4025" => Fault::InvalidData,
        _ => Fault::Refused,
    },
};
