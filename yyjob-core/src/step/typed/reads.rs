//! The declarations of what a typed step reads from earlier steps. A handler receives its reads as
//! arguments, so it has none that the start-up check does not know.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::{
    Direction, JobId, JobType, Json, State, StepContext, StepError, StepRef,
    typed::{DeclaredRead, is_unit},
};

/// A step or its undo, whose output is an `O`, and the tuple of what it reads.
#[derive(Debug)]
#[must_use]
pub struct StepSignature<O, Reads> {
    pub(super) code: &'static str,
    pub(super) direction: Direction,
    pub(super) reads: Reads,
    output: PhantomData<fn() -> O>,
}

impl<O> From<StepRef<O>> for StepSignature<O, ()> {
    fn from(step: StepRef<O>) -> Self {
        Self { code: step.code(), direction: Direction::Do, reads: (), output: PhantomData }
    }
}

impl<O> StepRef<O> {
    /// Declares that this step reads `read`, which its handler receives after the payload. Call it
    /// once for each argument, up to six times.
    pub fn reads<A: Read>(self, read: A) -> StepSignature<O, (A,)> {
        StepSignature::from(self).reads(read)
    }

    /// The undo of this step. After the payload, its handler receives the step's output as an
    /// `Option<O>`, because an undo also runs for a step whose effect is unknown.
    pub fn undo(self) -> StepSignature<(), (Optional<O>,)> {
        let reads = (self.optional(),);
        StepSignature { code: self.code(), direction: Direction::Undo, reads, output: PhantomData }
    }

    /// Reads this step's output as an `Option<O>`, which is `None` if the step was skipped, or if
    /// the job was submitted before the step was added.
    pub fn optional(self) -> Optional<O> {
        Optional(self)
    }

    /// Reads the children of type `job_type` that this step spawned, oldest first, as a
    /// `Vec<ChildResult<R>>`.
    pub fn children<P, R>(self, job_type: JobType<P, R>) -> Children<P, R> {
        Children { code: self.code(), job_type }
    }
}

/// What a step can read from an earlier step: a [`StepRef`], an [`Optional`] or [`Children`].
#[diagnostic::on_unimplemented(
    message = "a step cannot read `{Self}`",
    label = "expected `STEP`, `STEP.optional()` or `STEP.children(JOB_TYPE)`",
    note = "the output type must implement `serde::Deserialize`"
)]
pub trait Read: Send + Sync + 'static {
    /// The type of the handler's argument.
    type Value: Send;

    #[doc(hidden)]
    fn declare(&self) -> DeclaredRead;

    #[doc(hidden)]
    fn load(
        &self,
        ctx: &StepContext,
    ) -> impl Future<Output = Result<Self::Value, StepError>> + Send;
}

impl<O: DeserializeOwned + Send + 'static> Read for StepRef<O> {
    type Value = O;

    fn declare(&self) -> DeclaredRead {
        DeclaredRead::of_output(*self)
    }

    async fn load(&self, ctx: &StepContext) -> Result<O, StepError> {
        ctx.output(self.code()).map_err(|error| match ctx.output::<Option<O>>(self.code()) {
            Err(_) if ctx.has_step(self.code()) => StepError::give_up(error),
            _ => StepError::give_up(format!("{error}; read the step with `.optional()`")),
        })
    }
}

/// The read that [`StepRef::optional`] declares.
#[derive(Debug)]
pub struct Optional<O>(StepRef<O>);

impl<O: DeserializeOwned + Send + 'static> Read for Optional<O> {
    type Value = Option<O>;

    fn declare(&self) -> DeclaredRead {
        DeclaredRead { requires_output: false, ..self.0.declare() }
    }

    async fn load(&self, ctx: &StepContext) -> Result<Option<O>, StepError> {
        let code = self.0.code();
        if !ctx.has_step(code) {
            return Ok(None);
        }
        // The output `()` is not stored.
        if is_unit::<O>() && ctx.has_step_succeeded(code) {
            return Ok(Json::default().to().ok());
        }
        ctx.output(code).map_err(StepError::give_up)
    }
}

/// The read that [`StepRef::children`] declares.
#[derive(Debug)]
pub struct Children<P, R> {
    code: &'static str,
    job_type: JobType<P, R>,
}

