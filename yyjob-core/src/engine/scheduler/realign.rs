//! Corrects stored ticks that were computed with other time zone rules.
//!
//! After a tzdata update, an uncorrected `next_at` fires at the wrong hour. If the correct time is
//! later, the schedule then fires a second time.

use std::{collections::BTreeSet, time::Duration};

use yyjob_common::{
    model::Timestamp,
    store::{ScheduleUpdate, Store, StoredSchedule},
};

use crate::{Result, schedule::Schedule};

/// Exceeds the one hour by which a rule change usually moves a tick.
const MAX_TICK_SHIFT: Duration = Duration::from_hours(2);

/// Moves `next_at` of each schedule of `modules` to a tick under this node's rules.
pub(in crate::engine) async fn realign_schedules(
    store: &Store,
    modules: &BTreeSet<String>,
) -> Result<()> {
    let changes = store.run_with_retry(|| store.schedules().list_changed_schedules(0)).await?;
    let mut ids: Vec<_> = (changes.schedules.iter())
        .filter(|stored| modules.contains(&stored.job_type.module))
        .filter(|stored| find_corrected_tick(stored).is_some())
        .map(|stored| stored.id)
        .collect();
    if ids.is_empty() {
        return Ok(());
    }
    ids.sort_unstable();
    let edit = |_, stored: Option<StoredSchedule>| {
        Ok(stored.map(|mut schedule| {
            schedule.next_at = find_corrected_tick(&schedule).unwrap_or(schedule.next_at);
            // The tick is moved and not skipped, so there is no miss.
            ScheduleUpdate { schedule, miss: None, adopts_jobs: false }
        }))
    };
    store.schedules().edit_schedules(&ids, edit).await.map(drop)
}

/// Returns `None` if `stored.next_at` needs no correction.
fn find_corrected_tick(stored: &StoredSchedule) -> Option<Timestamp> {
    if stored.next_at == Timestamp::NEVER {
        return None;
    }
    let timing = Schedule::decode(stored).ok()?.timing;
    if timing.tick_after(stored.next_at - Duration::from_millis(1)) == stored.next_at {
        return None;
    }
    Some(timing.tick_after(stored.ticked_at.max(stored.next_at - MAX_TICK_SHIFT)))
}
