//! The reference model of job behaviour, written for simplicity.
//!
//! The model shares no code with the transitions and keeps none of their counters: it scans all
//! jobs for each query.

mod children;
mod deadlines;
mod operators;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use yyjob_core::State;

pub type Seconds = u64;
pub const RETRY_DELAYS: [Seconds; 2] = [0, 60];
pub const LOCK_TIME: Seconds = 90;
pub const MAX_PARCEL_CONCURRENCY: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    /// Has a `Receipt` follow-up on success and on failure.
    Order,
    /// Compensated when its retries are exhausted. Has a `Receipt` follow-up on compensation and on
    /// close.
    Bundle,
    /// Has a concurrency limit.
    Parcel,
    Receipt,
}

impl JobKind {
    /// Returns whether each step has an undo handler. Steps without one are not skippable.
    pub fn get_undo_flags(self) -> &'static [bool] {
        match self {
            Self::Order => &[true, false, true],
            Self::Bundle => &[true, true],
            Self::Parcel | Self::Receipt => &[true],
        }
    }
}

/// Identifies a child across the runs of the step that spawns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChildKey {
    pub parent: usize,
    pub step: usize,
    pub position: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct JobSpec {
    pub kind: JobKind,
    pub priority: i32,
    pub serial_key: Option<&'static str>,
    pub delay: Seconds,
    /// The time from the due time to the deadline.
    pub deadline: Option<Seconds>,
    /// Only children have a key.
    pub key: Option<ChildKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Due(Seconds),
    Running,
    Signal(Option<Seconds>),
    Children,
    SerialBlocked,
    Failed,
    Ended(State),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelAction {
    Restart(Option<usize>),
    Skip,
    Close,
    Compensate,
}

#[derive(Clone, Copy, Debug)]
pub enum ModelOutcome {
    Succeeded(u32),
    Failed,
    GaveUp,
    Aborted,
    Postponed(Seconds),
    Waiting(Option<Seconds>),
    Interrupted,
}

/// A unit of compensation: a step's own effect, or the children that the step spawned.
#[derive(Clone, Debug)]
pub struct UndoWork {
    pub step: usize,
    pub children: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub spec: JobSpec,
    pub status: Status,
    pub deadline: Option<Seconds>,
    pub step: usize,
    /// The remaining compensation work, in order. `None` until compensation starts.
    pub to_undo: Option<VecDeque<UndoWork>>,
    /// The number of times that the job has been claimed.
    pub claim: usize,
    pub pending_action: Option<ModelAction>,
    /// The output of each step's last success, until that is undone.
    pub effects: BTreeMap<usize, u32>,
    pub signals_sent: usize,
    pub signals_received: usize,
    pub child_groups: Vec<UndoWork>,
    signal_ids: BTreeSet<u8>,
    /// The steps that may have had an effect.
    started_steps: BTreeSet<usize>,
    failure_count: usize,
    step_succeeded: bool,
    has_just_spawned: bool,
    /// The children of earlier runs that the committed step has spawned again.
    adopted_children: Vec<usize>,
    /// By step, the time before which its undo must not start.
    interrupted_until: BTreeMap<usize, Seconds>,
    /// The target step of a pending restart that a later action superseded.
    superseded_restart_step: Option<usize>,
    closed_by_parent: bool,
    follow_up_submitted: bool,
}

impl Job {
    pub fn get_state(&self) -> State {
        match self.status {
            Status::Due(_) => State::Pending,
            Status::Running => State::Running,
            Status::Signal(_) | Status::Children | Status::SerialBlocked => State::Waiting,
            Status::Failed => State::Failed,
            Status::Ended(state) => state,
        }
    }
}

#[derive(Default)]
pub struct ReferenceModel {
    pub now: Seconds,
    /// In creation order.
    pub jobs: Vec<Job>,
    pub paused: Option<JobKind>,
    wait_queues: BTreeMap<&'static str, Vec<usize>>,
    pending_waiters: BTreeSet<usize>,
}

impl ReferenceModel {
    pub fn submit_job(&mut self, spec: JobSpec) -> usize {
        self.jobs.push(Job {
            spec,
            status: Status::SerialBlocked,
            deadline: spec.deadline.map(|duration| self.now + spec.delay + duration),
            step: 0,
            to_undo: None,
            claim: 0,
            pending_action: None,
            effects: BTreeMap::new(),
            signals_sent: 0,
            signals_received: 0,
            child_groups: Vec::new(),
            signal_ids: BTreeSet::new(),
            started_steps: BTreeSet::new(),
            failure_count: 0,
            step_succeeded: false,
            has_just_spawned: false,
            adopted_children: Vec::new(),
            interrupted_until: BTreeMap::new(),
            superseded_restart_step: None,
            closed_by_parent: false,
            follow_up_submitted: false,
        });
        let index = self.jobs.len() - 1;
        match spec.serial_key {
            Some(_) => _ = self.pending_waiters.insert(index),
            None => self.jobs[index].status = Status::Due(self.now + spec.delay),
        }
        index
    }

    /// Returns the indexes of the jobs that the next claim may return.
    pub fn get_claimable_jobs(&self) -> Vec<usize> {
        let is_running_parcel =
            |job: &&Job| job.spec.kind == JobKind::Parcel && job.status == Status::Running;
        let is_full = self.jobs.iter().filter(is_running_parcel).count() >= MAX_PARCEL_CONCURRENCY;
        let get_priority = |index: &usize| {
            let Job { spec, status, .. } = &self.jobs[*index];
            let is_blocked =
                Some(spec.kind) == self.paused || spec.kind == JobKind::Parcel && is_full;
            (matches!(status, Status::Due(at) if *at <= self.now) && !is_blocked)
                .then_some(spec.priority)
        };
        let max_priority = (0..self.jobs.len()).filter_map(|index| get_priority(&index)).max();
        (0..self.jobs.len())
            .filter(|index| max_priority.is_some() && get_priority(index) == max_priority)
            .collect()
    }

    pub fn claim_job(&mut self, index: usize) -> usize {
        let job = &mut self.jobs[index];
        assert!(
            matches!(job.status, Status::Due(at) if at <= self.now),
            "job {index} runs early: {job:?}"
        );
        (job.status, job.claim) = (Status::Running, job.claim + 1);
        job.claim
    }

    pub fn is_held(&self, index: usize, claim: usize) -> bool {
        self.jobs[index].status == Status::Running && self.jobs[index].claim == claim
    }

    /// Commits the step's success on its own. The node keeps its claim.
    pub fn commit_step(&mut self, index: usize, output: u32, children: &[JobSpec]) {
        let children: Vec<_> =
            children.iter().map(|child| self.spawn_child(index, *child)).collect();
        let job = &mut self.jobs[index];
        job.interrupted_until.remove(&job.step);
        job.has_just_spawned = !children.is_empty();
        if job.has_just_spawned {
            job.child_groups.push(UndoWork { step: job.step, children: Some(children) });
        }
        job.started_steps.insert(job.step);
        job.step_succeeded = true;
        match job.to_undo {
            None => job.effects.insert(job.step, output),
            Some(_) => job.effects.remove(&job.step),
        };
    }

    /// Releases the claim, with the attempt's outcome, or `None` if no attempt ran.
    pub fn release_claim(&mut self, index: usize, outcome: Option<ModelOutcome>) {
        let (now, job) = (self.now, &mut self.jobs[index]);
        if job.step_succeeded {
            return self.leave_step(index);
        }
        match outcome {
            Some(ModelOutcome::Interrupted) if job.to_undo.is_none() => {
                job.interrupted_until.insert(job.step, now + LOCK_TIME);
            }
            Some(ModelOutcome::Succeeded(_) | ModelOutcome::GaveUp | ModelOutcome::Aborted) => {
                job.interrupted_until.remove(&job.step);
            }
            _ => {}
        }
        let is_compensating = job.pending_action == Some(ModelAction::Compensate);
        let is_cancelled = job.pending_action.is_some() && !is_compensating;
        let outcome =
            outcome.map(|outcome| if is_cancelled { ModelOutcome::Interrupted } else { outcome });
        if !matches!(outcome, None | Some(ModelOutcome::Aborted)) {
            job.started_steps.insert(job.step);
        }
        match outcome {
            Some(ModelOutcome::Succeeded(output)) if is_compensating => {
                job.effects.insert(job.step, output);
            }
            _ if is_compensating => {}
            None | Some(ModelOutcome::Interrupted) => job.status = Status::Due(now),
            Some(ModelOutcome::Succeeded(output)) => {
                self.commit_step(index, output, &[]);
                self.advance_job(index);
            }
            Some(ModelOutcome::Postponed(wait)) => job.status = Status::Due(now + wait),
            Some(ModelOutcome::Waiting(wait)) => {
                job.status = Status::Signal(wait.map(|wait| now + wait))
            }
            Some(ModelOutcome::Failed) if job.failure_count < RETRY_DELAYS.len() => {
                job.status = Status::Due(now + RETRY_DELAYS[job.failure_count]);
                job.failure_count += 1;
            }
            Some(_) if job.to_undo.is_some() => self.fail_job(index),
            Some(ModelOutcome::Aborted) => self.begin_undo(index),
            Some(_) if job.spec.kind == JobKind::Bundle => self.begin_undo(index),
            Some(_) => self.fail_job(index),
        }
        self.apply_pending_action(index);
    }

    /// Returns whether the signal is accepted.
    pub fn send_signal(&mut self, index: usize, id: Option<u8>) -> bool {
        let job = &mut self.jobs[index];
        let is_open = !job.get_state().is_ended();
        job.signals_sent += usize::from(is_open && id.is_none_or(|id| job.signal_ids.insert(id)));
        is_open
    }

    /// Applies joins, serial lock grants, deadlines and signals until none is left.
    pub fn run_until_stable(&mut self) {
        while self.join_next_parent()
            || self.grant_next_serial_lock()
            || self.expire_overdue_jobs()
            || self.end_next_signal_wait()
        {}
    }

    /// Returns the unfinished children that the job is waiting for.
    pub fn get_awaited_children(&self, index: usize) -> Vec<usize> {
        let job = &self.jobs[index];
        let work = job.to_undo.as_ref().map_or(job.child_groups.last(), VecDeque::front);
        let children = work.into_iter().flat_map(|work| work.children.iter().flatten().copied());
        children.filter(|child| !self.jobs[*child].get_state().is_ended()).collect()
    }

    pub fn get_lock_holder(&self, key: &str) -> Option<usize> {
        self.wait_queues.get(key)?.first().copied()
    }

    fn join_next_parent(&mut self) -> bool {
        let can_join = |index: &usize| {
            self.jobs[*index].status == Status::Children
                && self.get_awaited_children(*index).is_empty()
        };
        let Some(index) = (0..self.jobs.len()).find(can_join) else { return false };
        self.advance_job(index);
        true
    }

    fn end_next_signal_wait(&mut self) -> bool {
        let now = self.now;
        for job in &mut self.jobs {
            match job.status {
                Status::Signal(_) if job.signals_received < job.signals_sent => {
                    (job.status, job.signals_received) =
                        (Status::Due(now), job.signals_received + 1);
                }
                Status::Signal(Some(deadline)) if deadline <= now => job.status = Status::Due(now),
                _ => continue,
            }
            return true;
        }
        false
    }

    fn grant_next_serial_lock(&mut self) -> bool {
        for index in std::mem::take(&mut self.pending_waiters) {
            self.wait_queues
                .entry(self.jobs[index].spec.serial_key.unwrap())
                .or_default()
                .push(index);
        }
        let mut heads = self.wait_queues.values().filter_map(|queue| queue.first().copied());
        let Some(index) = heads.find(|index| self.jobs[*index].status == Status::SerialBlocked)
        else {
            return false;
        };
        self.jobs[index].status = Status::Due(self.now);
        self.resume_job(index);
        true
    }

    fn leave_step(&mut self, index: usize) {
        let has_adopted = self.reopen_adopted_children(index) > 0;
        if self.jobs[index].pending_action.is_some() {
            self.apply_pending_action(index);
        } else if has_adopted
            || self.jobs[index].has_just_spawned && !self.get_awaited_children(index).is_empty()
        {
            self.jobs[index].status = Status::Children;
        } else {
            self.advance_job(index);
        }
    }

    fn set_step(&mut self, index: usize, step: usize) {
        let job = &mut self.jobs[index];
        (job.step, job.failure_count, job.step_succeeded) = (step, 0, false);
    }

    fn advance_job(&mut self, index: usize) {
        let job = &mut self.jobs[index];
        if let Some(remaining) = &mut job.to_undo {
            remaining.pop_front();
            return self.undo_next(index);
        }
        let next = job.step + 1;
        if next < job.spec.kind.get_undo_flags().len() {
            self.set_step(index, next);
            return self.resume_job(index);
        }
        if job.spec.kind == JobKind::Order && !std::mem::replace(&mut job.follow_up_submitted, true)
        {
            self.submit_receipt();
        }
        self.end_job(index, State::Succeeded);
    }

    fn submit_receipt(&mut self) {
        self.submit_job(JobSpec {
            kind: JobKind::Receipt,
            priority: 0,
            serial_key: None,
            delay: 0,
            deadline: None,
            key: None,
        });
    }

    fn fail_job(&mut self, index: usize) {
        self.jobs[index].status = Status::Failed;
        if self.jobs[index].spec.kind == JobKind::Order {
            self.submit_receipt();
        }
    }

    fn end_job(&mut self, index: usize, state: State) {
        if self.jobs[index].spec.kind == JobKind::Bundle && state != State::Succeeded {
            self.submit_receipt();
        }
        self.jobs[index].status = Status::Ended(state);
        self.pending_waiters.remove(&index);
        for queue in self.wait_queues.values_mut() {
            queue.retain(|other| *other != index);
        }
    }

    fn resume_job(&mut self, index: usize) {
        let serial_key = self.jobs[index].spec.serial_key;
        let lacks_lock = serial_key.is_some_and(|key| self.get_lock_holder(key) != Some(index));
        let job = &mut self.jobs[index];
        if job.get_state().is_ended() && job.spec.serial_key.is_some() {
            job.status = Status::SerialBlocked;
            self.pending_waiters.insert(index);
        } else if job.status == Status::Failed && lacks_lock {
            job.status = Status::SerialBlocked;
        } else if job.status != Status::SerialBlocked {
            let children = job.to_undo.as_ref().and_then(|remaining| remaining[0].children.clone());
            let deferral = job.interrupted_until.get(&job.step).filter(|_| job.to_undo.is_some());
            let due = deferral.map_or(self.now, |until| self.now.max(*until));
            job.status = if children.is_some() { Status::Children } else { Status::Due(due) };
            for child in children.into_iter().flatten() {
                self.cascade_action(child, ModelAction::Compensate);
            }
        }
    }

    fn begin_undo(&mut self, index: usize) {
        let (job, mut remaining) = (&mut self.jobs[index], VecDeque::new());
        for (step, has_undo) in job.spec.kind.get_undo_flags().iter().enumerate().rev() {
            remaining
                .extend(job.child_groups.iter().rev().filter(|group| group.step == step).cloned());
            if *has_undo && job.started_steps.contains(&step) {
                remaining.push_back(UndoWork { step, children: None });
            }
        }
        job.to_undo = Some(remaining);
        self.undo_next(index);
    }

    fn undo_next(&mut self, index: usize) {
        match self.jobs[index].to_undo.as_ref().and_then(VecDeque::front) {
            None => self.end_job(index, State::Compensated),
            Some(work) => {
                self.set_step(index, work.step);
                self.resume_job(index);
            }
        }
    }
}
