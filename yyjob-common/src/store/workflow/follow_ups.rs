//! Submits the jobs that are configured to follow a job that has ended or failed.

use std::{collections::BTreeSet, mem::take};

use crate::{
    Result,
    model::{AlarmKind, JobInput, JobMetadata, NewAlarm, Submission},
    store::{
        alarms::records,
        jobs::{change_set::ChangeSet, rows, submit},
        sql::executor::Executor,
    },
    transition::FollowUp,
};

/// Submits the follow-ups in the effects of `changes`, each with its predecessor's payload.
pub(in crate::store) async fn submit_follow_ups(
    executor: &mut Executor<'_>,
    changes: &mut ChangeSet<'_>,
) -> Result<()> {
    let store = executor.store;
    let follow_ups = take(&mut changes.effects.follow_ups);
    let ids: BTreeSet<_> = follow_ups.iter().map(|follow_up| follow_up.predecessor).collect();
    let inputs = rows::load_inputs(executor, &Vec::from_iter(ids)).await?;
    let mut jobs = Vec::new();
    let mut alarms = Vec::new();
    for FollowUp { predecessor: id, job_type: name } in follow_ups {
        if let Some(job_type) = store.catalog().get_job_type(&name)
            && let Some(Ok(predecessor)) = inputs.get(&id)
        {
            let metadata = JobMetadata {
                follows: Some(id),
                group: predecessor.metadata.group.clone(),
                tags: predecessor.metadata.tags.clone(),
                trace_parent: predecessor.metadata.trace_parent.clone(),
                trace_state: predecessor.metadata.trace_state.clone(),
                ..JobMetadata::default()
            };
            jobs.push(Submission::new(
                store.generate_job_id(),
                job_type.plan.clone(),
                &job_type.policy,
                JobInput { key: None, payload: predecessor.payload.clone(), metadata },
                changes.now,
            ));
        } else {
            let cause = match inputs.get(&id) {
                Some(Ok(_)) => "no node has published that job type",
                _ => "the payload of its predecessor cannot be decoded",
            };
            let text = format!("follow-up {name} was not submitted: {cause}");
            alarms.push(NewAlarm {
                kind: AlarmKind::NoNode,
                job_type: Some(name),
                job: Some(id),
                step: None,
                text,
            });
        }
    }
    records::raise_alarms(executor, &alarms).await?;
    submit::insert_jobs(executor, &mut jobs).await?;
    Ok(())
}
