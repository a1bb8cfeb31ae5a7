//! A stub of a live node of release 0.1.

use yyjob_common::{
    model::{NodeId, NodeProfile},
    store::{NodeStatus, Store},
};

/// Registers the node `old-node` as release 0.1 registers itself: with no schema version.
pub async fn register_old_node(store: &Store) -> NodeId {
    let profile: NodeProfile =
        serde_json::from_str(r#"{"name":"old-node","timeout":{"secs":3600,"nanos":0}}"#).unwrap();
    let id = NodeId::random();
    let register =
        || async { store.nodes().send_heartbeat(id, &profile, NodeStatus::Active, &[]).await };
    store.run_with_retry(register).await.unwrap();
    id
}
