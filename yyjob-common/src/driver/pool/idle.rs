//! Keeps idle connections open. MySQL closes a silent one, to release the locks of a frozen client.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{PoolState, SHORT_TIMEOUT, with_timeout};
use crate::{Result, dialect::Timeouts, driver::Connection};

/// A connection that has been unused for this long is closed, unless it is its pool's last.
const MAX_UNUSED_TIME: Duration = Duration::from_secs(600);
/// A connection is then silent for at most half of the server's idle timeout.
const CHECKS_PER_IDLE_TIMEOUT: u32 = 4;

pub(super) struct CachedConnection {
    pub connection: Box<dyn Connection>,
    pub generation: u64,
    last_used_at: Instant,
    /// Like `last_used_at`, but pings count.
    last_response_at: Instant,
}

impl CachedConnection {
    pub fn new(connection: Box<dyn Connection>, generation: u64) -> Self {
        let now = Instant::now();
        Self { connection, generation, last_used_at: now, last_response_at: now }
    }

    pub fn mark_used(&mut self) {
        self.last_used_at = Instant::now();
        self.last_response_at = self.last_used_at;
    }

    /// True only if the pings have stopped, as in a suspended process. MySQL rounds its idle timeout
    /// down to whole seconds.
    pub fn may_have_expired(&self, timeouts: Timeouts) -> bool {
        self.last_response_at.elapsed() + Duration::from_secs(1) >= timeouts.get_idle_timeout()
    }

    pub async fn ping(&mut self, timeout: Duration) -> Result<()> {
        with_timeout(Some(timeout), self.connection.ping()).await?;
        self.last_response_at = Instant::now();
        Ok(())
    }

    pub async fn close(self) {
        // The socket is closed in any case.
        let _ = tokio::time::timeout(SHORT_TIMEOUT, self.connection.close()).await;
    }
}

/// Spawns a task that runs until `pool` is dropped.
pub(super) fn spawn_keepalive(pool: &Arc<PoolState>) {
    let interval = pool.timeouts.get_idle_timeout() / CHECKS_PER_IDLE_TIMEOUT;
    let pool = Arc::downgrade(pool);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(interval).await;
            let Some(pool) = pool.upgrade() else { return };
            ping_silent_connections(&pool, interval).await;
        }
    });
}

async fn ping_silent_connections(pool: &PoolState, min_silence: Duration) {
    for _ in 0..pool.size {
        let Ok(_permit) = pool.permits.try_acquire() else { return };
        let Some(mut cached) = take_silent_connection(pool, min_silence) else { return };
        let is_last = pool.idle_connections.lock().is_empty();
        if !is_last && cached.last_used_at.elapsed() > MAX_UNUSED_TIME {
            cached.close().await;
        } else if cached.ping(pool.timeouts.response_timeout).await.is_ok() {
            let mut connections = pool.idle_connections.lock();
            let index = connections.partition_point(|idle| idle.last_used_at < cached.last_used_at);
            connections.insert(index, cached);
        } else {
            pool.invalidate_connections();
        }
    }
}

fn take_silent_connection(pool: &PoolState, min_silence: Duration) -> Option<CachedConnection> {
    let mut connections = pool.idle_connections.lock();
    let index =
        connections.iter().position(|idle| idle.last_response_at.elapsed() >= min_silence)?;
    Some(connections.remove(index))
}
