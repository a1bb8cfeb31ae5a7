//! The reference model of one job with parallel groups and conditions.
//!
//! A sequence runs steps one at a time. The main sequence runs the sequential steps, and each member of a
//! group is a further sequence. What is known about each step is kept once for the whole job.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use yyjob_core::State;

use crate::model::reference::{LOCK_TIME, RETRY_DELAYS, Seconds};

pub const MAIN: usize = 0;
pub const STEP_COUNT: usize = 6;
pub const STEP_WITHOUT_UNDO: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `[0 | 1 -> 2] -> 3 -> [4 | 5]`.
    Fork,
    /// `0 -> [1 | 2 -> 3 | 4] -> 5`, which is compensated after a permanent failure.
    Saga,
}

impl Shape {
    /// Returns the steps of each member, for each group.
    pub fn list_groups(self) -> Vec<Vec<Range<usize>>> {
        match self {
            Self::Fork => vec![vec![0..1, 1..3], vec![4..5, 5..6]],
            Self::Saga => vec![vec![1..2, 2..4, 4..5]],
        }
    }

    pub fn find_group(self, step: usize) -> Option<Range<usize>> {
        let groups = self.list_groups().into_iter();
        let mut ranges = groups.map(|members| members[0].start..members[members.len() - 1].end);
        ranges.find(|range| range.contains(&step))
    }

    pub fn get_stage_start(self, step: usize) -> usize {
        self.find_group(step).map_or(step, |group| group.start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// A member whose group has never started.
    Absent,
    Due(Seconds),
    Running,
    Signal,
    /// The main sequence waits for the group that starts at this step.
    Group(usize, Activity),
    Failed,
    Ended(State),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Running,
    Stopping,
    Undoing,
}

/// An action that waits for the sequence's running attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pending {
    Restart(usize),
    Skip,
    Close,
    Compensate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded(u32),
    Failed,
    GaveUp,
    Aborted,
    Waiting,
    Cancelled,
    NodeLost,
    ConditionUnmet,
    ConditionFailed,
}

#[derive(Clone, Debug)]
pub struct Sequence {
    pub steps: Vec<usize>,
    pub step: usize,
    pub status: Status,
    /// The number of times that the sequence has been claimed.
    pub claim: usize,
    pub pending: Option<Pending>,
    /// The steps and groups to undo, last first. `None` until compensation starts.
    pub to_undo: Option<Vec<usize>>,
    pub is_committed: bool,
    pub(super) failure_count: usize,
    /// The target of a restart that another action superseded.
    pub(super) rewind_step: Option<usize>,
}

impl Sequence {
    pub fn is_ended(&self) -> bool {
        matches!(self.status, Status::Ended(_))
    }
}

#[derive(Clone, Debug)]
pub struct JobModel {
    pub shape: Shape,
    pub now: Seconds,
    pub deadline: Option<Seconds>,
    pub sequences: Vec<Sequence>,
    /// The output of each step's latest completion.
    pub outputs: BTreeMap<usize, u32>,
    /// The output of each step's last success, until that is undone.
    pub effects: BTreeMap<usize, u32>,
    /// The number of successes of each step and its undo.
    pub run_counts: [usize; STEP_COUNT],
    pub buffered_signal_count: usize,
    /// Whether the job has not changed since its submit.
    pub(super) is_new: bool,
    /// The steps that may have had an effect.
    pub(super) started_steps: BTreeSet<usize>,
    /// The steps whose only attempts were on lost nodes.
    pub(super) lost_steps: BTreeSet<usize>,
    /// By step, the time before which its undo must not start.
    pub(super) interrupted_until: BTreeMap<usize, Seconds>,
}

impl JobModel {
    pub fn new(shape: Shape, deadline: Option<Seconds>) -> Self {
        let build_sequence = |steps: Vec<usize>| Sequence {
            step: steps[0],
            steps,
            status: Status::Absent,
            claim: 0,
            pending: None,
            to_undo: None,
            is_committed: false,
            failure_count: 0,
            rewind_step: None,
        };
        let sequential = (0..STEP_COUNT).filter(|step| shape.find_group(*step).is_none());
        let main =
            Sequence { step: 0, status: Status::Due(0), ..build_sequence(sequential.collect()) };
        let members = shape.list_groups().into_iter().flatten();
        Self {
            shape,
            now: 0,
            deadline,
            sequences: [main]
                .into_iter()
                .chain(members.map(|steps| build_sequence(steps.collect())))
                .collect(),
            outputs: BTreeMap::new(),
            effects: BTreeMap::new(),
            run_counts: [0; STEP_COUNT],
            buffered_signal_count: 0,
            is_new: true,
            started_steps: BTreeSet::new(),
            lost_steps: BTreeSet::new(),
            interrupted_until: BTreeMap::new(),
        }
    }

