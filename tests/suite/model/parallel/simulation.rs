//! Chooses random operations, applies each to the store and to the model, and compares the two.

use std::time::Duration;

use yyjob_common::{
    model::{AttemptOutcome, NodeId},
    store::{ClaimedJob, Completion, DispatchResult},
};
use yyjob_core::{Action, ActionKind, Direction, Fault, JobId, Json, Signal, State, StepState};

use super::reference::{
    JobModel, MAIN, Outcome, Pending, STEP_COUNT, STEP_WITHOUT_UNDO, Sequence, Shape, Status,
};
use crate::model::store_driver::{StoreDriver, get_step_code};

/// A claim as its node sees it. The claim may be stale.
struct ActiveClaim {
    node: NodeId,
    job: ClaimedJob,
    sequence: usize,
    claim: usize,
}

pub struct Simulation<'a> {
    driver: &'a StoreDriver,
    model: JobModel,
    id: JobId,
    /// By step, the outcome of every forward attempt if its condition is not met or is invalid.
    condition_outcomes: [Option<Outcome>; STEP_COUNT],
    random: fastrand::Rng,
    nodes: [NodeId; 2],
    claims: Vec<ActiveClaim>,
    operation_log: Vec<String>,
}

impl Drop for Simulation<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{:?}", self.operation_log.join("\n"), self.model);
        }
    }
}

impl<'a> Simulation<'a> {
    pub async fn begin(driver: &'a StoreDriver, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let shape = if seed.is_multiple_of(2) { Shape::Fork } else { Shape::Saga };
        let deadline = random.choice([None, Some(15), Some(100)]).unwrap();
        let condition_outcomes = std::array::from_fn(|_| match random.u8(..20) {
            0..4 => Some(Outcome::ConditionUnmet),
            4 => Some(Outcome::ConditionFailed),
            _ => None,
        });
        let mut job = driver.build_empty_submission(&format!("{shape:?}"));
        job.attributes.deadline = deadline.map(|seconds| job.run_at + Duration::from_secs(seconds));
        let id = driver.submit_job(job).await;
        Self {
            driver,
            model: JobModel::new(shape, deadline),
            id,
            condition_outcomes,
            random,
            nodes: [driver.start_node().await, driver.start_node().await],
            claims: Vec::new(),
            operation_log: vec![format!(
                "seed {seed}: {shape:?}, {deadline:?}, {condition_outcomes:?}"
            )],
        }
    }

    pub async fn apply_random_operation(&mut self) {
        match self.random.u32(..100) {
            0..6 => self.advance_clock(),
            6..9 => {
                let index = self.random.usize(..self.nodes.len());
                self.lose_node(self.nodes[index]).await;
                self.nodes[index] = self.driver.start_node().await;
            }
            9..13 => self.send_signal().await,
            13..30 => {
                use ActionKind::{Close, Compensate, Restart, Skip};
                let kind =
                    self.random.choice([Restart, Restart, Restart, Skip, Skip, Close, Compensate]);
                let has_step = matches!(kind, Some(Restart | Skip)) && self.random.bool();
                let step = has_step.then(|| self.random.usize(..STEP_COUNT));
                self.apply_action(kind.unwrap(), step).await;
            }
            30..40 if !self.claims.is_empty() => self.commit_step().await,
            40..64 if !self.claims.is_empty() => self.release_claims().await,
            _ => self.claim_sequence().await,
        }
        self.check_job().await;
    }

    /// Ends the job and its claims, so that the next seed starts clean.
    pub async fn close_job(&mut self) {
        for node in self.nodes {
            self.lose_node(node).await;
            self.check_job().await;
        }
        self.apply_action(ActionKind::Close, None).await;
        self.check_job().await;
        let stats = self.driver.client.stats().await.unwrap();
        assert!(stats.iter().all(|(state, count)| state.is_ended() || *count == 0), "{stats:?}");
        assert_eq!(self.driver.db.query_integers("SELECT id FROM yy_job_live").await, [0; 0]);
    }

    async fn check_job(&mut self) {
        self.model.run_until_stable();
        self.driver.wake_jobs().await;
        let model = &self.model;
        let stored = self.driver.store.queries().get_job(self.id).await.unwrap();
        let is_undoing = model.sequences[MAIN].to_undo.is_some();
        assert_eq!(
            (stored.state, stored.direction == Direction::Undo),
            (model.get_state(), is_undoing)
        );
        assert_eq!(stored.reason.is_none(), stored.state.is_ended());
        let buffered_count = stored.signals.iter().filter(|signal| !signal.received).count();
        assert_eq!(buffered_count, model.buffered_signal_count);
        for sequence in &model.sequences {
            let expected = match sequence.status {
                Status::Failed if sequence.steps.contains(&sequence.step) => StepState::Failed,
                Status::Running | Status::Signal | Status::Due(_) if sequence.is_committed => {
                    continue;
                }
                Status::Running | Status::Signal | Status::Due(_) if sequence.to_undo.is_some() => {
                    StepState::Undoing
                }
                Status::Running => StepState::Running,
                Status::Signal => StepState::Waiting,
                _ => continue,
            };
            assert_eq!(stored.steps[sequence.step].state, expected, "{sequence:?}");
        }
        if stored.state == State::Succeeded {
            let is_done = |state| matches!(state, StepState::Succeeded | StepState::Skipped);
            assert!(stored.steps.iter().all(|step| is_done(step.state)), "{stored:#?}");
        }
    }

