//! Cluster membership: heartbeats, failure detection, takeover and routing.

pub(super) mod heartbeat;
pub(super) mod membership;
pub(super) mod routing;
pub(super) mod takeover;
