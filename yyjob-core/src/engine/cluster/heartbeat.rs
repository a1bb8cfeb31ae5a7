//! Sends this node's heartbeats, and detects the nodes whose heartbeats have stopped.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use yyjob_common::{
    dialect::Timeouts,
    model::{NodeId, Peer},
    store::{LOCK_TIMEOUT, NodeStatus, Store},
};

use super::membership::Membership;
use crate::{Fault, Result};

const HEARTBEATS_PER_TIMEOUT: u32 = 8;
const MAX_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Heartbeat {
    membership: Arc<Membership>,
    /// A dedicated connection, so that no handler or submit can delay a heartbeat.
    store: Store,
    interval: Duration,
    detector: FailureDetector,
}

impl Heartbeat {
    /// Registers the node by sending its first heartbeat.
    pub async fn register_node(store: &Store, membership: Arc<Membership>) -> Result<Self> {
        let timeout = membership.timeout;
        // An unresponsive connection must be replaced well before the lease expires.
        let timeouts = Timeouts {
            lock_timeout: LOCK_TIMEOUT,
            response_timeout: store.timeout().min(timeout / 3),
        };
        let heartbeat = Self {
            store: store.with_timeouts(1, timeouts),
            interval: (timeout / HEARTBEATS_PER_TIMEOUT).min(MAX_INTERVAL),
            detector: FailureDetector::default(),
            membership,
        };
        store.run_with_retry(|| heartbeat.send_heartbeat()).await?;
        Ok(heartbeat)
    }

    pub async fn run(&mut self) {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(self.interval).await;
            match self.send_and_check_peers().await {
                Ok(()) => was_failing = false,
                // A lock timeout is not an outage, and does not count towards any peer's timeout.
                Err(error) if error.fault() == Some(Fault::Blocked) => {}
                Err(error) => {
                    self.detector = FailureDetector::default();
                    if !std::mem::replace(&mut was_failing, true) {
                        tracing::warn!(%error, node = %self.membership.name, "heartbeat write failed; retrying");
                    }
                }
            }
        }
    }

    async fn send_heartbeat(&self) -> Result<Vec<Peer>> {
        let membership = &self.membership;
        let sent_at = Instant::now();
        let known_peers = membership.peers();
        let peers = self
            .store
            .nodes()
            .send_heartbeat(
                membership.id,
                &membership.profile(),
                if membership.is_draining() { NodeStatus::Draining } else { NodeStatus::Active },
                &known_peers,
            )
            .await?;
        membership.renew_lease(sent_at);
        membership.set_peers(&peers);
        Ok(peers)
    }

    async fn send_and_check_peers(&mut self) -> Result<()> {
        let peers = self.send_heartbeat().await?;
        let silent_peers = self.detector.find_silent_peers(&peers, self.interval);
        self.membership.set_silent_peers(silent_peers);
        self.membership.heartbeat_sent.notify_one();
        Ok(())
    }
}

/// Tracks how long each peer's heartbeat count has been unchanged.
///
/// Only the intervals between this node's own successful heartbeats are counted, so an outage, a
/// long transaction, a suspended observer or clock skew cannot make a peer appear lost.
#[derive(Default)]
struct FailureDetector(HashMap<NodeId, PeerActivity>);

struct PeerActivity {
    heartbeat_count: i64,
    unchanged_for: Duration,
}

impl FailureDetector {
    /// Records `peers` as read after `elapsed`, and returns those whose timeout has passed.
    fn find_silent_peers(&mut self, peers: &[Peer], elapsed: Duration) -> Vec<Peer> {
        let previous = std::mem::take(&mut self.0);
        let mut silent_peers = Vec::new();
        for peer in peers {
            let heartbeat_count = peer.heartbeat_count;
            let unchanged_for = match previous.get(&peer.id) {
                Some(last) if last.heartbeat_count == heartbeat_count => {
                    last.unchanged_for + elapsed
                }
                _ => Duration::ZERO,
            };
            self.0.insert(peer.id, PeerActivity { heartbeat_count, unchanged_for });
            if unchanged_for >= peer.profile.timeout {
                silent_peers.push(peer.clone());
            }
        }
        silent_peers
    }
}
