//! Step conditions that are written as closures.

use std::{fmt, panic::Location, sync::Arc};

use serde::de::DeserializeOwned;
use yyjob_common::model::Json;

use crate::{
    Error, JobTypeName, Result, StepRef,
    typed::{DeclaredRead, RustType},
};

/// The data that the closure of [`StepConfig::when_fn`](super::StepConfig::when_fn) can read.
pub struct ConditionInput<'a> {
    pub(crate) payload: &'a Json,
    /// Returns the output of the step with the given code.
    pub(crate) read_output: &'a dyn Fn(&str) -> Result<Json>,
}

impl ConditionInput<'_> {
    /// Deserializes the job's payload.
    pub fn payload<T: DeserializeOwned>(&self) -> Result<T> {
        deserialize_json(self.payload, format_args!("the payload"))
    }

    /// Like [`ConditionInput::output`], with the code and the type of `step`.
    pub fn get_output<O: DeserializeOwned>(&self, step: StepRef<O>) -> Result<O> {
        self.output(step.code())
    }

    /// Deserializes the output of the earlier step with the code `step`. A step that returned no
    /// output, or was skipped without one, reads as `null`.
    pub fn output<T: DeserializeOwned>(&self, step: &str) -> Result<T> {
        deserialize_json(
            &(self.read_output)(step)?,
            format_args!("the output of the step {step:?}"),
        )
    }
}

/// The error omits serde's message, which may quote the job's data.
fn deserialize_json<T: DeserializeOwned>(
    json: &Json,
    description: fmt::Arguments<'_>,
) -> Result<T> {
    json.to().map_err(|_| {
        Error::Invalid(format!("{description} is not a {}", std::any::type_name::<T>()))
    })
}

type ConditionFn = dyn Fn(&ConditionInput<'_>) -> Result<bool> + Send + Sync;

/// The closure of one step's condition.
#[derive(Clone)]
pub(crate) struct ConditionClosure {
    function: Arc<ConditionFn>,
    /// What the typed closures in `function` read, and the call that added each.
    pub reads: Vec<(ConditionRead, &'static Location<'static>)>,
}

/// The argument of a typed closure, which the engine checks as it starts.
#[derive(Clone)]
pub(crate) enum ConditionRead {
    Payload(JobTypeName, RustType),
    Output(DeclaredRead),
}

impl ConditionClosure {
    pub fn new(
        closure: impl Fn(&ConditionInput<'_>) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        Self { function: Arc::new(closure), reads: Vec::new() }
    }

    /// Returns the conjunction of `earlier`, which is evaluated first, and this closure.
    pub fn combine_with(self, earlier: Option<Self>) -> Self {
        let Some(Self { function: first, mut reads }) = earlier else { return self };
        reads.extend(self.reads);
        let second = self.function;
        Self { reads, ..Self::new(move |input| Ok(first(input)? && second(input)?)) }
    }

    pub fn evaluate(&self, input: &ConditionInput<'_>) -> Result<bool> {
        (self.function)(input)
    }
}

impl fmt::Debug for ConditionClosure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConditionClosure").finish_non_exhaustive()
    }
}
