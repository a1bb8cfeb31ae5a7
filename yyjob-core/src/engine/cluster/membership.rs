//! This node's identity and lease, and its view of the other nodes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use parking_lot::RwLock;
use tokio::sync::Notify;
use yyjob_common::{
    model::{JobRecord, NodeId, NodeProfile, Peer},
    store::Store,
};

use crate::engine::health::{Health, HealthSource};

/// The maximum time that a cancelled attempt has to stop, less the watchdog's interval.
const MAX_GRACE_PERIOD: Duration = Duration::from_millis(900);

#[derive(Debug)]
pub(crate) struct Membership {
    pub id: NodeId,
    pub name: Arc<str>,
    /// The node timeout, which a reload cannot change.
    pub timeout: Duration,
    profile: RwLock<Arc<NodeProfile>>,
    /// Notified after each heartbeat that was written.
    pub(super) heartbeat_sent: Notify,
    /// The nodes that are not lost, oldest first, as last read.
    peers: RwLock<Arc<[Peer]>>,
    /// The nodes whose heartbeat timeout had passed at the last heartbeat.
    silent_peers: RwLock<Vec<Peer>>,
    /// Before this instant, no other node can have declared this one lost.
    lease_expires_at: RwLock<Instant>,
    /// False on an embedded database: a heartbeat there is delayed only by the write lock, which
    /// also blocks any node that would declare this one lost.
    can_lease_expire: bool,
    is_draining: AtomicBool,
}

impl Membership {
    pub fn new(profile: NodeProfile, store: &Store) -> Self {
        Self {
            id: NodeId::random(),
            name: profile.name.as_str().into(),
            timeout: profile.timeout,
            profile: Arc::new(profile).into(),
            heartbeat_sent: Notify::new(),
            peers: RwLock::default(),
            silent_peers: RwLock::default(),
            lease_expires_at: Instant::now().into(),
            can_lease_expire: !store.is_in_process(),
            is_draining: false.into(),
        }
    }

    pub fn profile(&self) -> Arc<NodeProfile> {
        self.profile.read().clone()
    }

    pub fn set_profile(&self, profile: NodeProfile) {
        *self.profile.write() = Arc::new(profile);
    }

    /// Whether this node can run the current step of `job`.
    pub fn can_run(&self, job: &JobRecord) -> bool {
        self.profile.read().can_run(job)
    }

    pub fn peers(&self) -> Arc<[Peer]> {
        self.peers.read().clone()
    }

    /// Omits silent nodes, so that no job is routed to one that could not be declared lost.
    pub fn set_peers(&self, peers: &[Peer]) {
        let silent_peers = self.silent_peers();
        *self.peers.write() =
            peers.iter().filter(|peer| !peer.is_still_among(&silent_peers)).cloned().collect();
    }

    pub(super) fn silent_peers(&self) -> Vec<Peer> {
        self.silent_peers.read().clone()
    }

    pub(super) fn set_silent_peers(&self, peers: Vec<Peer>) {
        *self.silent_peers.write() = peers;
    }

    /// How long a cancelled attempt has to stop. It elapses before a takeover can begin.
    pub fn grace_period(&self) -> Duration {
        MAX_GRACE_PERIOD.min(self.timeout / 8)
    }

    /// How long a heartbeat or a claim stays valid. The remaining quarter of the node timeout is
    /// the margin in which attempts stop before a takeover.
    pub fn lease_duration(&self) -> Duration {
        self.timeout / 4 * 3
    }

    /// Records a successful heartbeat that was sent at `sent_at`.
    pub(super) fn renew_lease(&self, sent_at: Instant) {
        *self.lease_expires_at.write() = sent_at + self.lease_duration();
    }

    /// Whether other nodes may be about to take over this node's jobs.
    pub fn is_lease_expired(&self, now: Instant) -> bool {
        self.can_lease_expire && now > *self.lease_expires_at.read()
    }

    pub fn mark_draining(&self) {
        self.is_draining.store(true, SeqCst);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(SeqCst)
    }

    pub fn can_start_attempts(&self, now: Instant) -> bool {
        !self.is_draining() && !self.is_lease_expired(now)
    }
}

impl HealthSource for Membership {
    fn get_health(&self) -> Health {
        if self.is_draining() {
            Health::Stopping
        } else if self.is_lease_expired(Instant::now()) {
            Health::CutOff
        } else {
            Health::Ok
        }
    }
}
