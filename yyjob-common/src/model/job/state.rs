//! The public state of a job, and the internal phase that refines it.

use serde::{Deserialize, Serialize};

use crate::model::{FailureId, NodeId, Timestamp};

/// The state of a job. The numbers are stored.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::FromRepr,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[repr(i64)]
pub enum State {
    /// Due, delayed or waiting to retry.
    Pending = 1,
    /// Claimed by a node.
    Running = 2,
    /// Waiting for a signal, for children, or for the lock on a serial key.
    Waiting = 3,
    /// Failed permanently, and needs an operator action.
    Failed = 4,
    /// Ended: every step succeeded or was skipped.
    Succeeded = 5,
    /// Ended: the steps that ran were undone.
    Compensated = 6,
    /// Ended by an operator.
    Closed = 7,
}

impl State {
    /// Every state.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether this is `succeeded`, `compensated` or `closed`.
    pub fn is_ended(self) -> bool {
        self >= Self::Succeeded
    }

    /// Whether the job has ended or failed, so that only an operator action can change its state.
    pub fn is_at_rest(self) -> bool {
        self >= Self::Failed
    }
}

/// A [`State`], together with the condition that ends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Phase {
    /// Due, and waiting for a worker.
    Ready { since: Timestamp },
    /// Not due yet.
    Delayed { until: Timestamp },
    /// Claimed by `node`. `fencing_token` is the job's version at the claim, so it is unique.
    Running { node: NodeId, fencing_token: i64, claimed_at: Timestamp },
    /// Waiting for the signal in `ExecutionState::signal`.
    AwaitingSignal { deadline: Timestamp },
    /// Waiting for the children of the current step.
    AwaitingChildren,
    /// In the wait queue of a serial lock; no node has checked yet whether the job is first.
    SerialUnchecked { run_at: Timestamp },
    /// In the wait queue of a serial lock, behind another job.
    SerialBlocked { run_at: Timestamp },
    /// Needs an operator action. Errors that differ only in their numbers have the same `cause`.
    Failed { cause: FailureId, failed_at: Timestamp },
    /// In the final `state`.
    Ended { state: State, ended_at: Timestamp },
}

impl Phase {
    /// Returns `Ready` if `run_at` is at or before `now`, and otherwise `Delayed`.
    pub fn pending(run_at: Timestamp, now: Timestamp) -> Self {
        if run_at <= now { Self::Ready { since: run_at } } else { Self::Delayed { until: run_at } }
    }

    /// Returns the public state.
    pub fn state(self) -> State {
        match self {
            Self::Ready { .. } | Self::Delayed { .. } => State::Pending,
            Self::Running { .. } => State::Running,
            Self::AwaitingSignal { .. }
            | Self::AwaitingChildren
            | Self::SerialUnchecked { .. }
            | Self::SerialBlocked { .. } => State::Waiting,
            Self::Failed { .. } => State::Failed,
            Self::Ended { state, .. } => state,
        }
    }

    /// When the job ended.
    pub fn ended_at(self) -> Option<Timestamp> {
        if let Self::Ended { ended_at, .. } = self { Some(ended_at) } else { None }
    }

    /// When the job is next due, or `None` if that does not depend on time alone.
    pub fn run_at(self) -> Option<Timestamp> {
        match self {
            Self::Ready { since: run_at } | Self::Delayed { until: run_at } => Some(run_at),
            Self::AwaitingSignal { deadline } if deadline < Timestamp::NEVER => Some(deadline),
            _ => None,
        }
    }
}
