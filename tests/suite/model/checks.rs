//! Compares the store's public read API with the reference model.

use std::time::Duration;

use chrono::{DateTime, Utc};
use yyjob_common::store::ClaimedJob;
use yyjob_core::{Direction, Filter, Reason, State};

use super::{
    operations::Simulation,
    reference::{Seconds, Status},
    store_driver::{get_step_code, get_type_name},
};

impl Simulation<'_> {
    fn get_timestamp(&self, time: Seconds) -> DateTime<Utc> {
        self.start_time + Duration::from_secs(time)
    }

    /// Compares the state of every job, and refreshes `ids`.
    pub async fn check_states(&mut self) {
        let filter = Filter { since: Some(self.start_time), ..Filter::default() };
        let mut stored =
            self.driver.store.queries().list_jobs(&filter, None, 1000).await.unwrap().jobs;
        stored.reverse();
        self.ids = stored.iter().map(|job| job.id).collect();
        assert_eq!(stored.len(), self.model.jobs.len(), "the number of jobs");
        for (index, (stored, job)) in stored.into_iter().zip(&self.model.jobs).enumerate() {
            let due = match job.status {
                Status::Due(at) | Status::Signal(Some(at)) => {
                    Some(self.get_timestamp(at.max(self.model.now)))
                }
                _ => None,
            };
            let stored_due = stored.run_at.map(|at| at.max(self.get_timestamp(self.model.now)));
            let expected = (get_type_name(job.spec.kind).job, job.get_state(), due);
            assert_eq!((stored.job, stored.state, stored_due), expected, "job {index}: {job:?}");
        }
    }

    pub async fn check_job(&self, index: usize) {
        let (stored, job) = (
            self.driver.store.queries().get_job(self.ids[index]).await.unwrap(),
            &self.model.jobs[index],
        );
        let mut undo_steps: Vec<_> =
            job.to_undo.iter().flatten().map(|work| get_step_code(work.step)).collect();
        undo_steps.dedup();
        let received = stored.signals.iter().filter(|signal| signal.received).count();
        assert_eq!(
            (&stored.step, stored.direction == Direction::Undo, &stored.to_undo),
            (&get_step_code(job.step), job.to_undo.is_some(), &undo_steps),
            "job {index}: {job:?}"
        );
        assert_eq!((stored.signals.len(), received), (job.signals_sent, job.signals_received));

        assert_eq!(stored.deadline, job.deadline.map(|time| self.get_timestamp(time)));

        let is_expected = match (job.status, &stored.reason) {
            (Status::Children, Some(Reason::Children { open, failed })) => {
                let awaited = self.model.get_awaited_children(index);
                let failed_child = awaited
                    .iter()
                    .find(|index| self.model.jobs[**index].get_state() == State::Failed);
                (*open, *failed) == (awaited.len(), failed_child.map(|index| self.ids[*index]))
            }
            (Status::SerialBlocked, Some(Reason::SerialKey { key, holder })) => {
                *holder == self.model.get_lock_holder(key).map(|index| self.ids[index])
            }
            (Status::Running, Some(Reason::Running { .. })) => job.pending_action.is_none(),
            (Status::Running, Some(Reason::Stopping { .. })) => job.pending_action.is_some(),
            (Status::Signal(_), Some(Reason::Signal { .. }))
            | (Status::Failed, Some(Reason::Failed))
            | (Status::Due(_), Some(_))
            | (Status::Ended(_), None) => true,
            _ => false,
        };
        assert!(is_expected, "job {index} has the unexpected reason {:?}: {job:?}", stored.reason);
    }

    pub fn check_claim(&self, index: usize, ClaimedJob { record, history, .. }: &ClaimedJob) {
        let (job, is_undo) =
            (&self.model.jobs[index], record.execution.direction == Direction::Undo);
        assert_eq!((record.step, is_undo), (job.step, job.to_undo.is_some()), "{job:?}");
        if is_undo {
            let output = history.find_output_for_undo(job.step).map(|output| output.to().unwrap());
            assert_eq!(output, job.effects.get(&job.step).copied(), "{job:?}");
        }
    }
}