    pub fn get_state(&self) -> State {
        match self.sequences[MAIN].status {
            Status::Due(_) | Status::Absent => State::Pending,
            Status::Running => State::Running,
            Status::Failed => State::Failed,
            Status::Group(..)
                if self.sequences.iter().any(|sequence| sequence.status == Status::Failed) =>
            {
                State::Failed
            }
            Status::Signal | Status::Group(..) => State::Waiting,
            Status::Ended(state) => state,
        }
    }

    /// Returns the index of the sequence that runs `step`.
    pub fn find_sequence(&self, step: usize) -> usize {
        self.sequences.iter().position(|sequence| sequence.steps.contains(&step)).unwrap()
    }

    /// Returns the indexes of the member sequences of the group that starts at `start`.
    pub(super) fn list_members(&self, start: usize) -> Vec<usize> {
        let group = self.shape.find_group(start).unwrap_or_default();
        (1..self.sequences.len())
            .filter(|sequence| group.contains(&self.sequences[*sequence].steps[0]))
            .collect()
    }

    /// Returns the first steps of the groups that have started.
    pub(super) fn list_started_groups(&self) -> BTreeSet<usize> {
        let members =
            self.sequences[1..].iter().filter(|sequence| sequence.status != Status::Absent);
        members.map(|sequence| self.shape.get_stage_start(sequence.steps[0])).collect()
    }

    pub fn is_due(&self, sequence: usize) -> bool {
        matches!(self.sequences[sequence].status, Status::Due(at) if at <= self.now)
    }

    /// Returns the new claim's number. The claim of a new job at a group starts that group.
    pub fn claim_sequence(&mut self, index: usize) -> usize {
        self.is_new = false;
        self.run_until_stable();
        assert!(self.is_due(index), "sequence {index} runs early: {self:#?}");
        let sequence = &mut self.sequences[index];
        (sequence.status, sequence.claim) = (Status::Running, sequence.claim + 1);
        sequence.claim
    }

    pub fn is_held(&self, sequence: usize, claim: usize) -> bool {
        self.sequences[sequence].status == Status::Running
            && self.sequences[sequence].claim == claim
    }

    /// Records the success of the sequence's step.
    pub fn commit_step(&mut self, index: usize, output: u32) {
        let sequence = &mut self.sequences[index];
        sequence.is_committed = true;
        self.run_counts[sequence.step] += 1;
        self.interrupted_until.remove(&sequence.step);
        if sequence.to_undo.is_some() {
            self.effects.remove(&sequence.step);
        } else {
            self.started_steps.insert(sequence.step);
            self.effects.insert(sequence.step, output);
            self.outputs.insert(sequence.step, output);
        }
    }

