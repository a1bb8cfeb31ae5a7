//! Lets an attempt commit although its job was compensated while it ran.

use crate::{
    Result,
    model::{JobRecord, PendingAction},
    store::{
        jobs::rows,
        sql::{
            executor::Executor,
            template::{args, statements},
        },
    },
};

statements! {
    LOCK_IF_UNCHANGED = "UPDATE #live {by_key} SET version = version WHERE id = ? AND version = ?";
    SELECT_LATEST = "SELECT {record} FROM #live {by_key} WHERE id = ? {locking_read}";
}

/// Returns the record on which the attempt that started from `job` commits its success.
///
/// A pending compensation has incremented the version, but its undo needs the attempt's output, so
/// the commit uses the stored record. After a lost claim or a cancellation, returns `job`, which
/// then fails the version check. Executes no statement for a step without an undo handler.
pub(in crate::store) async fn load_record_for_commit(
    executor: &mut Executor<'_>,
    job: &JobRecord,
) -> Result<JobRecord> {
    if !job.is_at_undoable_step()
        || executor.execute(LOCK_IF_UNCHANGED, args![job.id, job.version]).await? == 1
    {
        return Ok(job.clone());
    }
    let rows = executor.fetch(SELECT_LATEST, args![job.id]).await?;
    let can_commit = |stored: &JobRecord| {
        stored.claim() == job.claim()
            && stored.step == job.step
            && stored.decode_error.is_none()
            && !stored.execution.is_step_committed
            && !stored.execution.pending_action.is_some_and(PendingAction::cancels_attempt)
    };
    let stored = rows::decode_records(executor, &rows).await?.pop();
    Ok(stored.filter(can_commit).unwrap_or_else(|| job.clone()))
}
