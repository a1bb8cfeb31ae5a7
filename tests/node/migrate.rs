//! Migrates a schema, and exits without any cleanup after a given number of statements.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::Result;
use tracing::{Event, Subscriber};
use tracing_subscriber::{Layer, layer::Context, prelude::*};
use yyjob_core::{Database, migrate_schema};

use crate::Host;

const CRASH_EXIT_CODE: i32 = 9;

struct CrashTrigger {
    remaining_statements: AtomicUsize,
}

impl<S: Subscriber> Layer<S> for CrashTrigger {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target() == "yyjob::migration"
            && self.remaining_statements.fetch_sub(1, Relaxed) == 1
        {
            std::process::exit(CRASH_EXIT_CODE);
        }
    }
}

/// The settings are the table prefix and the number of statements.
pub async fn run(host: Host) -> Result<()> {
    let (prefix, statement_count): (String, usize) = host.parse_settings()?;
    let trigger = CrashTrigger { remaining_statements: statement_count.into() };
    tracing_subscriber::registry().with(trigger).init();
    migrate_schema(Database::from(&host.url).prefix(prefix)).await?;
    Ok(())
}
