//! The request body that describes an attempt.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Direction, JobId, Json, StepContext, Tags, step::builtin::outputs::collect_outputs};

/// The request body of `<http body="envelope">`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Envelope<'a> {
    job_id: JobId,
    key: Option<&'a str>,
    step: &'a str,
    direction: Direction,
    attempt: u32,
    group: Option<&'a str>,
    tags: &'a Tags,
    payload: &'a Json,
    outputs: BTreeMap<&'a str, Json>,
}

impl<'a> Envelope<'a> {
    pub fn new(ctx: &'a StepContext) -> Self {
        Self {
            job_id: ctx.job_id(),
            key: ctx.key(),
            step: ctx.step(),
            direction: ctx.direction(),
            attempt: ctx.attempt(),
            group: ctx.group(),
            tags: ctx.tags(),
            payload: &ctx.state.job.input.payload,
            outputs: collect_outputs(ctx),
        }
    }
}
