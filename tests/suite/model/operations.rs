//! Chooses random operations, and applies each to the store and to the reference model.

use std::time::Duration;

use chrono::{DateTime, Utc};
use yyjob_common::{
    model::{AttemptOutcome, NodeId},
    store::{ClaimedJob, CommittedStep, Completion},
};
use yyjob_core::{Action, Error, Fault, JobId, Json, Scope, Signal, State};

use super::{
    reference::{ChildKey, JobKind, JobSpec, ModelAction, ModelOutcome, ReferenceModel},
    store_driver::{JOB_KINDS, StoreDriver, get_step_code, get_type_name},
};

/// Low, so that each job receives many operations.
const MAX_SUBMITS: usize = 4;

/// A claim as its node sees it. The claim may be stale.
struct ActiveClaim {
    node: NodeId,
    job: ClaimedJob,
    index: usize,
    claim: usize,
}

pub struct Simulation<'a> {
    pub driver: &'a StoreDriver,
    pub model: ReferenceModel,
    /// The store's id for each job of the model, by index.
    pub ids: Vec<JobId>,
    pub start_time: DateTime<Utc>,
    pub random: fastrand::Rng,
    nodes: [NodeId; 2],
    claims: Vec<ActiveClaim>,
    submit_count: usize,
    operation_log: Vec<String>,
}

impl Drop for Simulation<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.operation_log.join("\n"));
        }
    }
}

impl<'a> Simulation<'a> {
    pub async fn begin(driver: &'a StoreDriver, seed: u64) -> Self {
        driver.clock.advance(Duration::from_secs(3600));
        let mut simulation = Self {
            driver,
            model: ReferenceModel::default(),
            ids: Vec::new(),
            start_time: driver.clock.now(),
            random: fastrand::Rng::with_seed(seed),
            nodes: [driver.start_node().await, driver.start_node().await],
            claims: Vec::new(),
            submit_count: 0,
            operation_log: vec![format!("seed {seed}")],
        };
        simulation.submit_job().await;
        simulation.run_until_stable().await;
        simulation
    }

    pub async fn apply_random_operation(&mut self) {
        let index = self.random.usize(..self.ids.len());
        match self.random.u32(..100) {
            0..4 if self.submit_count < MAX_SUBMITS => self.submit_job().await,
            4..10 => self.advance_clock(),
            10..13 => self.lose_node().await,
            13..18 => self.send_signal(index).await,
            18..20 => self.toggle_pause().await,
            20..36 => {
                let from =
                    self.random.usize(..self.model.jobs[index].spec.kind.get_undo_flags().len());
                let actions = [
                    ModelAction::Restart(None),
                    ModelAction::Restart(Some(from)),
                    ModelAction::Skip,
                    ModelAction::Close,
                    ModelAction::Compensate,
                ];
                let action = self.choose_item(&actions);
                self.apply_action(index, action).await;
            }
            36..72 if !self.claims.is_empty() => self.end_attempt().await,
            _ => self.claim_job().await,
        }
        self.run_until_stable().await;
    }

    /// Checks every job in full, and ends all jobs so that the next seed starts clean.
    pub async fn close_all_jobs(&mut self) {
        for index in 0..self.ids.len() {
            self.check_job(index).await;
        }
        if self.model.paused.is_some() {
            self.toggle_pause().await;
        }
        for node in self.nodes {
            self.declare_lost(node).await;
            self.run_until_stable().await;
        }
        while let Some(index) = self.model.jobs.iter().position(|job| !job.get_state().is_ended()) {
            self.apply_action(index, ModelAction::Close).await;
            self.run_until_stable().await;
        }
    }

    async fn run_until_stable(&mut self) {
        self.model.run_until_stable();
        self.driver.wake_jobs().await;
        self.check_states().await;
        let index = self.random.usize(..self.ids.len());
        self.check_job(index).await;
    }

    fn choose_item<T: Copy>(&mut self, candidates: &[T]) -> T {
        candidates[self.random.usize(..candidates.len())]
    }

