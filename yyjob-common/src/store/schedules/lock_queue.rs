//! Loads the unfinished runs of schedules from the wait queues of their locks.

use std::collections::HashMap;

use crate::{
    Result,
    model::{JobRecord, JobTypeName, SerialLockId},
    policy::{
        overlap::{Activity, PreviousJob},
        status_reason,
    },
    store::{
        jobs::rows,
        nodes,
        sql::executor::Executor,
        workflow::{
            job_tree::JobTree,
            passed_runs::Run,
            serial_locks::{self, EntryId},
        },
    },
};

/// The wait queue of one schedule's lock.
#[derive(Default)]
pub(super) struct LockQueue {
    /// The tree of a run with [`Activity::Active`] may be incomplete.
    pub runs: Vec<PreviousJob<Run>>,
    /// The entries of jobs that just ended, or that ended without releasing the lock.
    pub stale_entry_ids: Vec<EntryId>,
}

/// Loads the nonempty wait queues of the locks in `job_types`, which has each lock's job type.
pub(super) async fn load_lock_queues(
    executor: &mut Executor<'_>,
    job_types: &HashMap<SerialLockId, &JobTypeName>,
) -> Result<HashMap<SerialLockId, LockQueue>> {
    let lock_ids: Vec<_> = job_types.keys().copied().collect();
    let entries = serial_locks::load_entries(executor, &lock_ids).await?;
    let mut entries: HashMap<_, _> =
        entries.into_iter().map(|entry| (entry.job_id, entry)).collect();
    let job_ids: Vec<_> = entries.keys().copied().collect();
    let jobs = rows::load_live_jobs(executor, &job_ids).await?;
    let peers = if jobs.is_empty() { Vec::new() } else { nodes::load_peers(executor, &[]).await? };

    let mut queues = HashMap::<_, LockQueue>::new();
    for job in jobs {
        let Some(entry) = entries.remove(&job.id) else { continue };
        // If no node could run a new job either, passing gains nothing and unbounds the backlog.
        let can_run_new_job = job_types
            .get(&entry.lock_id)
            .and_then(|name| executor.store.catalog().get_job_type(name))
            .is_some_and(|job_type| {
                peers.iter().any(|peer| peer.profile.can_finish(&job_type.plan))
            });
        let get_activity = |job: &JobRecord| {
            Activity::of(job, |job| can_run_new_job && status_reason::is_unrunnable(job, &peers))
        };
        let is_active = |job: &JobRecord| get_activity(job) == Some(Activity::Active);
        let tree = JobTree::load_until(executor, job, is_active).await?;
        let activity = match tree.iter().filter_map(get_activity).max() {
            Some(activity) if !tree.has_resumed_parent => activity,
            _ => Activity::Active,
        };
        let run = PreviousJob { run: Run { entry, tree }, lock_state: entry.state, activity };
        queues.entry(entry.lock_id).or_default().runs.push(run);
    }
    for entry in entries.into_values() {
        queues.entry(entry.lock_id).or_default().stale_entry_ids.push(entry.id);
    }
    Ok(queues)
}
