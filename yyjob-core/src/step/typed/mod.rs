//! Typed handlers: a layer over `Handler` that deserializes inputs and serializes outputs.

mod binding;
mod reads;

use async_trait::async_trait;

pub(crate) use self::binding::Binding;
pub use self::reads::{ChildResult, Children, Optional, Read, ReadList, StepSignature};
use crate::{BoxError, StepContext, StepError};

/// A typed handler with fields or lifecycle hooks, for
/// [`EngineBuilder::bind_step`](crate::EngineBuilder::bind_step). An async function needs no trait:
/// see [`EngineBuilder::bind`](crate::EngineBuilder::bind).
///
/// ```no_run
/// use yyjob_core::{Engine, JobType, StepContext, StepRef, TypedStep, async_trait};
///
/// const CHECKOUT: JobType<u32, u32> = JobType::new("orders", "checkout");
/// const QUOTE: StepRef<u32> = StepRef::new("quote");
///
/// struct Quote {
///     unit_price: u32,
/// }
///
/// #[async_trait]
/// impl TypedStep for Quote {
///     type Input = u32;
///     type Output = u32;
///     type Error = anyhow::Error;
///
///     async fn run(&self, _: &StepContext, item_count: u32) -> anyhow::Result<u32> {
///         Ok(item_count * self.unit_price)
///     }
/// }
///
/// let builder = Engine::builder("sqlite:jobs.db").bind_step(CHECKOUT, QUOTE, Quote { unit_price: 250 });
/// ```
#[async_trait]
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `TypedStep`",
    note = "register an async function with `bind`, and an untyped `Step` with `step`"
)]
pub trait TypedStep: Send + Sync + 'static {
    /// The job's payload or, if the step declares [reads](crate::StepRef::reads), a tuple of the
    /// payload and each read.
    type Input: Send;
    /// The step's output.
    type Output;
    /// The error, which is stored with its `source` chain.
    type Error: Into<BoxError>;

    /// Runs one attempt. An error or a panic means "retry".
    async fn run(&self, ctx: &StepContext, input: Self::Input)
    -> Result<Self::Output, Self::Error>;

    /// Runs once as the engine starts, before any attempt. An error aborts startup.
    async fn init(&self) -> Result<(), StepError> {
        Ok(())
    }

    /// Runs once as the engine shuts down, after the last attempt.
    async fn destroy(&self) {}
}

/// Implemented for each `async fn(&StepContext, P, ..) -> Result<O, E>` whose remaining parameters
/// are the members of the tuple `Values`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler for this step",
    label = "expected `async fn(&StepContext, {P}, ..) -> Result<{O}, _>`",
    note = "after the payload, the handler takes one parameter for each of `{Values}`",
    note = "register a type that implements `TypedStep` with `bind_step`"
)]
pub trait StepFn<'a, P, Values, O, E>: Send + Sync + 'static {
    #[doc(hidden)]
    type Future: Future<Output = Result<O, E>> + Send;

    #[doc(hidden)]
    fn call_step(&self, ctx: &'a StepContext, payload: P, values: Values) -> Self::Future;
}

macro_rules! impl_step_fn {
    ($($value:ident: $type:ident),*) => {
        impl<'a, Function, Fut, P, O, Failure, $($type),*> StepFn<'a, P, ($($type,)*), O, Failure>
            for Function
        where
            Function: Fn(&'a StepContext, P, $($type),*) -> Fut + Send + Sync + 'static,
            Fut: Future<Output = Result<O, Failure>> + Send,
        {
            type Future = Fut;

            fn call_step(&self, ctx: &'a StepContext, payload: P, ($($value,)*): ($($type,)*)) -> Fut {
                self(ctx, payload, $($value),*)
            }
        }
    };
}

impl_step_fn!();
impl_step_fn!(a: A);
impl_step_fn!(a: A, b: B);
impl_step_fn!(a: A, b: B, c: C);
impl_step_fn!(a: A, b: B, c: C, d: D);
impl_step_fn!(a: A, b: B, c: C, d: D, e: E);
impl_step_fn!(a: A, b: B, c: C, d: D, e: E, f: F);
