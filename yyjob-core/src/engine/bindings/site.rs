//! Finds the step that a start-up check is about, and names it in errors.

use std::panic::Location;

use yyjob_common::model::JobType;

use crate::{
    Direction, Error, JobTypeName, Result, StepSpec,
    step::typed::Binding,
    syntax::{quote, suggest_closest_or_list},
};

/// A step or its undo, and the call that gave it a typed handler or condition.
#[derive(Clone, Copy)]
pub(super) struct StepSite<'a> {
    pub job_type: &'a JobTypeName,
    pub code: &'a str,
    pub direction: Direction,
    pub location: &'static Location<'static>,
}

impl<'a> StepSite<'a> {
    pub fn of(binding: &'a Binding) -> Self {
        let Binding { job_type, code, direction, location, .. } = binding;
        Self { job_type, code, direction: *direction, location }
    }

    /// Builds an error whose subject is the step.
    pub fn build_error(self, problem: &str) -> Error {
        let step = describe_step(self.code, self.direction);
        Error::Config(format!("{}: {step} of {} {problem}", self.location, self.job_type))
    }

    /// Returns the step of `job_type` that has `code`, with its index.
    pub fn find_step<'b>(self, job_type: &'b JobType, code: &str) -> Result<(usize, &'b StepSpec)> {
        job_type.steps.iter().enumerate().find(|(_, step)| step.code == code).ok_or_else(|| {
            let codes: Vec<_> = job_type.steps.iter().map(|step| step.code.as_str()).collect();
            let hint = suggest_closest_or_list(code, &codes);
            let (location, name) = (self.location, &job_type.name);
            Error::Config(format!("{location}: {name} has no step {}; {hint}", quote(code)))
        })
    }
}

pub(super) fn find_binding<'a>(
    bindings: &'a [Binding],
    job_type: &JobType,
    code: &str,
    direction: Direction,
) -> Option<&'a Binding> {
    bindings.iter().find(|binding| {
        binding.job_type == job_type.name && binding.code == code && binding.direction == direction
    })
}

pub(super) fn describe_step(code: &str, direction: Direction) -> String {
    match direction {
        Direction::Do => format!("step {}", quote(code)),
        Direction::Undo => format!("the undo of step {}", quote(code)),
    }
}
