//! Validates the parallel groups and the conditions in a list of steps.

use yyjob_common::model::{
    Condition, ConditionPointer, Stage, StepSpec, is_earlier_step, limits::MAX_MEMBERS, list_stages,
};

use super::names::{quote, suggest_closest_or_list};

const MAX_POINTER_CHARS: usize = 1024;

/// Checks the size of each group in `steps`, and each condition.
pub(super) fn validate_control_flow(steps: &[StepSpec]) -> Result<(), String> {
    for stage in list_stages(steps.iter().map(|step| step.parallel)) {
        if let Stage::Parallel(branches) = stage
            && branches.len() > MAX_MEMBERS
        {
            let count = branches.len();
            return Err(format!(
                "parallel member count {count} exceeds the limit of {MAX_MEMBERS}"
            ));
        }
    }
    for (index, step) in steps.iter().enumerate() {
        for condition in &step.conditions {
            match condition {
                Condition::When(pointer) => validate_pointer("when", pointer, steps, index)?,
                Condition::Unless(pointer) => validate_pointer("unless", pointer, steps, index)?,
                Condition::Closure(name) if name.starts_with("<when> ") => {}
                _ => return Err(format!("step `{}` has an invalid condition", step.code)),
            }
        }
    }
    Ok(())
}

/// Checks that the step at index `reader` in `steps` can read `pointer`.
pub(crate) fn validate_pointer(
    label: &str,
    pointer: &str,
    steps: &[StepSpec],
    reader: usize,
) -> Result<(), String> {
    let build_error = |reason: String| format!("{label} {} {reason}", quote(pointer));
    if pointer.chars().nth(MAX_POINTER_CHARS).is_some() {
        return Err(build_error(format!("exceeds the limit of {MAX_POINTER_CHARS} characters")));
    }
    let Some(code) = ConditionPointer::parse(pointer).map_err(build_error)?.step else {
        return Ok(());
    };
    let reason = match steps.iter().position(|step| step.code == code) {
        Some(source) if is_earlier_step(steps, source, reader) => return Ok(()),
        Some(_) => format!(
            "reads step `{code}`, which does not end before this step starts; name an earlier step"
        ),
        None => {
            let codes: Vec<_> = steps.iter().take(reader).map(|step| step.code.as_str()).collect();
            format!(
                "reads the unknown step {}; {}",
                quote(&code),
                suggest_closest_or_list(&code, &codes)
            )
        }
    };
    Err(build_error(reason))
}
