//! Measures the lock times of lost nodes' attempts on the monotonic clock.
//!
//! A claim's start is stored in database time. A forward jump of that clock must not hand over an
//! attempt that may still run, and a backward jump must not delay the takeover.

use std::{collections::HashMap, time::Duration};

use crate::{
    clock::ClockReading,
    model::{JobId, JobRecord, Phase, Policy, Timestamp},
};

const MAX_RETAINED_JUMPS: usize = 16;
/// How long an expired deadline is kept, for a takeover that has to be retried.
const DEADLINE_TTL: Duration = Duration::from_secs(3600);

#[derive(Debug, Default)]
pub(crate) struct TakeoverTimer {
    last_reading: Option<ClockReading>,
    /// Oldest first.
    forward_jumps: Vec<ForwardJump>,
    /// The uptime at which each claim expires, by job and fencing token.
    deadlines: HashMap<(JobId, i64), Duration>,
}

#[derive(Debug)]
struct ForwardJump {
    /// The database time after the jump.
    observed_at: Timestamp,
    distance: Duration,
}

impl TakeoverTimer {
    /// Detects a forward jump since the previous call, and drops old deadlines.
    pub fn observe_clock(&mut self, reading: ClockReading) {
        if let Some(last) = self.last_reading.replace(reading) {
            let distance = reading.now.since(last.now + reading.uptime.saturating_sub(last.uptime));
            if distance > Timestamp::MAX_SKEW {
                if self.forward_jumps.len() == MAX_RETAINED_JUMPS {
                    self.forward_jumps.remove(0);
                }
                self.forward_jumps.push(ForwardJump { observed_at: reading.now, distance });
            }
        }
        self.deadlines
            .retain(|_, deadline| reading.uptime.saturating_sub(*deadline) < DEADLINE_TTL);
    }

    /// Whether `job`, which a lost node has claimed, may be taken over at `reading`.
    pub fn is_due(&mut self, job: &JobRecord, policy: &Policy, reading: ClockReading) -> bool {
        let takeover_at = job.get_takeover_time(policy);
        let Phase::Running { fencing_token, claimed_at, .. } = job.phase else { return true };
        if takeover_at <= claimed_at {
            return true;
        }
        self.observe_clock(reading);
        let later_jumps = self.forward_jumps.iter().filter(|jump| claimed_at < jump.observed_at);
        let skipped: Duration = later_jumps.map(|jump| jump.distance).sum();
        let remaining =
            (takeover_at + skipped).since(reading.now).min(takeover_at.since(claimed_at));
        *self.deadlines.entry((job.id, fencing_token)).or_insert(reading.uptime + remaining)
            <= reading.uptime
    }
}
