//! The expected treatment of a child whose key its step has spawned before.

use yyjob_core::State;

use super::{JobSpec, ModelAction, ReferenceModel};

impl ReferenceModel {
    /// Returns the index of the new child, or of the earlier child with the same type and key.
    pub(super) fn spawn_child(&mut self, parent: usize, spec: JobSpec) -> usize {
        let existing = self.jobs.iter().position(|job| {
            spec.key.is_some() && (job.spec.kind, job.spec.key) == (spec.kind, spec.key)
        });
        let Some(child) = existing else { return self.submit_job(spec) };
        let parent = &mut self.jobs[parent];
        for children in parent.child_groups.iter_mut().filter_map(|group| group.children.as_mut()) {
            children.retain(|other| *other != child);
        }
        parent.adopted_children.push(child);
        child
    }

    /// Returns the number of children that the committed step of `parent` has adopted.
    pub(super) fn reopen_adopted_children(&mut self, parent: usize) -> usize {
        let children = std::mem::take(&mut self.jobs[parent].adopted_children);
        for child in &children {
            self.reopen_child(*child);
        }
        children.len()
    }

    fn reopen_child(&mut self, index: usize) {
        let job = &self.jobs[index];
        let is_closed =
            job.get_state() == State::Closed || job.pending_action == Some(ModelAction::Close);
        if job.get_state() == State::Compensated || is_closed && job.closed_by_parent {
            self.jobs[index].pending_action = None;
            assert!(self.apply_action(index, ModelAction::Restart(None)));
        }
    }
}