    fn advance_clock(&mut self) {
        let seconds = self.random.choice([15, 45, 60]).unwrap();
        self.operation_log.push(format!("advance {seconds}s"));
        self.model.now += seconds;
        self.driver.clock.advance(Duration::from_secs(seconds));
    }

    /// The node's claims stay in `claims`, so that it later completes them as stale claims.
    async fn lose_node(&mut self, node: NodeId) {
        let mut sequences = Vec::new();
        for active in &self.claims {
            if active.node == node && self.model.is_held(active.sequence, active.claim) {
                sequences.push(active.sequence);
            }
        }
        self.operation_log.push(format!("a node is lost with the sequences {sequences:?}"));
        // The effects of the main sequence on its members apply after all takeovers.
        sequences.sort_unstable_by_key(|sequence| *sequence == MAIN);
        for sequence in sequences {
            self.model.release_claim(sequence, Some(Outcome::NodeLost));
        }
        self.driver.lose_node(node).await;
    }

    async fn send_signal(&mut self) {
        self.operation_log.push("signal".into());
        let is_accepted = self.driver.client.signal(self.id, Signal::new("go")).await.is_ok();
        assert_eq!(is_accepted, !self.model.get_state().is_ended());
        self.model.buffered_signal_count += usize::from(is_accepted);
    }

    async fn apply_action(&mut self, kind: ActionKind, step: Option<usize>) {
        let mut action = Action::new(kind, "ops");
        if let Some(step) = step {
            action = action.step(get_step_code(step));
        }
        let applied = self.driver.store.jobs().apply_action(&[self.id.into()], &action).await;
        let result = applied.unwrap().outcomes.remove(0);
        self.operation_log.push(format!("{kind} at {step:?}: {result:?}"));
        assert_eq!(result.is_ok(), self.model.apply_action(kind, step));
    }

    async fn claim_sequence(&mut self) {
        let node = self.random.choice(self.nodes).unwrap();
        let Some(job) = self.driver.claim_one(node).await else {
            let is_any_due =
                (0..self.model.sequences.len()).any(|sequence| self.model.is_due(sequence));
            return assert!(!is_any_due, "nothing was claimed");
        };
        self.add_claim(node, job);
    }

    /// Checks the newly claimed `job` against the model.
    fn add_claim(&mut self, node: NodeId, job: ClaimedJob) {
        let (step, history) = (job.record.step, &job.history);
        let sequence = self.model.find_sequence(step);
        self.operation_log.push(format!("claim sequence {sequence} at step {step}"));
        let claim = self.model.claim_sequence(sequence);
        let model = &self.model;
        let is_undo = job.record.execution.direction == Direction::Undo;
        assert_eq!(
            (step, is_undo),
            (model.sequences[sequence].step, model.sequences[sequence].to_undo.is_some())
        );
        assert_eq!(job.record.owner_id(), self.id);
        assert_eq!(history.count_completed_runs(step), model.run_counts[step]);
        let decode = |output: Option<&Json>| output.map(|output| output.to::<u32>().unwrap());
        if is_undo {
            assert_eq!(
                decode(history.find_output_for_undo(step)),
                model.effects.get(&step).copied()
            );
        } else {
            let is_earlier = |earlier: &usize| {
                *earlier < model.shape.get_stage_start(step)
                    || model.find_sequence(*earlier) == sequence
            };
            for earlier in (0..step).filter(is_earlier) {
                let expected = model.outputs.get(&earlier).copied();
                assert_eq!(decode(history.find_output(earlier)), expected, "step {earlier}");
            }
        }
        self.claims.push(ActiveClaim { node, job, sequence, claim });
    }

    fn find_condition_outcome(&self, active: &ActiveClaim) -> Option<Outcome> {
        let record = &active.job.record;
        self.condition_outcomes[record.step].filter(|_| record.execution.direction == Direction::Do)
    }

