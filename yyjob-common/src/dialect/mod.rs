//! The differences between the databases, as data: one file for each.

mod mssql;
mod mysql;
mod postgres;
mod sqlite;

use std::time::Duration;

pub use mssql::{MSSQL, MSSQL_SNAPSHOT};
pub use mysql::MYSQL;
pub use postgres::POSTGRES;
pub use sqlite::SQLITE;

use crate::Fault;

/// Every dialect, whether or not its driver is compiled in.
pub const ALL: [&Dialect; 4] = [&SQLITE, &MYSQL, &POSTGRES, &MSSQL];

/// The SQL syntax and capabilities of one database.
#[derive(Debug)]
pub struct Dialect {
    /// The database's URL scheme.
    pub name: &'static str,
    /// Whether the database runs in this process, so that no network failure can occur.
    pub is_in_process: bool,
    /// Whether a write transaction locks the whole database.
    pub(crate) has_single_writer: bool,
    /// Whether stale planner statistics cause table scans that no hint prevents.
    pub(crate) has_harmful_statistics: bool,
    /// Whether the plans for an empty table outlast a burst of inserts, and the statements in
    /// `store/schema/postgres_statistics.rs` work.
    pub(crate) has_lagging_statistics: bool,
    /// Whether a plain read waits for a row that an open transaction has written.
    pub(crate) reads_wait: bool,
    /// Whether the server keeps the row locks of an unresponsive client until its connection closes.
    pub(crate) lacks_idle_transaction_timeout: bool,
    /// Whether dead index entries accumulate, and the statements in `store/jobs/cursors.rs` work.
    pub(crate) has_queue_cursors: bool,
    pub(crate) variant: Option<Variant>,
    /// The prefix of a numbered parameter, or `None` for a bare `?`.
    pub(crate) parameter_prefix: Option<&'static str>,
    /// The text before each parameter that is not in a list.
    pub(crate) scalar_prefix: &'static str,
    pub(crate) max_parameters: usize,
    /// Whether a list, or a column of an insert, can be bound as one array parameter.
    pub(crate) has_arrays: bool,
    pub(crate) fragments: Fragments,
    pub(crate) insert_if_absent: InsertIfAbsent,
    pub(crate) for_each_key: ForEachKey,
    /// Whether the hint of an updated table goes in a `FROM` clause that names it again.
    pub(crate) hints_updates_in_from: bool,
    pub(crate) ddl: Ddl,
    /// The statements that configure each of yyjob's own connections.
    pub(crate) session_statements: fn(Timeouts) -> Vec<String>,
    pub(crate) begin: &'static str,
    /// `None` where each statement is sent alone.
    pub(crate) batching: Option<Batching>,
    /// `None` where the driver guards each statement itself.
    pub(crate) transaction_guard: Option<TransactionGuard>,
    /// Classifies an error by its vendor code, or its SQLSTATE on PostgreSQL.
    #[allow(dead_code, reason = "only drivers read it, and a build may have none")]
    pub(crate) classify_error: fn(&str) -> Fault,
}

/// An alternative dialect, for a database with a certain setting.
#[derive(Debug)]
pub(crate) struct Variant {
    /// A query that returns 1 if the database has the setting.
    pub detection_query: &'static str,
    pub dialect: &'static Dialect,
}

/// How several statements are sent in one request.
#[derive(Debug)]
pub(crate) struct Batching {
    pub literal_syntax: LiteralSyntax,
    pub merging: Merging,
    /// A larger statement is sent alone, because bound parameters then save more than a round trip.
    pub max_statement_bytes: usize,
}

/// How several writes become one request that returns their total row count.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Merging {
    /// The request has several statements.
    Script,
    /// The request is one query, with the writes in its `WITH` clause.
    WithClause,
}

/// The syntax of the literals that replace a statement's parameters in a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LiteralSyntax {
    Mysql,
    Postgres,
}

/// The statements that detect that a step's or a caller's transaction has ended early.
#[derive(Debug)]
pub(crate) struct TransactionGuard {
    /// Sets a marker that lasts only as long as the step's transaction.
    #[allow(dead_code, reason = "only drivers read it, and a build may have none")]
    pub set_marker: &'static str,
    /// Fails if the marker is gone.
    pub check_marker: &'static str,
    /// Cleans up after an uncommitted step, where the library's own rollback may not.
    pub reset: Option<&'static str>,
    pub probe: TransactionProbe,
    /// Whether a request failed in `check_marker` or in the probe, and not in a later statement.
    pub is_guard_error: fn(&crate::Error) -> bool,
}

/// A test for an open transaction. A caller's transaction has no marker.
#[derive(Debug)]
pub(crate) enum TransactionProbe {
    /// Creating and releasing a savepoint fails outside a transaction.
    Savepoint,
    /// `BEGIN` fails inside a transaction.
    NestedBegin,
}

/// The timeouts of one connection.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// The longest wait for another transaction's lock.
    pub lock_timeout: Duration,
    /// The longest wait for the response to a statement.
    pub response_timeout: Duration,
}

