//! Erases the types of a typed handler, and keeps their description for the start-up check.

use std::{marker::PhantomData, panic::Location, sync::Arc};

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};

use super::{ReadList, StepFn, StepSignature, TypedStep};
use crate::{
    BoxError, Direction, JobType, JobTypeName, Json, Outcome, Step, StepContext, StepError,
    StepResult,
    step::Handler,
    typed::{DeclaredRead, RustType, is_unit},
};

/// A typed handler, and the step that it is registered for.
#[derive(Clone)]
pub(crate) struct Binding {
    pub job_type: JobTypeName,
    pub code: &'static str,
    pub direction: Direction,
    pub payload: RustType,
    pub result: RustType,
    pub output: RustType,
    pub reads: Vec<DeclaredRead>,
    pub check_payload: fn(&Json) -> serde_json::Result<()>,
    /// The call that registered the handler.
    pub location: &'static Location<'static>,
    pub handler: Handler,
}

impl Binding {
    #[track_caller]
    pub fn from_fn<P, R, O, E, Reads, F>(
        job_type: JobType<P, R>,
        step: StepSignature<O, Reads>,
        function: F,
    ) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        R: 'static,
        O: Serialize + 'static,
        E: Into<BoxError> + 'static,
        Reads: ReadList,
        F: for<'a> StepFn<'a, P, Reads::Values, O, E>,
    {
        Self::new(job_type, step, |reads| {
            let shared = Arc::new((reads, function));
            Handler::from_closure(move |ctx| {
                let shared = shared.clone();
                async move {
                    let (reads, function) = &*shared;
                    let payload = load_payload::<P>(&ctx)?;
                    let values = reads.load(&ctx).await?;
                    to_step_result(function.call_step(&ctx, payload, values).await)
                }
            })
        })
    }

    #[track_caller]
    pub fn from_step<P, R, O, Reads, S>(
        job_type: JobType<P, R>,
        signature: StepSignature<O, Reads>,
        step: S,
    ) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        R: 'static,
        O: Serialize + 'static,
        Reads: ReadList,
        S: TypedStep<Input = Reads::Input<P>, Output = O>,
    {
        Self::new(job_type, signature, |reads| {
            Handler::from_step(StepAdapter { step, reads, payload: PhantomData::<fn(P)> })
        })
    }

    #[track_caller]
    fn new<P: DeserializeOwned + 'static, R: 'static, O: 'static, Reads: ReadList>(
        job_type: JobType<P, R>,
        step: StepSignature<O, Reads>,
        build_handler: impl FnOnce(Reads) -> Handler,
    ) -> Self {
        Self {
            job_type: job_type.to_name(),
            code: step.code,
            direction: step.direction,
            payload: RustType::of::<P>(),
            result: RustType::of::<R>(),
            output: RustType::of::<O>(),
            reads: step.reads.declare(),
            check_payload: |json| if is_unit::<P>() { Ok(()) } else { json.to::<P>().map(drop) },
            location: Location::caller(),
            handler: build_handler(step.reads),
        }
    }
}

struct StepAdapter<P, Reads, S> {
    step: S,
    reads: Reads,
    payload: PhantomData<fn(P)>,
}

#[async_trait]
impl<P, Reads, S> Step for StepAdapter<P, Reads, S>
where
    P: DeserializeOwned + Send + 'static,
    Reads: ReadList,
    S: TypedStep<Input = Reads::Input<P>, Output: Serialize + 'static>,
{
    async fn run(&self, ctx: &mut StepContext) -> StepResult {
        let payload = load_payload::<P>(ctx)?;
        let values = self.reads.load(ctx).await?;
        let future = self.step.run(ctx, Reads::build_input(payload, values));
        to_step_result(future.await)
    }

    async fn init(&self) -> Result<(), StepError> {
        self.step.init().await
    }

    async fn destroy(&self) {
        self.step.destroy().await;
    }
}

/// A mismatch gives up, because every retry would read the same payload.
fn load_payload<P: DeserializeOwned + 'static>(ctx: &StepContext) -> Result<P, StepError> {
    if is_unit::<P>() {
        return Ok(Json::default().to()?);
    }
    ctx.payload().map_err(StepError::give_up)
}

fn to_step_result<O: Serialize + 'static>(result: Result<O, impl Into<BoxError>>) -> StepResult {
    match result {
        Ok(_) if is_unit::<O>() => Outcome::done(),
        // A retry would repeat the step's side effects and fail in the same way.
        Ok(output) => Outcome::output(&output).map_err(StepError::without_retries),
        Err(error) => Err(StepError::with_causes(&*error.into())),
    }
}
