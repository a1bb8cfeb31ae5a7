//! Runs one test function on each database.

use std::{panic, time::Duration};

use tokio::runtime::Runtime;

use super::{DatabaseKind, TestDb};

/// Declares a `#[test]` for each `async fn name(db: TestDb)` on each database, or on those listed.
/// `postgres` includes a run through PgBouncer, and `postgres_direct` does not.
macro_rules! conformance {
    ($($name:ident),+ $(,)?) => { conformance!([sqlite, mysql, mariadb, postgres, mssql] $($name),+); };
    ($databases:tt $($name:ident),+ $(,)?) => { $(conformance!(@module $name $databases);)+ };
    (@module $name:ident [$($database:ident),+]) => { mod $name { $(conformance!(@on $name $database);)+ } };
    (@on $name:ident sqlite) => { conformance!(@test $name sqlite Sqlite all()); };
    (@on $name:ident mysql) => { conformance!(@test $name mysql Mysql has_mysql); };
    (@on $name:ident mariadb) => { conformance!(@test $name mariadb Mariadb has_mariadb); };
    (@on $name:ident postgres) => { conformance!(@on $name postgres_direct); conformance!(@on $name pgbouncer); };
    (@on $name:ident postgres_direct) => { conformance!(@test $name postgres Postgres has_postgres); };
    (@on $name:ident pgbouncer) => {
        #[test]
        #[cfg_attr(not(all(has_postgres, has_pgbouncer)), ignore = "the server's URL is not set")]
        fn pgbouncer() {
            let test = |db: $crate::support::TestDb| super::$name(db.through_pgbouncer());
            $crate::support::run_test($crate::support::DatabaseKind::Postgres, test);
        }
    };
    (@on $name:ident mssql) => { conformance!(@test $name mssql Mssql has_mssql); };
    (@test $name:ident $database:ident $kind:ident $is_available:meta) => {
        #[test]
        #[cfg_attr(not($is_available), ignore = "the server's URL is not set")]
        fn $database() {
            $crate::support::run_test($crate::support::DatabaseKind::$kind, super::$name);
        }
    };
}

/// Runs `test` on a new database, and drops that database afterwards.
pub fn run_test<F: Future<Output = ()>>(kind: DatabaseKind, test: impl FnOnce(TestDb) -> F) {
    let filter = tracing_subscriber::EnvFilter::from_default_env();
    let _ = tracing_subscriber::fmt().with_env_filter(filter).with_test_writer().try_init();
    let setup_runtime = build_runtime();
    let test_runtime = build_runtime();
    let db = setup_runtime.block_on(TestDb::create(kind));
    let timed_test = async { tokio::time::timeout(get_test_timeout(), test(db.clone())).await };
    let result = panic::catch_unwind(panic::AssertUnwindSafe(|| test_runtime.block_on(timed_test)));
    // Closes the test's connections, which would block `DROP DATABASE`.
    test_runtime.shutdown_timeout(Duration::from_secs(1));
    setup_runtime.block_on(db.remove());
    result.unwrap_or_else(|payload| panic::resume_unwind(payload)).expect("the test timed out");
}

fn build_runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap()
}

/// The timeout that turns a hang into a failure. `YYJOB_TEST_SECONDS` overrides it.
fn get_test_timeout() -> Duration {
    let seconds = std::env::var("YYJOB_TEST_SECONDS").map_or(600, |value| value.parse().unwrap());
    Duration::from_secs(seconds)
}
