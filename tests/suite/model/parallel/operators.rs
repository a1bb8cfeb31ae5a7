//! The expected effect of operator actions on a job with parallel groups.

use yyjob_core::{ActionKind, State};

use super::reference::{Activity, JobModel, MAIN, Pending, Status};

impl JobModel {
    /// Applies the action `kind` at `step` if it is allowed, and returns whether it was.
    pub fn apply_action(&mut self, kind: ActionKind, step: Option<usize>) -> bool {
        self.leave_committed_step(MAIN);
        if let Status::Group(start, activity) = self.sequences[MAIN].status {
            let is_in_group = step.is_none_or(|step| self.shape.get_stage_start(step) == start);
            let is_restart_within = is_in_group || activity != Activity::Running;
            if kind == ActionKind::Skip || kind == ActionKind::Restart && is_restart_within {
                return activity != Activity::Stopping && self.act_on_members(start, kind, step);
            }
        }
        let is_compensated = self.get_state() == State::Compensated;
        let has_member_reached = step.is_none_or(|step| {
            let (index, sequence) =
                (self.find_sequence(step), &self.sequences[self.find_sequence(step)]);
            index == MAIN || step <= if is_compensated { sequence.steps[0] } else { sequence.step }
        });
        let stage = step.map(|step| self.shape.get_stage_start(step));
        let Some(pending) = self.validate_action(MAIN, kind, stage).filter(|_| has_member_reached)
        else {
            return false;
        };
        self.is_new = false;
        if let Pending::Restart(stage) = pending {
            self.deadline = None;
            self.rewind_groups(stage, step);
        }
        self.request_action(MAIN, pending);
        true
    }

    fn act_on_members(&mut self, start: usize, kind: ActionKind, step: Option<usize>) -> bool {
        let mut selected = self.list_members(start);
        let may_have_ended =
            step.is_some() && kind == ActionKind::Restart && self.sequences[MAIN].to_undo.is_none();
        selected.retain(|member| may_have_ended || !self.sequences[*member].is_ended());
        let is_failed = |member: &usize| self.sequences[*member].status == Status::Failed;
        match step {
            Some(step) => selected.retain(|member| *member == self.find_sequence(step)),
            None if selected.iter().any(is_failed) => selected.retain(is_failed),
            None => {}
        }
        if selected.is_empty() || kind == ActionKind::Skip && selected.len() > 1 {
            return false;
        }
        let mut changed = self.clone();
        for member in selected {
            let step = step.or((kind == ActionKind::Skip).then_some(self.sequences[member].step));
            changed.leave_committed_step(member);
            let Some(pending) = changed.validate_action(member, kind, step) else { return false };
            changed.request_action(member, pending);
        }
        changed.deadline = self.deadline.filter(|_| kind != ActionKind::Restart);
        *self = changed;
        true
    }

    fn validate_action(
        &self,
        index: usize,
        kind: ActionKind,
        step: Option<usize>,
    ) -> Option<Pending> {
        let sequence = &self.sequences[index];
        let is_compensated = sequence.status == Status::Ended(State::Compensated);
        let current = if is_compensated { 0 } else { sequence.step };
        let step = step.unwrap_or(current);
        match kind {
            ActionKind::Close => (!sequence.is_ended() && sequence.pending != Some(Pending::Close))
                .then_some(Pending::Close),
            _ if sequence.pending.is_some() || is_compensated && index != MAIN => None,
            ActionKind::Skip => {
                (!sequence.is_ended() && step == current && sequence.steps.contains(&step))
                    .then_some(Pending::Skip)
            }
            ActionKind::Compensate => sequence.to_undo.is_none().then_some(Pending::Compensate),
            _ => (step == current || step < current && sequence.to_undo.is_none())
                .then_some(Pending::Restart(step)),
        }
    }

