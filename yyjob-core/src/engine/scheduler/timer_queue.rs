//! A node's cache of its schedules, ordered by wake-up time.
//!
//! A stale entry costs only one failed transaction, because the store validates each advance.

use std::collections::{BTreeSet, HashMap};

use yyjob_common::{
    model::{ScheduleId, Timestamp},
    store::{Advance, MAX_RETAINED_TICKS, ScheduleAdvance, StoredSchedule, TickTemplate},
};

use super::misfire::plan_advance;
use crate::schedule::{Misfire, Schedule, Timing};

/// A schedule's tick history is trimmed after this many advances.
const ADVANCES_PER_TRIM: usize = MAX_RETAINED_TICKS / 2;
const MAX_BATCH_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct TimerQueue {
    entries: HashMap<ScheduleId, Entry>,
    /// The `wake_at` of each entry.
    timers: BTreeSet<(Timestamp, ScheduleId)>,
}

struct Entry {
    template: TickTemplate,
    timing: Timing,
    misfire: Misfire,
    revision: i64,
    byte_count: usize,
    next_at: Timestamp,
    /// Equals `next_at`, except during the backoff after a failed tick.
    wake_at: Timestamp,
    advance_count: usize,
}

impl TimerQueue {
    /// Inserts or updates the entry of a row that was just read.
    pub fn upsert(&mut self, stored: &StoredSchedule) {
        if self.entries.get(&stored.id).is_none_or(|entry| entry.revision != stored.revision) {
            self.remove(stored.id);
            let schedule = match Schedule::decode(stored) {
                Ok(schedule) => schedule,
                Err(error) => return tracing::error!(%error, "skipping a corrupt schedule"),
            };
            let entry = Entry {
                template: schedule.to_template(stored),
                timing: schedule.timing,
                misfire: schedule.misfire,
                revision: stored.revision,
                byte_count: stored.content.len()
                    + stored.payload.as_ref().map_or(0, |payload| payload.as_str().len()),
                next_at: Timestamp::NEVER,
                wake_at: Timestamp::NEVER,
                // A random start spreads trims over time, and lets short-lived nodes trim too.
                advance_count: fastrand::usize(..ADVANCES_PER_TRIM),
            };
            self.entries.insert(stored.id, entry);
        }
        self.set_next_tick(stored.id, stored.next_at);
    }

    pub fn remove(&mut self, id: ScheduleId) {
        if let Some(entry) = self.entries.remove(&id) {
            self.timers.remove(&(entry.wake_at, id));
        }
    }

    /// Applies a committed `advance`.
    pub fn apply_advance(&mut self, id: ScheduleId, advance: &Advance) {
        if let Some(entry) = self.set_next_tick(id, advance.next) {
            entry.advance_count += 1;
        }
    }

    /// Whether the schedule's tick history should be trimmed after its latest advance.
    pub fn is_trim_due(&self, id: ScheduleId) -> bool {
        self.entries
            .get(&id)
            .is_some_and(|entry| entry.advance_count.is_multiple_of(ADVANCES_PER_TRIM))
    }

    /// Suspends the schedules `ids` until `wake_at`, without changing their next ticks.
    pub fn postpone(&mut self, ids: &[ScheduleId], wake_at: Timestamp) {
        for id in ids {
            self.reschedule(*id, wake_at);
        }
    }

    fn set_next_tick(&mut self, id: ScheduleId, next_at: Timestamp) -> Option<&mut Entry> {
        let entry = self.reschedule(id, next_at)?;
        entry.next_at = next_at;
        Some(entry)
    }

    fn reschedule(&mut self, id: ScheduleId, wake_at: Timestamp) -> Option<&mut Entry> {
        let entry = self.entries.get_mut(&id)?;
        self.timers.remove(&(entry.wake_at, id));
        entry.wake_at = wake_at;
        self.timers.insert((wake_at, id));
        Some(entry)
    }

    pub fn get_next_wake_time(&self) -> Timestamp {
        self.timers.first().map_or(Timestamp::NEVER, |(wake_at, _)| *wake_at)
    }

    /// Returns up to `limit` due schedules, earliest first, stopping once their definitions reach
    /// `MAX_BATCH_BYTES`.
    pub fn list_due(&self, now: Timestamp, limit: usize) -> Vec<ScheduleId> {
        let mut ids = Vec::new();
        let mut byte_count = 0;
        for (wake_at, id) in self.timers.iter().take(limit) {
            if *wake_at > now || byte_count >= MAX_BATCH_BYTES {
                break;
            }
            byte_count += self.entries.get(id).map_or(0, |entry| entry.byte_count);
            ids.push(*id);
        }
        ids
    }

    /// Plans the advance of each due schedule in `ids`.
    pub fn plan_advances(
        &self,
        ids: &[ScheduleId],
        node_started_at: Timestamp,
        now: Timestamp,
    ) -> Vec<ScheduleAdvance<'_>> {
        // Schedules that are due together usually share a timing, and cron evaluation is slow.
        let mut cache = HashMap::new();
        let plan = |id| {
            let Entry { template, timing, misfire, next_at, .. } = self.entries.get(id)?;
            let compute = || plan_advance(timing, *misfire, *next_at, node_started_at, now);
            let advance = *cache.entry((timing, misfire, next_at)).or_insert_with(compute);
            Some(ScheduleAdvance { template, advance })
        };
        ids.iter().filter_map(plan).collect()
    }
}
