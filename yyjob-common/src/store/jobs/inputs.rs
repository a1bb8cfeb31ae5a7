//! Deletes the inputs of jobs, with the rows that are derived from them.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Result,
    model::{DebounceId, JobId, JobMetadata, JobTypeId, decode_or_default},
    store::{
        jobs::{
            debounce::{self, DebounceEntry},
            tags,
        },
        sql::{
            executor::Executor,
            template::{args, statements},
        },
    },
};

statements! {
    SELECT_INDEXED_INPUTS = "SELECT id, type_id, job_key, context FROM #job {by_key} \
        WHERE (job_key IS NOT NULL OR context IS NOT NULL) AND id IN (?)";
    DELETE_KEYS = "{delete #key} FROM #key {by_key} WHERE type_id = ? AND job_key IN (?)";
    DELETE_JOBS = "{delete #job} FROM #job {by_key} WHERE id IN (?)";
    DELETE_PROGRESS = "{delete #progress} FROM #progress {by_key} WHERE id IN (?)";
}

/// Deletes the inputs, keys, tags, debounce entries and progress of the jobs `ids`.
pub(super) async fn delete_inputs(executor: &mut Executor<'_>, ids: &[JobId]) -> Result<()> {
    let rows = executor.fetch_chunked(SELECT_INDEXED_INPUTS, args![], ids).await?;
    let mut keys_by_type = BTreeMap::<_, BTreeSet<_>>::new();
    let mut tagged_ids = Vec::new();
    let mut debounce_entries = Vec::new();
    for row in &rows {
        let (job_id, type_id) = (JobId(row.integer(0)?), JobTypeId(row.integer(1)?));
        if let Ok(Some(key)) = row.optional_text(2) {
            keys_by_type.entry(type_id).or_default().insert(key.as_bytes());
        }
        let metadata: Option<JobMetadata> =
            row.optional_text(3).ok().and_then(|text| decode_or_default(text).ok());
        // Corrupt metadata may have had tags.
        if metadata.as_ref().is_none_or(|metadata| metadata.list_tag_ids().next().is_some()) {
            tagged_ids.push(job_id);
        }
        if let Some(key) = metadata.and_then(|metadata| metadata.debounce_key) {
            debounce_entries.push(DebounceEntry { id: DebounceId::of(type_id, &key), job_id });
        }
    }
    for (type_id, keys) in keys_by_type {
        executor.execute_chunked(DELETE_KEYS, args![type_id], &Vec::from_iter(keys)).await?;
    }
    tags::delete_tags(executor, &tagged_ids).await?;
    debounce::delete_entries(executor, &debounce_entries).await?;
    for delete in [DELETE_JOBS, DELETE_PROGRESS] {
        executor.execute_chunked(delete, args![], ids).await?;
    }
    Ok(())
}