    /// Rewinds the members that a restart of the main sequence from `stage` runs again.
    fn rewind_groups(&mut self, stage: usize, chosen_step: Option<usize>) {
        let state = self.get_state();
        if self.sequences[MAIN].to_undo.is_some() && state != State::Compensated {
            return;
        }
        for start in self.list_started_groups() {
            let is_whole_group = state == State::Compensated
                || start > stage && start <= self.sequences[MAIN].step
                || start == stage && chosen_step.is_none() && state == State::Succeeded;
            for member in self.list_members(start) {
                let steps = &self.sequences[member].steps;
                let chosen_step = chosen_step.filter(|step| steps.contains(step));
                if let Some(step) = is_whole_group.then_some(steps[0]).or(chosen_step) {
                    self.rewind_member(member, step);
                }
            }
        }
    }

    fn rewind_member(&mut self, index: usize, step: usize) {
        self.leave_committed_step(index);
        let sequence = &mut self.sequences[index];
        if sequence.status == Status::Running {
            let pending_step =
                if let Some(Pending::Restart(step)) = sequence.pending { Some(step) } else { None };
            sequence.rewind_step =
                [Some(step), sequence.rewind_step, pending_step].into_iter().flatten().min();
            sequence.pending = Some(Pending::Close);
        } else {
            self.restart_sequence(index, step);
            self.sequences[index].status = Status::Ended(State::Closed);
        }
    }

    pub(super) fn request_action(&mut self, index: usize, action: Pending) {
        let sequence = &mut self.sequences[index];
        if let Some(Pending::Restart(step)) = sequence.pending.replace(action) {
            sequence.rewind_step =
                Some(sequence.rewind_step.map_or(step, |earlier| earlier.min(step)));
        }
        if sequence.status != Status::Running {
            self.apply_pending_action(index);
        }
    }

    pub(super) fn apply_pending_action(&mut self, index: usize) {
        let Some(action) = self.sequences[index].pending.take() else { return };
        if let Some(step) = self.sequences[index].rewind_step.take() {
            self.rewind_sequence(index, step);
        }
        match action {
            Pending::Restart(step) => self.restart_sequence(index, step),
            Pending::Compensate => self.begin_undo(index),
            Pending::Skip => {
                if self.sequences[index].to_undo.is_none() {
                    self.outputs.remove(&self.sequences[index].step);
                }
                self.advance_sequence(index);
            }
            Pending::Close => {
                self.sequences[index].status = Status::Ended(State::Closed);
                if index == MAIN {
                    self.close_members();
                }
            }
        }
    }

    fn close_members(&mut self) {
        for member in 1..self.sequences.len() {
            self.leave_committed_step(member);
            if !self.sequences[member].is_ended() && self.sequences[member].status != Status::Absent
            {
                self.request_action(member, Pending::Close);
            }
        }
    }

    fn restart_sequence(&mut self, index: usize, step: usize) {
        let sequence = &mut self.sequences[index];
        let deferral = self.interrupted_until.get(&sequence.step).copied().map(Status::Due);
        if sequence.to_undo.is_some() && deferral == Some(sequence.status) {
            self.interrupted_until.remove(&sequence.step);
        }
        sequence.failure_count = 0;
        if sequence.status == Status::Ended(State::Compensated) {
            sequence.to_undo = None;
            for step in &sequence.steps {
                self.started_steps.remove(step);
                self.lost_steps.remove(step);
                self.interrupted_until.remove(step);
            }
            self.set_step(index, step);
        } else {
            // A restart may change the value of a condition, so a lost attempt counts as run.
            if self.lost_steps.contains(&sequence.step) {
                self.started_steps.insert(sequence.step);
            }
            self.rewind_sequence(index, step);
        }
        self.resume_sequence(index);
    }

    fn rewind_sequence(&mut self, index: usize, step: usize) {
        let sequence = &self.sequences[index];
        let has_finished =
            sequence.is_committed || sequence.status == Status::Ended(State::Succeeded);
        if sequence.to_undo.is_none() && (step < sequence.step || has_finished) {
            let rewound = sequence.steps.iter().filter(|other| **other >= step);
            self.started_steps.extend(rewound.filter(|other| self.lost_steps.contains(other)));
            self.set_step(index, step);
        }
    }
}
