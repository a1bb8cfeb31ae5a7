//! The builder methods for typed handlers, shared state, middleware and submit hooks.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use super::{EngineBuilder, Middleware};
use crate::{
    BoxError, JobType, NewJob, TypedStep,
    client::ClientExtensions,
    step::typed::{Binding, ReadList, StepFn, StepSignature},
};

/// The application's code and data that every attempt of a node shares.
#[derive(Default)]
pub(super) struct Extensions {
    pub client: ClientExtensions,
    /// Outermost first.
    pub middleware: Vec<Arc<dyn Middleware>>,
}

impl EngineBuilder {
    /// Registers an async function as the handler of `step` in `job_type`, whatever handler name the
    /// config gives that step.
    ///
    /// The function takes a `&StepContext`, the payload, and one argument for each
    /// [read](crate::StepRef::reads). It returns the step's output, or any error that converts to
    /// [`BoxError`]. [`EngineBuilder::start`] checks the names, types and reads against the config.
    ///
    /// ```no_run
    /// # use yyjob_core::{Engine, JobType, StepContext, StepRef};
    /// const CHECKOUT: JobType<u32, String> = JobType::new("orders", "checkout");
    /// const RESERVE: StepRef<u64> = StepRef::new("reserve");
    /// const CHARGE: StepRef<String> = StepRef::new("charge");
    ///
    /// async fn charge(ctx: &StepContext, item_count: u32, cents: u64) -> anyhow::Result<String> {
    ///     Ok(format!("{cents} cents for {item_count} items").into())
    /// }
    /// let builder = Engine::builder("sqlite:jobs.db").bind(CHECKOUT, CHARGE.reads(RESERVE), charge);
    /// ```
    ///
    /// A handler does not compile with another payload type,
    ///
    /// ```compile_fail,E0631
    /// # use yyjob_core::{Engine, JobType, StepContext, StepRef};
    /// # const CHECKOUT: JobType<u32, String> = JobType::new("orders", "checkout");
    /// # const RESERVE: StepRef<u64> = StepRef::new("reserve");
    /// # const CHARGE: StepRef<String> = StepRef::new("charge");
    /// async fn charge(ctx: &StepContext, item_count: i8, cents: u64) -> anyhow::Result<String> {
    /// #     Ok(format!("{cents} cents for {item_count} items").into())
    /// # }
    /// # let builder = Engine::builder("sqlite:jobs.db").bind(CHECKOUT, CHARGE.reads(RESERVE), charge);
    /// ```
    ///
    /// another type for a read,
    ///
    /// ```compile_fail,E0631
    /// # use yyjob_core::{Engine, JobType, StepContext, StepRef};
    /// # const CHECKOUT: JobType<u32, String> = JobType::new("orders", "checkout");
    /// # const RESERVE: StepRef<u64> = StepRef::new("reserve");
    /// # const CHARGE: StepRef<String> = StepRef::new("charge");
    /// async fn charge(ctx: &StepContext, item_count: u32, cents: f64) -> anyhow::Result<String> {
    /// #     Ok(format!("{cents} cents for {item_count} items").into())
    /// # }
    /// # let builder = Engine::builder("sqlite:jobs.db").bind(CHECKOUT, CHARGE.reads(RESERVE), charge);
    /// ```
    ///
    /// or another output type:
    ///
    /// ```compile_fail,E0271
    /// # use yyjob_core::{Engine, JobType, StepContext, StepRef};
    /// # const CHECKOUT: JobType<u32, String> = JobType::new("orders", "checkout");
    /// # const RESERVE: StepRef<u64> = StepRef::new("reserve");
    /// # const CHARGE: StepRef<String> = StepRef::new("charge");
    /// async fn charge(ctx: &StepContext, item_count: u32, cents: u64) -> anyhow::Result<Vec<u8>> {
    /// #     Ok(format!("{cents} cents for {item_count} items").into())
    /// # }
    /// # let builder = Engine::builder("sqlite:jobs.db").bind(CHECKOUT, CHARGE.reads(RESERVE), charge);
    /// ```
    #[track_caller]
    pub fn bind<P, R, O, E, Reads>(
        mut self,
        job_type: JobType<P, R>,
        step: impl Into<StepSignature<O, Reads>>,
        handler: impl for<'a> StepFn<'a, P, Reads::Values, O, E>,
    ) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        R: 'static,
        O: Serialize + 'static,
        E: Into<BoxError> + 'static,
        Reads: ReadList,
    {
        self.bindings.push(Binding::from_fn(job_type, step.into(), handler));
        self
    }

    /// Like [`EngineBuilder::bind`], for a type that implements [`TypedStep`].
    #[track_caller]
    pub fn bind_step<P, R, O, Reads>(
        mut self,
        job_type: JobType<P, R>,
        step: impl Into<StepSignature<O, Reads>>,
        handler: impl TypedStep<Input = Reads::Input<P>, Output = O>,
    ) -> Self
    where
        P: DeserializeOwned + Send + 'static,
        R: 'static,
        O: Serialize + 'static,
        Reads: ReadList,
    {
        self.bindings.push(Binding::from_step(job_type, step.into(), handler));
        self
    }

    /// Shares `state` with every handler and middleware, which borrow it with
    /// [`StepContext::get_state`](crate::StepContext::get_state). Replaces an earlier value of the
    /// same type.
    pub fn state(mut self, state: impl Send + Sync + 'static) -> Self {
        self.extensions.client.insert_state(state);
        self
    }

    /// Wraps every attempt in `middleware`. The one that is added first is outermost.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.extensions.middleware.push(Arc::new(middleware));
        self
    }

    /// Passes to `hook` each job that is submitted through the engine's client or spawned by one of
    /// its steps. Hooks run in the order in which they were added, in the submitter's task.
    ///
    /// An error rejects the whole submit with [`Error::Rejected`](crate::Error::Rejected). Schedule
    /// ticks, shards and follow-ups are not submits, and run no hook.
    pub fn submit_hook(
        mut self,
        hook: impl Fn(NewJob) -> Result<NewJob, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.extensions.client.add_submit_hook(hook);
        self
    }
}
