//! Decides when the next alarm message may be sent to a destination.

use std::{mem::take, time::Duration};

use crate::model::{
    ChannelId, DestinationLease, DestinationState, NodeId, SendFailure, SendRateLimit, Timestamp,
};

const INITIAL_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// A rejection persists until a setting is corrected, so frequent retries are useless.
const MAX_REJECTION_BACKOFF: Duration = Duration::from_secs(300);
/// Short, so that the first retry starts soon.
const FIRST_SEND_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer, so that a send to a slow server eventually succeeds.
const RETRY_SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// The time that the lease allows for recording the result of a send.
const LEASE_MARGIN: Duration = Duration::from_secs(15);

impl DestinationState {
    /// Returns the timeout for the next send.
    pub fn get_send_timeout(&self) -> Duration {
        if self.failure_count == 0 { FIRST_SEND_TIMEOUT } else { RETRY_SEND_TIMEOUT }
    }

    /// Whether the next message omits text that comes from jobs. Otherwise a vendor's content
    /// filter could reject one error message forever, and block the channel.
    pub fn should_omit_details(&self) -> bool {
        self.rejection_count % 4 == 3
    }

    /// Moves the stored times back by as much as the clock has jumped back since `updated_at`.
    /// Returns `true` if the state changed.
    pub(crate) fn adjust_for_clock_jump(&mut self, now: Timestamp) -> bool {
        let jump = self.updated_at.since(now);
        if jump <= Timestamp::MAX_SKEW {
            return false;
        }
        self.updated_at = now;
        self.bucket_full_at = self.bucket_full_at - jump;
        self.next_send_at = self.next_send_at - jump;
        if let Some(lease) = &mut self.lease {
            lease.expires_at = lease.expires_at - jump;
        }
        true
    }

    /// Leases the destination to `node`, and consumes one token.
    pub(crate) fn begin_send(
        &mut self,
        node: NodeId,
        channel: ChannelId,
        now: Timestamp,
        rate_limit: SendRateLimit,
    ) {
        self.adjust_for_clock_jump(now);
        self.updated_at = now;
        let expires_at = now + self.get_send_timeout() + LEASE_MARGIN;
        self.lease = Some(DestinationLease { node, channel, expires_at });
        self.bucket_full_at = self.bucket_full_at.max(now) + rate_limit.refill_interval;
        self.next_send_at = self.next_allowed_at(now, rate_limit);
    }

    /// Releases the lease. Extends the backoff after a `failure`, and otherwise resets it.
    pub(crate) fn end_send(
        &mut self,
        failure: Option<&SendFailure>,
        now: Timestamp,
        rate_limit: SendRateLimit,
    ) {
        self.adjust_for_clock_jump(now);
        self.updated_at = now;
        let Some(failure) = failure else {
            *self = Self {
                updated_at: now,
                bucket_full_at: self.bucket_full_at,
                next_send_at: self.next_allowed_at(now, rate_limit),
                unknown_fields: take(&mut self.unknown_fields),
                ..Self::default()
            };
            return;
        };
        if !rate_limit.counts_failures {
            self.bucket_full_at = self.bucket_full_at - rate_limit.refill_interval;
        }
        let max_backoff = if failure.is_rejection { MAX_REJECTION_BACKOFF } else { MAX_BACKOFF };
        let backoff = (INITIAL_BACKOFF * 2_u32.pow(self.failure_count.min(8))).min(max_backoff);
        self.next_send_at = now + backoff.max(failure.retry_after);
        // The first retry may exceed the burst by one message.
        if self.failure_count > 0 {
            self.next_send_at = self.next_send_at.max(self.next_allowed_at(now, rate_limit));
        }
        self.failure_count = self.failure_count.saturating_add(1);
        self.rejection_count =
            if failure.is_rejection { self.rejection_count.wrapping_add(1) } else { 0 };
        self.lease = None;
        self.error = Some(failure.error.clone());
    }

    /// The earliest time at which `rate_limit` allows another message.
    fn next_allowed_at(&self, now: Timestamp, rate_limit: SendRateLimit) -> Timestamp {
        (self.bucket_full_at - rate_limit.refill_interval * rate_limit.burst.saturating_sub(1))
            .max(now + rate_limit.min_interval)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE_LIMIT: SendRateLimit = SendRateLimit {
        burst: 4,
        refill_interval: Duration::from_secs(450),
        min_interval: Duration::from_secs(2),
        counts_failures: true,
    };

    #[test]
    fn sends_respect_rate_limit_and_first_retry_uses_initial_backoff() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut destination = DestinationState::default();
            let mut send_times = Vec::new();
            let mut now = Timestamp(1);
            for _ in 0..1000 {
                let idle_seconds = if random.u8(..100) == 0 { random.u64(..4000) } else { 0 };
                now = destination.next_send_at.max(now) + Duration::from_secs(idle_seconds);
                send_times.push(now);
                destination.begin_send(NodeId(1), ChannelId(1), now, RATE_LIMIT);
                let failure = (random.u64(..20) < seed).then(SendFailure::default);
                destination.end_send(failure.as_ref(), now, RATE_LIMIT);
                if destination.failure_count == 1 {
                    assert_eq!(destination.next_send_at, now + INITIAL_BACKOFF);
                }
            }
            for (max_sends, seconds) in [(1, 1), (5, 60), (200, 86_400)] {
                for window in send_times.windows(max_sends + 1) {
                    assert!(window[max_sends].since(window[0]).as_secs() > seconds, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn backward_clock_jump_moves_lease_and_backoff() {
        let before = Timestamp(10_000_000);
        let after = before - Duration::from_secs(3600);
        let mut destination = DestinationState::default();
        destination.begin_send(NodeId(1), ChannelId(1), before, RATE_LIMIT);
        assert!(!destination.adjust_for_clock_jump(before - Timestamp::MAX_SKEW));

        let mut observed = destination.clone();
        assert!(observed.adjust_for_clock_jump(after));
        assert_eq!(observed.lease.unwrap().expires_at, after + FIRST_SEND_TIMEOUT + LEASE_MARGIN);

        destination.end_send(None, after, RATE_LIMIT);
        assert_eq!(destination.next_send_at, after + RATE_LIMIT.min_interval);
    }

    #[test]
    fn failed_and_successful_sends_preserve_unknown_fields() {
        let mut destination: DestinationState = serde_json::from_str(r#"{"future":7}"#).unwrap();
        for failure in [Some(SendFailure::default()), None] {
            destination.begin_send(NodeId(1), ChannelId(1), Timestamp(1), RATE_LIMIT);
            destination.end_send(failure.as_ref(), Timestamp(2), RATE_LIMIT);
            assert_eq!(serde_json::json!(destination)["future"], 7);
        }
    }
}