    /// Releases the sequence's claim, with the attempt's outcome, or `None` if no attempt ran.
    pub fn release_claim(&mut self, index: usize, outcome: Option<Outcome>) {
        use Outcome::*;
        if self.sequences[index].is_committed {
            return self.leave_committed_step(index);
        }
        let Sequence { step, pending, failure_count, .. } = self.sequences[index];
        let is_undoing = self.sequences[index].to_undo.is_some();
        match outcome {
            Some(Cancelled | NodeLost) if !is_undoing => {
                self.interrupted_until.insert(step, self.now + LOCK_TIME);
            }
            Some(Succeeded(_) | GaveUp | Aborted) => _ = self.interrupted_until.remove(&step),
            _ => {}
        }
        let is_discarded = pending.is_some_and(|pending| pending != Pending::Compensate);
        let outcome = match outcome {
            Some(ConditionUnmet | ConditionFailed) if is_discarded => None,
            Some(outcome) if is_discarded && outcome != NodeLost => Some(Cancelled),
            outcome => outcome,
        };
        match outcome {
            None | Some(Aborted | ConditionUnmet | ConditionFailed) => {}
            Some(NodeLost) => _ = self.lost_steps.insert(step),
            Some(_) => _ = self.started_steps.insert(step),
        }
        if let Some(Succeeded(output)) = outcome {
            self.commit_step(index, output);
        }
        let sequence = &mut self.sequences[index];
        match outcome {
            _ if pending == Some(Pending::Compensate) => {}
            None | Some(Cancelled | NodeLost) => sequence.status = Status::Due(self.now),
            Some(Succeeded(_)) => self.advance_sequence(index),
            Some(Waiting) => sequence.status = Status::Signal,
            Some(Failed) if failure_count < RETRY_DELAYS.len() => {
                sequence.status = Status::Due(self.now + RETRY_DELAYS[failure_count]);
                sequence.failure_count += 1;
            }
            Some(ConditionUnmet) => {
                self.lost_steps.remove(&step);
                self.outputs.remove(&step);
                self.advance_sequence(index);
            }
            Some(Aborted) if !is_undoing => self.begin_undo(index),
            Some(Failed | GaveUp | Aborted | ConditionFailed) => self.fail_sequence(index),
        }
        self.apply_pending_action(index);
    }

    pub(super) fn leave_committed_step(&mut self, index: usize) {
        let sequence = &self.sequences[index];
        match sequence.pending {
            _ if sequence.status != Status::Running || !sequence.is_committed => {}
            Some(_) => self.apply_pending_action(index),
            None => self.advance_sequence(index),
        }
    }

    fn fail_sequence(&mut self, index: usize) {
        if self.shape == Shape::Saga && self.sequences[index].to_undo.is_none() {
            self.begin_undo(index);
        } else {
            self.sequences[index].status = Status::Failed;
        }
    }

    pub(super) fn set_step(&mut self, index: usize, step: usize) {
        let sequence = &mut self.sequences[index];
        (sequence.step, sequence.failure_count, sequence.is_committed) = (step, 0, false);
    }

    pub(super) fn advance_sequence(&mut self, index: usize) {
        let sequence = &mut self.sequences[index];
        if let Some(to_undo) = &mut sequence.to_undo {
            to_undo.pop();
            return self.undo_next(index);
        }
        let step = sequence.step;
        let (next, end) = match index {
            MAIN => (self.shape.find_group(step).map_or(step + 1, |group| group.end), STEP_COUNT),
            _ => (step + 1, sequence.steps[sequence.steps.len() - 1] + 1),
        };
        sequence.status =
            if next < end { Status::Due(self.now) } else { Status::Ended(State::Succeeded) };
        self.set_step(index, if next < end { next } else { step });
    }

    pub(super) fn begin_undo(&mut self, index: usize) {
        let has_run = |step: &usize| {
            *step != STEP_WITHOUT_UNDO
                && (self.started_steps.contains(step) || self.lost_steps.contains(step))
        };
        let mut to_undo: Vec<_> =
            self.sequences[index].steps.iter().copied().filter(has_run).collect();
        if index == MAIN {
            to_undo.extend(self.list_started_groups());
            to_undo.sort_unstable();
        }
        let first = to_undo.last().copied();
        self.sequences[index].to_undo = Some(to_undo);
        match (first, self.sequences[index].status) {
            (Some(step), _) if index != MAIN => {
                self.set_step(index, step);
                self.sequences[index].status = Status::Ended(State::Closed);
            }
            (Some(step), Status::Group(start, _)) => {
                self.set_step(index, step);
                self.stop_group(start);
            }
            _ => self.undo_next(index),
        }
    }

