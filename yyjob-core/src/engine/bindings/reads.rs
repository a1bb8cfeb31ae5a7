//! Checks what typed handlers and typed conditions read.

use yyjob_common::model::{Condition, JobType, is_earlier_step};

use super::site::{StepSite, find_binding};
use crate::{
    Direction, JobTypeName, Result,
    config::{ConditionRead, ResolvedConfig},
    step::typed::Binding,
    syntax::quote,
    typed::{DeclaredRead, RustType},
};

/// Checks that the step that `reader` reads has always ended first, with the expected output.
pub(super) fn check_read(
    reader: StepSite<'_>,
    read: &DeclaredRead,
    job_type: &JobType,
    bindings: &[Binding],
) -> Result<()> {
    let (reader_index, reader_step) = reader.find_step(job_type, reader.code)?;
    let (index, step) = reader.find_step(job_type, read.code)?;
    let code = quote(read.code);
    let is_own_undo = index == reader_index && reader.direction == Direction::Undo;
    let is_concurrent = (step.parallel.zip(reader_step.parallel))
        .is_some_and(|(source, own)| source.group == own.group && source.branch != own.branch);
    let problem = if is_concurrent {
        format!(
            "reads step {code}, which is a concurrent member of its parallel group; \
             put both steps in one branch, or remove the read"
        )
    } else if index == reader_index && !is_own_undo {
        "reads its own output; remove the read, or use `ctx.save_progress` to pass data between \
         attempts"
            .to_owned()
    } else if !is_own_undo && !is_earlier_step(&job_type.steps, index, reader_index) {
        format!(
            "reads step {code}, which does not run before it; \
             move {code} earlier in the config, or remove the read"
        )
    } else if let Some(expected) = read.output
        && let Some(writer) = find_binding(bindings, job_type, read.code, Direction::Do)
        && writer.output != expected
    {
        format!(
            "reads step {code} as {expected}, but the handler at {} returns {}; \
             use one `StepRef` constant for both",
            writer.location, writer.output
        )
    } else if read.requires_output
        && !step.conditions.is_empty()
        // A reader that has a condition may be skipped whenever `step` is.
        && reader_step.conditions.is_empty()
    {
        format!("reads step {code}, which a condition may skip; read it with `.optional()`")
    } else {
        return Ok(());
    };
    Err(reader.build_error(&problem))
}

/// Checks the arguments of the typed conditions of `job_type`.
pub(super) fn check_conditions(
    job_type: &JobType,
    bindings: &[Binding],
    config: &ResolvedConfig,
) -> Result<()> {
    for step in &job_type.steps {
        let closures = config.condition_closures.iter().filter(|(name, _)| {
            step.conditions
                .iter()
                .any(|item| matches!(item, Condition::Closure(own) if own == name))
        });
        for (read, location) in closures.flat_map(|(_, closure)| &closure.reads) {
            let direction = Direction::Do;
            let site = StepSite { job_type: &job_type.name, code: &step.code, direction, location };
            match read {
                ConditionRead::Output(read) => check_read(site, read, job_type, bindings)?,
                ConditionRead::Payload(name, payload) => {
                    check_payload_read(site, name, *payload, bindings)?;
                }
            }
        }
    }
    Ok(())
}

fn check_payload_read(
    reader: StepSite<'_>,
    job_type: &JobTypeName,
    payload: RustType,
    bindings: &[Binding],
) -> Result<()> {
    let conflicts = |binding: &Binding| binding.job_type == *job_type && binding.payload != payload;
    if job_type != reader.job_type || bindings.iter().any(conflicts) {
        return Err(reader.build_error(&format!(
            "has a condition on the payload {payload} of {job_type}, which is not its own; \
             pass the step's own `JobType` constant to `when_payload`"
        )));
    }
    Ok(())
}