/// A child job that has ended, with its typed result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChildResult<R> {
    /// The child's id.
    pub id: JobId,
    /// The idempotency key, unique within the job type.
    pub key: Option<String>,
    /// The child's final state.
    pub state: State,
    /// The output of the child's last step. `None` unless the child succeeded.
    pub result: Option<R>,
}

impl<R> ChildResult<R> {
    /// Creates a child with no key, as the argument of a handler under test.
    pub fn new(id: JobId, state: State, result: Option<R>) -> Self {
        Self { id, key: None, state, result }
    }
}

impl<P: 'static, R: DeserializeOwned + Send + 'static> Read for Children<P, R> {
    type Value = Vec<ChildResult<R>>;

    fn declare(&self) -> DeclaredRead {
        DeclaredRead { code: self.code, output: None, requires_output: false }
    }

    async fn load(&self, ctx: &StepContext) -> Result<Vec<ChildResult<R>>, StepError> {
        let mut results = Vec::new();
        if !ctx.has_step(self.code) {
            return Ok(results);
        }
        let name = self.job_type.to_name();
        for child in ctx.children(self.code).await? {
            if child.job_type != name {
                continue;
            }
            let output = child.output.filter(|_| !is_unit::<R>()).unwrap_or_default();
            let result = (child.state == State::Succeeded)
                .then(|| {
                    ctx.deserialize_json(&output, format_args!("the result of a {name} child"))
                })
                .transpose()
                .map_err(StepError::give_up)?;
            results.push(ChildResult { id: child.id, key: child.key, state: child.state, result });
        }
        Ok(results)
    }
}

/// A tuple of up to six [`Read`]s.
pub trait ReadList: Send + Sync + 'static {
    /// The tuple of each [`Read::Value`].
    type Values: Send;
    /// The [`TypedStep::Input`](crate::TypedStep::Input) for the payload type `P`.
    type Input<P>;

    #[doc(hidden)]
    fn declare(&self) -> Vec<DeclaredRead>;

    #[doc(hidden)]
    fn load(
        &self,
        ctx: &StepContext,
    ) -> impl Future<Output = Result<Self::Values, StepError>> + Send;

    #[doc(hidden)]
    fn build_input<P>(payload: P, values: Self::Values) -> Self::Input<P>;
}

impl ReadList for () {
    type Values = ();
    type Input<P> = P;

    fn declare(&self) -> Vec<DeclaredRead> {
        Vec::new()
    }

    async fn load(&self, _: &StepContext) -> Result<(), StepError> {
        Ok(())
    }

    fn build_input<P>(payload: P, (): ()) -> P {
        payload
    }
}

/// Implements `ReadList` for a tuple, and `reads` for the tuple that lacks its last member.
macro_rules! impl_read_list {
    ($($value:ident: $type:ident),*; $last_value:ident: $last_type:ident) => {
        impl<O, $($type),*> StepSignature<O, ($($type,)*)> {
            /// Like [`StepRef::reads`], for the handler's next argument.
            pub fn reads<$last_type: Read>(
                self,
                read: $last_type,
            ) -> StepSignature<O, ($($type,)* $last_type,)> {
                let Self { code, direction, reads: ($($value,)*), output } = self;
                StepSignature { code, direction, reads: ($($value,)* read,), output }
            }
        }

        impl_read_list!($($value: $type,)* $last_value: $last_type);
    };
    ($($value:ident: $type:ident),+) => {
        impl<$($type: Read),+> ReadList for ($($type,)+) {
            type Values = ($($type::Value,)+);
            type Input<P> = (P, $($type::Value),+);

            fn declare(&self) -> Vec<DeclaredRead> {
                let ($($value,)+) = self;
                vec![$($value.declare()),+]
            }

            async fn load(&self, ctx: &StepContext) -> Result<Self::Values, StepError> {
                let ($($value,)+) = self;
                Ok(($($value.load(ctx).await?,)+))
            }

            fn build_input<P>(payload: P, ($($value,)+): Self::Values) -> Self::Input<P> {
                (payload, $($value),+)
            }
        }
    };
}

impl_read_list!(; a: A);
impl_read_list!(a: A; b: B);
impl_read_list!(a: A, b: B; c: C);
impl_read_list!(a: A, b: B, c: C; d: D);
impl_read_list!(a: A, b: B, c: C, d: D; e: E);
impl_read_list!(a: A, b: B, c: C, d: D, e: E; f: F);