impl Timeouts {
    /// How long the server waits for a frozen client before it releases the client's locks.
    pub(crate) fn get_idle_timeout(self) -> Duration {
        self.response_timeout + Duration::from_secs(2)
    }
}

/// The SQL for each `{name argument}` in a template. `%` is replaced by the argument.
#[derive(Debug)]
pub(crate) struct Fragments {
    /// The current time in UTC milliseconds.
    pub now: &'static str,
    /// Limits an ordered query to `%` rows.
    pub limit: &'static str,
    /// Casts the aggregate `%` to a 64-bit integer.
    pub integer: &'static str,
    /// The total size in bytes of the text column `%` in a group, as a 64-bit integer.
    pub total_bytes: &'static str,
    /// Table hint that forces a primary key lookup. Planners prefer to scan small tables, and a
    /// scan would block on rows of callers' open transactions.
    pub by_key: &'static str,
    /// Table hint that reads through the index `%` without blocking on open transactions.
    pub by_index: &'static str,
    /// Table hint for `#live` where no running job may be skipped. It restricts the read to their
    /// range of the queue index, which callers' open transactions do not write.
    pub by_seek: &'static str,
    /// Table hint for any other read that must not block on open transactions. Where `reads_wait`
    /// is set, this and `by_index` also skip a committed row while it is being updated.
    pub nonblocking_hint: &'static str,
    /// Table hint for a read that must neither block on nor skip a row, and tolerates an uncommitted
    /// value. Empty where reads do not block.
    pub dirty_read_hint: &'static str,
    /// The start of a delete from `%`, before `FROM`.
    pub delete: &'static str,
    /// Table hint that locks the rows read through the index `%`, skipping locked ones.
    pub lock_hint: &'static str,
    /// Query suffix that locks the rows, skipping those that are already locked.
    pub skip_locked: &'static str,
    /// Query suffix that locks the rows, and waits for those that are locked. Empty where only a
    /// write is certain to lock a row.
    pub for_update: &'static str,
    /// Query suffix that reads the latest committed rows, ignoring the transaction's snapshot.
    pub locking_read: &'static str,
    /// Query suffix that fails immediately on a locked row. Empty where the session's lock timeout
    /// can be made short enough.
    pub no_wait: &'static str,
    /// Query prefix that returns no rows if the table `%` is missing, for drivers that would log
    /// the error.
    pub if_table: &'static str,
    /// A query that returns 1 if it acquires the migration lock, which lasts until the connection
    /// closes. On PostgreSQL, the argument `xact_` makes it last until the transaction ends.
    pub migration_lock: &'static str,
}

/// The syntax of an insert that skips rows with a duplicate key.
#[derive(Debug)]
pub(crate) enum InsertIfAbsent {
    OnConflict,
    Ignore,
    /// Holds the table hint of the existence check.
    WhereNotExists(&'static str),
}

/// The syntax that runs a query with its own order, row limit and locks for each of several keys.
#[derive(Debug)]
pub(crate) enum ForEachKey {
    /// A lateral join with an array of the keys.
    Lateral,
    /// A `UNION ALL` of one copy for each key, with this text around the copy.
    Union { prefix: &'static str, suffix: &'static str },
}

/// DDL syntax. In the statements, `%` is replaced by the name.
#[derive(Debug)]
pub(crate) struct Ddl {
    pub integer: &'static str,
    /// An auto-increment primary key.
    pub auto_increment: &'static str,
    pub text: &'static str,
    /// Binary data as long as the longest key, compared byte by byte.
    pub bytes: &'static str,
    pub create_table: &'static str,
    /// `None` where indexes are written inside the table, to make them conditional with it.
    pub create_index: Option<&'static str>,
    /// Whether an index can have an arbitrary `WHERE` condition.
    pub has_partial_indexes: bool,
    /// The primary key clause of a table whose key has a `bytes` column.
    pub bytes_primary_key: &'static str,
    /// The options of a table whose primary key is one integer.
    pub table_options: &'static str,
    /// The options of a table with a compound primary key.
    pub compound_table_options: &'static str,
    /// Additional options for a table whose rows are short-lived.
    pub high_churn_table_options: &'static str,
    /// The primary key options of a table whose rows are short-lived.
    pub high_churn_key_options: &'static str,
    /// The options of a secondary index.
    pub index_options: &'static str,
    pub alter: AlterDdl,
}

/// Idempotent changes to a table that is in use. Each change is a list of statements, in which
/// `{table}` and `{name}` are names, and `{definition}` is the type of a column or the columns of
/// an index.
#[derive(Debug)]
pub(crate) struct AlterDdl {
    pub add_column: &'static [&'static str],
    /// Builds the index without blocking writers, where the database supports that.
    pub add_index: &'static [&'static str],
    /// Whether the statements are idempotent only as part of one transaction.
    pub requires_transaction: bool,
}
