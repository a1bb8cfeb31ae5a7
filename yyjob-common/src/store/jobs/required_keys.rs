//! Maintains `JobAttributes::key_ids`, which keeps a job away from nodes that cannot decode it.

use crate::{
    codec::ColumnCodec,
    model::{History, JobInput, KeyId},
    store::jobs::change_set::ChangeSet,
};

/// Adds the keys of the outputs, signals and payloads in `changes` to their jobs, and the keys of
/// ended children to their parents, whose later steps read the children's outputs.
pub(super) fn record_required_keys(codec: &ColumnCodec, changes: &mut ChangeSet<'_>) {
    let mut pending = Vec::new();
    for event in &changes.effects.events {
        if let Some(output) = &event.output
            && let Some(key_id) = codec.get_required_key_id(output)
        {
            pending.push((event.job, key_id.clone()));
        }
    }
    for change in &changes.effects.payload_changes {
        if let Some(key_id) = codec.get_required_key_id(&change.payload) {
            pending.push((change.job_id, key_id.clone()));
        }
    }
    for change in changes.jobs() {
        let job = &change.after;
        if let Some(parent) = job.attributes.parent.filter(|_| job.phase.state().is_ended()) {
            pending.extend(job.attributes.key_ids.iter().map(|key_id| (parent.id, key_id.clone())));
        }
    }
    while let Some((id, key_id)) = pending.pop() {
        let is_changed = changes.get(id).is_some_and(|job| job.after.version != job.before.version);
        if is_changed
            && let Some(transition) = changes.begin_if_loaded(id)
            && !transition.job.attributes.key_ids.contains(&key_id)
        {
            let job = transition.job;
            job.require_key(&key_id);
            if let Some(parent) = job.attributes.parent.filter(|_| job.phase.state().is_ended()) {
                pending.push((parent.id, key_id));
            }
        }
    }
}

/// Lists the keys that this process lacked to decode `input` and `history`.
pub(in crate::store) fn list_missing_keys(input: &JobInput, history: &History) -> Vec<KeyId> {
    let outputs = history.0.iter().filter_map(|event| event.output.as_ref());
    outputs.chain([&input.payload]).filter_map(|json| json.missing_key_id().cloned()).collect()
}
