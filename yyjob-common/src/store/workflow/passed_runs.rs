//! Keeps a run that a later tick has passed from overlapping with that tick's run.
//!
//! A run is a scheduled job and its descendants, which share one entry in the wait queue of the
//! schedule's lock. Passing a run sets `ExecutionState::passed_run` on each of its jobs. A signal, a
//! timer, an operator or a new node can make such a job claimable, so the check is at the claim.

use std::collections::BTreeSet;

use crate::{
    Fault, Result,
    model::{JobId, JobRecord, LockState},
    store::{
        catalog,
        jobs::{change_set::ChangeSet, rows},
        sql::executor::Executor,
        workflow::{
            job_tree::JobTree,
            serial_locks::{self, LockEntry, ModuleEntry},
        },
    },
};

/// A scheduled job with its descendants, and its entry in the wait queue of the schedule's lock.
pub(in crate::store) struct Run {
    pub entry: LockEntry,
    pub tree: JobTree,
}

/// Makes `runs` yield their locks. Fails as contended if one of their jobs changed after it was
/// read, because that job may be running.
pub(in crate::store) async fn pass_runs(
    executor: &mut Executor<'_>,
    changes: &mut ChangeSet<'_>,
    runs: &[&Run],
) -> Result<()> {
    let mut job_ids = Vec::new();
    for run in runs {
        job_ids.extend(run.tree.iter().map(|job| job.id));
    }
    changes.load(executor, job_ids).await?;
    let mut entries = Vec::new();
    for Run { entry, tree } in runs {
        for job in tree.iter() {
            if changes.get(job.id).is_none_or(|change| change.before.version != job.version) {
                return Err(Fault::Contended.error(format!(
                    "job {} changed while it was yielding its schedule's lock",
                    job.id
                )));
            }
            if let Some(mut transition) = changes.begin_if_loaded(job.id) {
                transition.mark_passed(tree.root.id);
            }
        }
        entries.push(ModuleEntry { entry: *entry, module_id: tree.root.plan.module_id });
    }
    serial_locks::yield_locks(executor, changes, &entries).await
}

/// Queues the passed runs among the ready `jobs` for their locks, and returns the jobs that may be
/// claimed. The others are suspended in `changes`. Runs no statement if no run was passed.
pub(in crate::store) async fn reacquire_locks(
    executor: &mut Executor<'_>,
    changes: &mut ChangeSet<'_>,
    jobs: Vec<JobRecord>,
) -> Result<Vec<JobRecord>> {
    let root_ids: BTreeSet<_> = jobs.iter().filter_map(|job| job.execution.passed_run).collect();
    if root_ids.is_empty() {
        return Ok(jobs);
    }
    let roots = rows::load_live_jobs(executor, &Vec::from_iter(root_ids)).await?;
    let module_ids: Vec<_> = roots.iter().map(|root| root.plan.module_id).collect();
    let root_ids: Vec<_> = roots.iter().map(|root| root.id).collect();
    catalog::lock_flow_control(executor, module_ids).await?;
    serial_locks::requeue_yielded(executor, changes, &root_ids).await?;
    let entries = serial_locks::load_job_entries(executor, &root_ids).await?;
    let blocked_root_ids: BTreeSet<JobId> = entries
        .iter()
        .filter(|entry| entry.state != LockState::Held)
        .map(|entry| entry.job_id)
        .collect();

    let mut claimable = Vec::new();
    for job in jobs {
        if job.execution.passed_run.is_some_and(|root_id| blocked_root_ids.contains(&root_id)) {
            changes.begin(job).wait_for_schedule_lock();
        } else {
            claimable.push(job);
        }
    }
    Ok(claimable)
}

/// Copies `passed_run` from parents to the children that `changes` reopens, as a compensation does.
pub(in crate::store) fn mark_reopened_children(changes: &mut ChangeSet<'_>) {
    let reopened: Vec<_> = changes
        .jobs()
        .iter()
        .filter(|job| job.before.phase.state().is_ended() && !job.after.phase.state().is_ended())
        .filter_map(|job| Some((job.after.id, job.after.attributes.parent?)))
        .collect();
    // A cascade loads each parent before its children, so one pass reaches all generations.
    for (child_id, parent) in reopened {
        let passed_run =
            changes.get(parent.id).and_then(|parent| parent.after.execution.passed_run);
        if let Some(root_id) = passed_run
            && let Some(mut transition) = changes.begin_if_loaded(child_id)
        {
            transition.mark_passed(root_id);
        }
    }
}
