//! The send state and rate limit of an alarm destination.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ChannelId, NodeId, Timestamp, UnknownFields};

/// A destination's token bucket. Unlike a daily quota, the bucket never blocks all messages for the
/// rest of a day.
#[derive(Clone, Copy, Debug)]
pub struct SendRateLimit {
    /// The bucket capacity, in messages.
    pub burst: u32,
    /// The time to refill one token.
    pub refill_interval: Duration,
    /// The minimum time between two messages.
    pub min_interval: Duration,
    /// Whether a failed send also consumes a token.
    pub counts_failures: bool,
}

/// Why a message was not delivered.
#[derive(Clone, Debug, Default)]
pub struct SendFailure {
    /// The error message. Contains no secrets.
    pub error: String,
    /// Whether the destination responded and rejected the message.
    pub is_rejection: bool,
    /// The minimum retry delay that the destination requested.
    pub retry_after: Duration,
}

/// A node's exclusive right to send to a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredLease", into = "StoredLease")]
pub(crate) struct DestinationLease {
    pub node: NodeId,
    /// The channel whose message is being sent.
    pub channel: ChannelId,
    pub expires_at: Timestamp,
}

/// The stored JSON of a [`DestinationLease`]: `[[node, channel], expires_at]`.
type StoredLease = ((NodeId, ChannelId), Timestamp);

impl From<StoredLease> for DestinationLease {
    fn from(((node, channel), expires_at): StoredLease) -> Self {
        Self { node, channel, expires_at }
    }
}

impl From<DestinationLease> for StoredLease {
    fn from(lease: DestinationLease) -> Self {
        ((lease.node, lease.channel), lease.expires_at)
    }
}

/// The lease, token bucket and backoff of one destination, shared by all nodes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DestinationState {
    /// The lease of the send in progress.
    pub(crate) lease: Option<DestinationLease>,
    /// When the token bucket is full again.
    #[serde(rename = "rested_at")]
    pub(crate) bucket_full_at: Timestamp,
    /// The earliest time of the next send.
    #[serde(rename = "next_try")]
    pub(crate) next_send_at: Timestamp,
    /// The number of consecutive failed sends.
    #[serde(rename = "failures")]
    pub failure_count: u32,
    /// The number of consecutive rejected sends.
    #[serde(rename = "refusals")]
    pub(crate) rejection_count: u32,
    /// The error of the last send, if it failed.
    pub(crate) error: Option<String>,
    /// The time from which the lease, the token bucket and the backoff were computed.
    #[serde(skip_serializing_if = "super::is_default")]
    pub(crate) updated_at: Timestamp,
    /// Fields written by a later release.
    #[serde(flatten)]
    pub(crate) unknown_fields: UnknownFields,
}
