//! Refreshes the planner statistics of tables that a burst of jobs has filled.

use std::time::Duration;

use yyjob_common::store::Store;

use crate::engine::ticker::Ticker;

const CHECK_INTERVAL: Duration = Duration::from_secs(2);

pub(in crate::engine) async fn refresh_statistics(store: Store) {
    let mut ticker = Ticker::new(&store, CHECK_INTERVAL);
    loop {
        ticker.wait_for_next_period().await;
        if let Err(error) = store.schema().analyze_outgrown_tables().await {
            tracing::debug!(%error, "failed to refresh the planner statistics; retrying later");
        }
    }
}
