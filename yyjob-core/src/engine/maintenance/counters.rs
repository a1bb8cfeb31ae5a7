//! Rolls up counter deltas, so that reports read few rows.

use std::time::Duration;

use yyjob_common::store::Store;

use crate::config::Tz;

/// How long deltas accumulate before a rollup.
const ROLLUP_DELAY: Duration = Duration::from_secs(3);
/// How often an idle node checks for deltas written by clients or lost nodes.
const IDLE_INTERVAL: Duration = Duration::from_secs(600);

pub(in crate::engine) async fn run_rollups(store: Store, zone: Option<Tz>) {
    while let Err(error) = store.reports().set_day_zone(zone.unwrap_or(Tz::UTC)).await {
        tracing::debug!(%error, "failed to store the time zone of daily totals; retrying");
        tokio::time::sleep(ROLLUP_DELAY).await;
    }
    loop {
        let _ = tokio::time::timeout(IDLE_INTERVAL, store.reports().wait_for_new_counters()).await;
        tokio::time::sleep(ROLLUP_DELAY).await;
        if let Err(error) = store.reports().roll_up_counters().await {
            tracing::debug!(%error, "counter rollup failed; retrying later");
        }
    }
}