    /// Commits a success in its own transaction, as a step with a transaction does.
    async fn commit_step(&mut self) {
        let index = self.random.usize(..self.claims.len());
        let active = &self.claims[index];
        if active.job.record.execution.is_step_committed
            || self.find_condition_outcome(active).is_some()
        {
            return;
        }
        let output = self.random.u32(..);
        let result = self.driver.build_result(to_attempt_outcome(Outcome::Succeeded(output)));
        let jobs = self.driver.store.jobs();
        let committed = jobs.commit_step(None, &active.job.record, &result, &mut []).await;
        self.operation_log.push(format!(
            "commit sequence {}: {}",
            active.sequence,
            committed.is_ok()
        ));
        let Sequence { pending, step, ref to_undo, .. } = self.model.sequences[active.sequence];
        let is_undoable = to_undo.is_none() && step != STEP_WITHOUT_UNDO;
        let can_commit = self.model.is_held(active.sequence, active.claim)
            && pending.is_none_or(|pending| pending == Pending::Compensate && is_undoable);
        match committed {
            Ok(committed) => {
                assert!(can_commit, "the store accepted a commit for a stale claim");
                self.model.commit_step(active.sequence, output);
                self.claims[index].job.record = committed.record.into();
                self.claims[index].job.history.0.extend(committed.events);
            }
            Err(error) => {
                // A member's end, or a restart that clears the deadline, changes the version.
                assert!(!can_commit || !is_undoable, "{error}");
                assert_eq!(error.fault(), Some(Fault::Contended), "{error}");
            }
        }
    }

    fn choose_outcome(&mut self, active: &ActiveClaim) -> Option<Outcome> {
        let outcome = match self.random.u32(..20) {
            _ if active.job.record.execution.is_step_committed => return None,
            0..11 => Outcome::Succeeded(self.random.u32(..)),
            11..13 => Outcome::Failed,
            13 => Outcome::GaveUp,
            14 => Outcome::Aborted,
            15..17 => Outcome::Waiting,
            17 => Outcome::Cancelled,
            _ => return None,
        };
        Some(self.find_condition_outcome(active).unwrap_or(outcome))
    }

    /// Completes one claim, or all claims of its node in one transaction.
    async fn release_claims(&mut self) {
        let first = self.claims.swap_remove(self.random.usize(..self.claims.len()));
        let (node, is_batch, keep) = (first.node, self.random.bool(), self.random.bool());
        let is_held = |active: &ActiveClaim| self.model.is_held(active.sequence, active.claim);
        let others =
            self.claims.extract_if(.., |other| is_batch && other.node == node && is_held(other));
        let mut batch: Vec<_> = others.chain([first]).collect();
        // The effects of the main sequence on its members apply after all completions.
        batch.sort_by_key(|active| active.sequence == MAIN);
        let mut completions = Vec::new();
        let mut released = Vec::new();
        for active in batch {
            let outcome = self.choose_outcome(&active);
            let is_held = self.model.is_held(active.sequence, active.claim);
            self.operation_log.push(format!(
                "release sequence {} (held: {is_held}): {outcome:?}",
                active.sequence
            ));
            let result =
                outcome.map(|outcome| self.driver.build_result(to_attempt_outcome(outcome)));
            completions.push(Completion { job: active.job.clone(), result, log: Vec::new() });
            if is_held {
                self.model.release_claim(active.sequence, outcome);
                released.push(active);
            }
        }
        let DispatchResult { changed, events, claimed, .. } =
            self.driver.complete_claims(node, &completions, keep).await;
        for active in released {
            let mut retained = changed.iter().filter(|record| record.claim().is_some());
            if let Some(record) = retained.find(|record| record.id == active.job.record.id) {
                self.operation_log.push(format!("keep sequence {}", active.sequence));
                assert!(keep);
                let claim = self.model.claim_sequence(active.sequence);
                assert_eq!(record.step, self.model.sequences[active.sequence].step);
                let mut job = ClaimedJob { record: record.clone().into(), ..active.job };
                job.history.0.extend(events.iter().filter(|event| event.job == record.id).cloned());
                self.claims.push(ActiveClaim { job, claim, ..active });
            }
        }
        for member in claimed {
            assert!(keep && member.record.is_member());
            self.add_claim(node, member);
        }
    }
}

fn to_attempt_outcome(outcome: Outcome) -> AttemptOutcome {
    match outcome {
        Outcome::Succeeded(output) => AttemptOutcome::Succeeded(Json::of(&output).ok()),
        Outcome::Failed => AttemptOutcome::Failed("failed".into()),
        Outcome::GaveUp => AttemptOutcome::FailedPermanently("gave up".into()),
        Outcome::Aborted => AttemptOutcome::Aborted("aborted".into()),
        Outcome::Waiting => {
            AttemptOutcome::Waiting { signal: "go".into(), timeout: None, rejection: None }
        }
        Outcome::Cancelled | Outcome::NodeLost => AttemptOutcome::Cancelled("cancelled".into()),
        Outcome::ConditionUnmet => AttemptOutcome::ConditionUnmet("when /payload".into()),
        Outcome::ConditionFailed => AttemptOutcome::ConditionFailed("not a boolean".into()),
    }
}
