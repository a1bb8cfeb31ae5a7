//! Node health, for liveness and readiness endpoints.

use std::sync::{Arc, Weak};

use serde::Serialize;

/// A node's ability to run jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[non_exhaustive]
pub enum Health {
    /// The node is running jobs.
    Ok,
    /// The node has written no heartbeat for most of its node timeout. It starts no step until a
    /// heartbeat succeeds.
    CutOff,
    /// The node sends heartbeats, but has long been unable to claim jobs or to write a result, or
    /// one of its background tasks is waiting for a restart after a panic.
    Stalled,
    /// The node is shutting down, has stopped, or is too old for the database's schema.
    Stopping,
}

/// Reads a node's [`Health`] without a query. A probe is cheap to clone and may outlive the engine.
#[derive(Clone, Debug)]
pub struct HealthProbe(Weak<dyn HealthSource>);

impl HealthProbe {
    pub(super) fn new(source: &Arc<impl HealthSource + 'static>) -> Self {
        let source: Arc<dyn HealthSource> = source.clone();
        Self(Arc::downgrade(&source))
    }

    /// Returns the node's current health.
    pub fn check(&self) -> Health {
        self.0.upgrade().map_or(Health::Stopping, |source| source.get_health())
    }
}

/// The node state that a [`HealthProbe`] reads.
pub(super) trait HealthSource: Send + Sync {
    fn get_health(&self) -> Health;
}
