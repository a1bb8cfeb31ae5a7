//! Assigns routing buckets to nodes. Every node computes the same assignment from the same peer
//! list.

use yyjob_common::model::{JobRecord, NodeId, Peer, Route};

/// The buckets of a job type that one node may claim.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum BucketAssignment {
    All,
    /// The jobs in these buckets. The list may be empty.
    Buckets(Vec<u8>),
}

impl BucketAssignment {
    pub fn includes(&self, bucket: u8) -> bool {
        match self {
            Self::All => true,
            Self::Buckets(buckets) => buckets.contains(&bucket),
        }
    }
}

/// Returns the nodes that can run the current step of `job`, oldest first. `local_id` is always
/// included.
pub(crate) fn list_candidates(local_id: NodeId, peers: &[Peer], job: &JobRecord) -> Vec<NodeId> {
    let eligible = peers
        .iter()
        .filter(|peer| peer.id == local_id || !peer.is_draining && peer.profile.can_run(job));
    let mut nodes: Vec<_> = eligible.map(|peer| peer.id).collect();
    if !nodes.contains(&local_id) {
        nodes.push(local_id);
    }
    nodes
}

/// Returns the share of `local_id` under `route`. `nodes` is ordered oldest first.
pub(crate) fn compute_bucket_assignment(
    route: Route,
    local_id: NodeId,
    nodes: &[NodeId],
) -> BucketAssignment {
    let owner = |bucket: u8| match route {
        Route::First => nodes.first(),
        Route::Last => nodes.last(),
        Route::Broadcast => nodes.get(usize::from(bucket) % nodes.len().max(1)),
        // Rendezvous hashing: a node that joins or leaves reassigns only its own buckets.
        Route::ConsistentHash => nodes.iter().max_by_key(|node| compute_affinity(**node, bucket)),
        // `Route::Any`: every node may run every job.
        _ => Some(&local_id),
    };
    let buckets: Vec<_> =
        (0..=u8::MAX).filter(|bucket| owner(*bucket) == Some(&local_id)).collect();
    if buckets.len() > usize::from(u8::MAX) {
        BucketAssignment::All
    } else {
        BucketAssignment::Buckets(buckets)
    }
}

/// The rendezvous hash. It is defined here because nodes of different builds must agree on it.
fn compute_affinity(node: NodeId, bucket: u8) -> u64 {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mix(mix(mix(u64::from(bucket) + 1) ^ node.0 as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_owners(route: Route, nodes: &[NodeId]) -> Vec<NodeId> {
        let shares: Vec<_> = nodes
            .iter()
            .map(|node| (*node, compute_bucket_assignment(route, *node, nodes)))
            .collect();
        let owner = |bucket| {
            let owners: Vec<_> =
                shares.iter().filter(|(_, share)| share.includes(bucket)).collect();
            assert_eq!(owners.len(), 1, "{route} gives bucket {bucket} to {} nodes", owners.len());
            owners[0].0
        };
        (0..=u8::MAX).map(owner).collect()
    }

    #[test]
    fn each_bucket_has_one_owner_and_a_lost_node_moves_only_its_own() {
        let mut random = fastrand::Rng::with_seed(3);
        for count in 2..7 {
            let nodes: Vec<_> = (0..count).map(|_| NodeId(random.i64(1..))).collect();
            assert!(list_owners(Route::First, &nodes).iter().all(|owner| *owner == nodes[0]));
            assert!(
                list_owners(Route::Last, &nodes).iter().all(|owner| *owner == nodes[count - 1])
            );
            assert_eq!(list_owners(Route::Broadcast, &nodes)[..count], nodes);
            assert!(nodes.iter().all(|node| compute_bucket_assignment(Route::Any, *node, &nodes)
                == BucketAssignment::All));

            let (before, after) = (
                list_owners(Route::ConsistentHash, &nodes),
                list_owners(Route::ConsistentHash, &nodes[1..]),
            );
            assert!(
                before
                    .iter()
                    .zip(&after)
                    .all(|(before, after)| before == after || *before == nodes[0])
            );
            for node in &nodes {
                assert!(before.iter().filter(|owner| *owner == node).count() > 128 / count);
            }
        }
    }
}
