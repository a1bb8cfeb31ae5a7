//! The expected effect of operator actions on a job and on its children.

use yyjob_core::State;

use super::{ModelAction, ReferenceModel, Status};

impl ReferenceModel {
    /// Applies `action` if it is allowed, and returns whether it was.
    pub fn apply_action(&mut self, index: usize, action: ModelAction) -> bool {
        if self.jobs[index].status == Status::Running && self.jobs[index].step_succeeded {
            self.leave_step(index);
        }
        let job = &self.jobs[index];
        let (state, is_undoing) = (job.get_state(), job.to_undo.is_some());
        let current = if state == State::Compensated { 0 } else { job.step };
        let is_allowed = match action {
            ModelAction::Close => {
                !state.is_ended() && job.pending_action != Some(ModelAction::Close)
            }
            _ if job.pending_action.is_some() => false,
            ModelAction::Skip => !state.is_ended() && job.spec.kind.get_undo_flags()[job.step],
            ModelAction::Compensate => !is_undoing,
            ModelAction::Restart(from) => {
                from.is_none_or(|from| from == current || from < current && !is_undoing)
            }
        };
        if is_allowed {
            self.supersede_pending_action(index);
            let job = &mut self.jobs[index];
            job.closed_by_parent = false;
            job.pending_action = Some(if action == ModelAction::Restart(None) {
                ModelAction::Restart(Some(current))
            } else {
                action
            });
            if job.status != Status::Running {
                self.apply_pending_action(index);
            }
        }
        is_allowed
    }

    pub(super) fn cascade_action(&mut self, index: usize, action: ModelAction) {
        let job = &self.jobs[index];
        if job.pending_action.is_some() && job.step_succeeded {
            self.leave_step(index);
        }
        let job = &self.jobs[index];
        let is_closed =
            job.get_state() == State::Closed || job.pending_action == Some(ModelAction::Close);
        let is_undoing = job.to_undo.is_some();
        let action = match (action, is_closed) {
            (ModelAction::Close, false) => ModelAction::Close,
            (ModelAction::Compensate, true) if job.closed_by_parent && is_undoing => {
                ModelAction::Restart(None)
            }
            (ModelAction::Compensate, true) if job.closed_by_parent => ModelAction::Compensate,
            (ModelAction::Compensate, false) if !is_undoing => ModelAction::Compensate,
            _ => return,
        };
        self.supersede_pending_action(index);
        if self.apply_action(index, action) {
            self.jobs[index].closed_by_parent = action == ModelAction::Close;
        }
    }

    fn supersede_pending_action(&mut self, index: usize) {
        if let Some(ModelAction::Restart(step)) = self.jobs[index].pending_action.take() {
            self.jobs[index].superseded_restart_step = step;
        }
    }

    pub(super) fn apply_pending_action(&mut self, index: usize) {
        let Some(action) = self.jobs[index].pending_action.take() else { return };
        if let Some(step) = self.jobs[index].superseded_restart_step.take() {
            self.rewind_job(index, step);
        }
        match action {
            ModelAction::Skip => self.advance_job(index),
            ModelAction::Compensate => self.begin_undo(index),
            ModelAction::Close => {
                self.close_children(index, 0);
                self.end_job(index, State::Closed);
            }
            ModelAction::Restart(step) => {
                let job = &mut self.jobs[index];
                if job.get_state() == State::Compensated {
                    job.to_undo = None;
                    job.started_steps.clear();
                    job.child_groups.clear();
                    job.interrupted_until.clear();
                }
                let deferred = job.interrupted_until.get(&job.step).copied().map(Status::Due);
                if job.to_undo.is_some() && deferred == Some(job.status) {
                    job.interrupted_until.remove(&job.step);
                }
                job.failure_count = 0;
                job.deadline = None;
                self.rewind_job(index, step.unwrap());
                self.resume_job(index);
            }
        }
    }

    fn rewind_job(&mut self, index: usize, step: usize) {
        let job = &self.jobs[index];
        let is_past = job.step_succeeded || job.get_state() == State::Succeeded;
        if job.to_undo.is_none() && (step < job.step || is_past) {
            self.close_children(index, step);
            self.set_step(index, step);
        }
    }

    fn close_children(&mut self, index: usize, from_step: usize) {
        let child_groups = self.jobs[index].child_groups.clone().into_iter();
        for group in child_groups.filter(|group| group.step >= from_step) {
            for child in group.children.into_iter().flatten() {
                self.cascade_action(child, ModelAction::Close);
            }
        }
    }
}
