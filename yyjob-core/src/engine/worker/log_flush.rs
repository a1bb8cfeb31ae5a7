//! Periodically stores the logs of running attempts. The remainder is stored with each result.

use std::{sync::Arc, time::Duration};

use yyjob_common::store::Store;

use super::WorkerPools;

const FLUSH_INTERVAL: Duration = Duration::from_millis(500);

pub(crate) async fn flush_logs(store: Store, pools: Arc<WorkerPools>) {
    loop {
        tokio::time::sleep(FLUSH_INTERVAL).await;
        let mut parts = Vec::new();
        let mut last_parts = Vec::new();
        for attempt in pools.list_attempts() {
            let pending = attempt.state.log.lock().collect_pending_parts(attempt.job());
            if let Some(last) = pending.last() {
                last_parts.push((attempt, last.part));
            }
            parts.extend(pending);
        }
        if !parts.is_empty() && store.jobs().append_logs(&parts).await.is_ok() {
            for (attempt, last_part) in last_parts {
                attempt.state.log.lock().mark_stored(last_part);
            }
        }
    }
}