    fn undo_next(&mut self, index: usize) {
        match self.sequences[index].to_undo.as_ref().and_then(|to_undo| to_undo.last().copied()) {
            None => self.sequences[index].status = Status::Ended(State::Compensated),
            Some(step) => {
                self.set_step(index, step);
                self.resume_sequence(index);
            }
        }
    }

    pub(super) fn resume_sequence(&mut self, index: usize) {
        let sequence = &mut self.sequences[index];
        let is_undoing = sequence.to_undo.is_some();
        if is_undoing && !sequence.steps.contains(&sequence.step) {
            let start = sequence.step;
            return self.stop_group(start);
        }
        let deferral = self.interrupted_until.get(&sequence.step).filter(|_| is_undoing);
        sequence.status = Status::Due(deferral.map_or(self.now, |until| self.now.max(*until)));
    }

    fn stop_group(&mut self, start: usize) {
        self.sequences[MAIN].status = Status::Group(start, Activity::Stopping);
        for member in self.list_members(start) {
            self.leave_committed_step(member);
            if self.sequences[member].to_undo.is_none() {
                self.request_action(member, Pending::Compensate);
            }
        }
    }

    /// Applies fan-outs, joins, deadlines and signals until none is left.
    pub fn run_until_stable(&mut self) {
        while self.start_group()
            || self.join_group()
            || self.expire_sequences()
            || self.deliver_signal()
        {}
    }

    fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= self.now)
    }

    fn start_group(&mut self) -> bool {
        let start = self.sequences[MAIN].step;
        let members = self.list_members(start);
        if members.is_empty() || !self.is_due(MAIN) || self.is_new || self.is_overdue() {
            return false;
        }
        self.sequences[MAIN].status = Status::Group(start, Activity::Running);
        for member in members {
            let sequence = &mut self.sequences[member];
            if sequence.status == Status::Absent {
                sequence.status = Status::Due(self.now);
            } else if sequence.status == Status::Ended(State::Closed)
                || sequence.pending == Some(Pending::Close)
            {
                let step = sequence.step;
                self.request_action(member, Pending::Restart(step));
            }
        }
        true
    }

    fn join_group(&mut self) -> bool {
        let Status::Group(start, activity) = self.sequences[MAIN].status else { return false };
        let members = self.list_members(start);
        let has_aborted = members.iter().any(|member| self.sequences[*member].to_undo.is_some());
        match activity {
            Activity::Running if has_aborted => self.begin_undo(MAIN),
            _ if !members.iter().all(|member| self.sequences[*member].is_ended()) => return false,
            Activity::Running | Activity::Undoing => self.advance_sequence(MAIN),
            Activity::Stopping if self.sequences[MAIN].step != start => self.undo_next(MAIN),
            Activity::Stopping => {
                self.sequences[MAIN].status = Status::Group(start, Activity::Undoing);
                for member in members {
                    if self.sequences[member].status == Status::Ended(State::Closed) {
                        self.sequences[member].failure_count = 0;
                        self.resume_sequence(member);
                    }
                }
            }
        }
        true
    }

    fn expire_sequences(&mut self) -> bool {
        let can_expire = |index: &usize| {
            let sequence = &self.sequences[*index];
            self.is_overdue()
                && sequence.to_undo.is_none()
                && matches!(sequence.status, Status::Due(_) | Status::Signal)
        };
        let expired: Vec<_> = (0..self.sequences.len()).filter(can_expire).collect();
        for index in &expired {
            self.fail_sequence(*index);
        }
        !expired.is_empty()
    }

    fn deliver_signal(&mut self) -> bool {
        let waiter = self.sequences.iter_mut().find(|sequence| sequence.status == Status::Signal);
        let Some(waiter) = waiter.filter(|_| self.buffered_signal_count > 0) else { return false };
        waiter.status = Status::Due(self.now);
        self.buffered_signal_count -= 1;
        true
    }
}
