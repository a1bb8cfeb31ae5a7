//! Evaluates the conditions of a step, before each of its attempts.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use yyjob_common::{
    model::{AttemptError, AttemptOutcome, Condition, ConditionPointer},
    store::ClaimedJob,
};

use super::{AttemptState, Handler, Outcome, StepContext, StepError, StepResult};
use crate::config::{ConditionClosure, ConditionInput, ResolvedConfig};

/// Returns a handler for each closure in `config`, whose output is the closure's result.
pub(crate) fn create_handlers(config: &ResolvedConfig) -> Vec<(String, Handler)> {
    let create_handler = |(name, closure): &(String, ConditionClosure)| {
        let closure = closure.clone();
        let run = move |ctx: StepContext| std::future::ready(call_closure(&closure, &ctx));
        (name.clone(), Handler::from_closure(run))
    };
    config.condition_closures.iter().map(create_handler).collect()
}

fn call_closure(closure: &ConditionClosure, ctx: &StepContext) -> StepResult {
    let read_output = |step: &str| ctx.output(step);
    let input = ConditionInput { payload: &ctx.state.job.input.payload, read_output: &read_output };
    match catch_unwind(AssertUnwindSafe(|| closure.evaluate(&input))) {
        Ok(is_met) => Outcome::output(&is_met?),
        Err(_) => Err("the closure panicked".into()),
    }
}

/// Returns `None` if all `conditions` are met, and otherwise the outcome of the attempt.
pub(crate) async fn check_conditions(
    conditions: &[Condition],
    state: &Arc<AttemptState>,
    handlers: &BTreeMap<String, Handler>,
) -> Option<AttemptOutcome> {
    for condition in conditions {
        let is_met = match condition {
            Condition::When(pointer) => read_pointer(pointer, &state.job),
            Condition::Unless(pointer) => read_pointer(pointer, &state.job).map(|value| !value),
            Condition::Closure(name) if let Some(handler) = handlers.get(name) => {
                run_closure_handler(handler, state).await
            }
            // During a deploy, a retry can reach a node that has the closure.
            _ => {
                let error = format!("the condition `{condition}` is not in this node's config");
                return Some(AttemptOutcome::Failed(error.into()));
            }
        };
        match is_met {
            Ok(true) => {}
            Ok(false) => return Some(AttemptOutcome::ConditionUnmet(condition.to_string())),
            Err(reason) => {
                let error = format!("cannot evaluate the condition `{condition}`: {reason}");
                return Some(AttemptOutcome::ConditionFailed(AttemptError::from(error)));
            }
        }
    }
    None
}

fn read_pointer(pointer: &str, job: &ClaimedJob) -> Result<bool, String> {
    let pointer =
        ConditionPointer::parse(pointer).map_err(|reason| format!("the pointer {reason}"))?;
    let document = match &pointer.step {
        None => Some(&job.input.payload),
        Some(code) => {
            job.record.plan.find_step_index(code).and_then(|step| job.history.find_output(step))
        }
    };
    pointer.read_boolean(document).map_err(|reason| format!("the value {reason}"))
}

async fn run_closure_handler(handler: &Handler, state: &Arc<AttemptState>) -> Result<bool, String> {
    let result = (handler.run)(StepContext::new(state.clone())).await;
    let Outcome(output) = result.map_err(|error: StepError| error.message())?;
    Ok(output.is_some_and(|output| output.as_str() == "true"))
}