    fn generate_spec(&mut self, kind: JobKind, keys: &[Option<&'static str>]) -> JobSpec {
        let serial_key = self.choose_item(keys);
        let delay = if serial_key.is_none() { self.choose_item(&[0, 0, 0, 45]) } else { 0 };
        let deadline = self.choose_item(&[None, None, Some(15), Some(100)]);
        let priority = self.choose_item(&[0, 0, 1, -1]);
        JobSpec { kind, priority, serial_key, delay, deadline, key: None }
    }

    async fn submit_job(&mut self) {
        let kind = self.choose_item(&[JobKind::Order, JobKind::Order, JobKind::Bundle]);
        let spec = self.generate_spec(kind, &[None, Some("account"), Some("account")]);
        self.operation_log.push(format!("submit {}: {spec:?}", self.model.submit_job(spec)));
        self.driver.submit_job(self.driver.build_submission(spec)).await;
        self.submit_count += 1;
    }

    fn advance_clock(&mut self) {
        let seconds = self.choose_item(&[15, 45, 60]);
        self.operation_log.push(format!("advance {seconds}s"));
        self.model.now += seconds;
        self.driver.clock.advance(Duration::from_secs(seconds));
    }

    async fn lose_node(&mut self) {
        let node_index = self.random.usize(..self.nodes.len());
        self.declare_lost(self.nodes[node_index]).await;
        self.nodes[node_index] = self.driver.start_node().await;
    }

    /// The node's claims stay in `claims`, so that it later completes them as stale claims.
    async fn declare_lost(&mut self, node: NodeId) {
        let lost = self.claims.iter().filter(|active| active.node == node);
        let lost: Vec<_> = lost
            .filter(|active| self.model.is_held(active.index, active.claim))
            .map(|active| active.index)
            .collect();
        self.operation_log.push(format!("a node is lost with {lost:?}"));
        for index in lost {
            self.model.release_claim(index, Some(ModelOutcome::Interrupted));
        }
        self.driver.lose_node(node).await;
    }

    async fn send_signal(&mut self, index: usize) {
        let id = self.choose_item(&[None, Some(1), Some(2)]);
        self.operation_log.push(format!("signal {index} as {id:?}"));
        let mut signal = Signal::new("go");
        if let Some(id) = id {
            signal = signal.id(id.to_string());
        }
        let sent = if self.random.u8(..4) == 0 {
            let mut transaction = self.driver.db.begin().await;
            let sent = transaction.signal(&self.driver.client, self.ids[index], signal).await;
            transaction.commit().await;
            sent
        } else {
            self.driver.client.signal(self.ids[index], signal).await
        };
        assert!(matches!(sent, Ok(_) | Err(Error::JobEnded { .. })), "{sent:?}");
        assert_eq!(sent.is_ok(), self.model.send_signal(index, id));
    }

    async fn toggle_pause(&mut self) {
        let (client, scope) = (&self.driver.client, |kind| Scope::JobType(get_type_name(kind)));
        match self.model.paused.take() {
            Some(kind) => client.resume(&scope(kind)).await.unwrap(),
            None => {
                let kind = self.choose_item(&JOB_KINDS);
                self.model.paused = Some(kind);
                client.pause(&scope(kind), "ops").await.unwrap();
            }
        }
        self.operation_log.push(format!("paused: {:?}", self.model.paused));
    }

    async fn apply_action(&mut self, index: usize, model_action: ModelAction) {
        let action = match model_action {
            ModelAction::Restart(None) => Action::restart("ops"),
            ModelAction::Restart(Some(step)) => {
                Action::restart("ops").from_step(get_step_code(step))
            }
            ModelAction::Skip => Action::skip("ops"),
            ModelAction::Close => Action::close("ops"),
            ModelAction::Compensate => Action::compensate("ops"),
        };
        let id = self.ids[index];
        // Only `apply_action` advances a running job past its committed step before a rejection.
        let result =
            if self.model.jobs[index].get_state() != State::Running && self.random.u8(..8) == 0 {
                let mut transaction = self.driver.db.begin().await;
                let requested = transaction.act(&self.driver.client, id, action).await;
                transaction.commit().await;
                requested.map(drop)
            } else {
                let applied = self.driver.store.jobs().apply_action(&[id.into()], &action).await;
                applied.unwrap().outcomes.remove(0)
            };
        self.operation_log.push(format!("{model_action:?} {index}: {result:?}"));
        assert_eq!(result.is_ok(), self.model.apply_action(index, model_action));
    }

    async fn claim_job(&mut self) {
        let (node, allowed) =
            (self.choose_item(&self.nodes.clone()), self.model.get_claimable_jobs());
        let Some(job) = self.driver.claim_one(node).await else {
            return assert_eq!(allowed, [0; 0], "nothing was claimed");
        };
        let index = self.ids.binary_search(&job.record.id).unwrap();
        self.operation_log.push(format!("claim {index}"));
        assert!(allowed.contains(&index), "{index} was claimed, and not one of {allowed:?}");
        self.check_claim(index, &job);
        self.claims.push(ActiveClaim { node, job, index, claim: self.model.claim_job(index) });
    }

    async fn end_attempt(&mut self) {
        let active = self.claims.swap_remove(self.random.usize(..self.claims.len()));
        let outcome = match self.random.u32(..22) {
            _ if active.job.record.execution.is_step_committed => None,
            0..6 => return self.commit_step(active).await,
            6..12 => Some(ModelOutcome::Succeeded(self.random.u32(..))),
            12..15 => Some(ModelOutcome::Failed),
            15 => Some(ModelOutcome::GaveUp),
            16 => Some(ModelOutcome::Aborted),
            17 => Some(ModelOutcome::Postponed(30)),
            18..20 => Some(ModelOutcome::Waiting(self.choose_item(&[None, Some(60)]))),
            20 => Some(ModelOutcome::Interrupted),
            _ => None,
        };
        self.release_claim(active, outcome).await;
    }

    /// Commits a success in its own transaction, as a step with a transaction or with children
    /// does.
    async fn commit_step(&mut self, mut active: ActiveClaim) {
        let (output, job) = (self.random.u32(..), self.model.jobs[active.index].clone());
        let kinds: &[_] = match job.spec.kind {
            _ if job.to_undo.is_some() => &[],
            JobKind::Order => self.choose_item(&[
                &[JobKind::Bundle][..],
                &[JobKind::Bundle, JobKind::Parcel],
                &[],
            ]),
            JobKind::Bundle => self.choose_item(&[&[JobKind::Parcel][..], &[JobKind::Parcel; 2]]),
            _ => &[],
        };
        let list_serial_keys =
            |kind| if kind == JobKind::Parcel { &[None, Some("van")][..] } else { &[None] };
        let mut specs: Vec<_> =
            kinds.iter().map(|kind| self.generate_spec(*kind, list_serial_keys(*kind))).collect();
        for (position, spec) in specs.iter_mut().enumerate() {
            if spec.delay == 0 && self.random.u8(..4) > 0 {
                spec.key = Some(ChildKey { parent: active.index, step: job.step, position });
            }
        }
        let mut children: Vec<_> =
            specs.iter().map(|spec| self.driver.build_submission(*spec)).collect();
        for (child, spec) in children.iter_mut().zip(&specs) {
            // The start time keeps the keys of different seeds apart.
            child.input.key = spec.key.map(|key| format!("{} {key:?}", self.start_time));
        }
        let result = self.driver.build_result(to_attempt_outcome(ModelOutcome::Succeeded(output)));
        let committed = self
            .driver
            .store
            .jobs()
            .commit_step(None, &active.job.record, &result, &mut children)
            .await;
        self.operation_log.push(format!(
            "commit {} with {specs:?}: {}",
            active.index,
            committed.is_ok()
        ));
        let is_undoable = job.to_undo.is_none() && job.spec.kind.get_undo_flags()[job.step];
        let can_commit = self.model.is_held(active.index, active.claim)
            && job
                .pending_action
                .is_none_or(|action| action == ModelAction::Compensate && is_undoable);
        match committed {
            Ok(CommittedStep { record, .. }) => {
                assert!(can_commit, "the store accepted a commit for a stale claim");
                self.model.commit_step(active.index, output, &specs);
                active.job.record = record.into();
                self.claims.push(active);
            }
            Err(error) => {
                // Ending or reopening a child also changes its parent's version.
                assert!(!can_commit || !is_undoable && !job.child_groups.is_empty(), "{error}");
                assert_eq!(error.fault(), Some(Fault::Contended), "{error}");
                self.release_claim(active, Some(ModelOutcome::Interrupted)).await;
            }
        }
    }

    async fn release_claim(&mut self, active: ActiveClaim, outcome: Option<ModelOutcome>) {
        let (index, is_held) = (active.index, self.model.is_held(active.index, active.claim));
        let keep = self.random.bool() && self.model.jobs[index].spec.kind != JobKind::Parcel;
        self.operation_log.push(format!("release {index} (held: {is_held}): {outcome:?}"));
        let result = outcome.map(|outcome| self.driver.build_result(to_attempt_outcome(outcome)));
        let completion = Completion { job: active.job.clone(), result, log: Vec::new() };
        let kept = self.driver.complete_claim(active.node, completion, keep).await;
        if is_held {
            self.model.release_claim(index, outcome);
        }
        if let Some(record) = kept {
            self.operation_log.push(format!("keep {index}"));
            assert!(is_held && keep);
            let claim = self.model.claim_job(index);
            self.claims.push(ActiveClaim {
                job: ClaimedJob { record: record.into(), ..active.job },
                claim,
                ..active
            });
        }
    }
}

fn to_attempt_outcome(outcome: ModelOutcome) -> AttemptOutcome {
    match outcome {
        ModelOutcome::Succeeded(output) => AttemptOutcome::Succeeded(Json::of(&output).ok()),
        ModelOutcome::Failed => AttemptOutcome::Failed("failed".into()),
        ModelOutcome::GaveUp => AttemptOutcome::FailedPermanently("gave up".into()),
        ModelOutcome::Aborted => AttemptOutcome::Aborted("aborted".into()),
        ModelOutcome::Postponed(wait) => AttemptOutcome::Postponed(Duration::from_secs(wait)),
        ModelOutcome::Waiting(wait) => {
            let timeout = wait.map(Duration::from_secs);
            AttemptOutcome::Waiting { signal: "go".into(), timeout, rejection: None }
        }
        ModelOutcome::Interrupted => AttemptOutcome::Cancelled("interrupted".into()),
    }
}
