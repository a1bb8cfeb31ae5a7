//! What an application attaches to a client: shared state and submit hooks.

use std::{
    any::{Any, TypeId, type_name},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Client, NewJob};
use crate::{BoxError, Error, Result};

type SubmitHook = Arc<dyn Fn(NewJob) -> Result<NewJob, BoxError> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct ClientExtensions {
    state: BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>,
    state_type_names: BTreeSet<&'static str>,
    submit_hooks: Vec<SubmitHook>,
}

impl ClientExtensions {
    pub fn insert_state<T: Any + Send + Sync>(&mut self, state: T) {
        self.state.insert(TypeId::of::<T>(), Arc::new(state));
        self.state_type_names.insert(type_name::<T>());
    }

    pub fn add_submit_hook(
        &mut self,
        hook: impl Fn(NewJob) -> Result<NewJob, BoxError> + Send + Sync + 'static,
    ) {
        self.submit_hooks.push(Arc::new(hook));
    }
}

impl Client {
    /// Returns a client that passes each job to `hook` before it is validated, after any earlier
    /// hooks. Existing clones are not affected. For an engine's client, use
    /// [`EngineBuilder::submit_hook`](crate::EngineBuilder::submit_hook).
    ///
    /// An error rejects the whole submit with [`Error::Rejected`].
    #[must_use]
    pub fn with_submit_hook(
        self,
        hook: impl Fn(NewJob) -> Result<NewJob, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let mut extensions = self.extensions.as_deref().cloned().unwrap_or_default();
        extensions.add_submit_hook(hook);
        self.with_extensions(extensions)
    }

    pub(crate) fn with_extensions(self, extensions: ClientExtensions) -> Self {
        let is_empty = extensions.state.is_empty() && extensions.submit_hooks.is_empty();
        Self { extensions: (!is_empty).then(|| Arc::new(extensions)), ..self }
    }

    pub(crate) fn without_extensions(self) -> Self {
        Self { extensions: None, ..self }
    }

    pub(crate) fn get_state<T: Any>(&self) -> Result<&T> {
        let state = self.extensions.as_ref().and_then(|all| all.state.get(&TypeId::of::<T>()));
        state.and_then(|state| state.downcast_ref()).ok_or_else(|| {
            let type_names: Vec<String> = (self.extensions.iter())
                .flat_map(|extensions| &extensions.state_type_names)
                .map(|name| format!("`{name}`"))
                .collect();
            let registered =
                if type_names.is_empty() { "none".to_owned() } else { type_names.join(", ") };
            Error::Config(format!(
                "no state of type `{}` is registered (registered types: {registered}); \
                 add `.state(..)` to the builder",
                type_name::<T>()
            ))
        })
    }

    pub(super) fn run_submit_hooks(&self, mut job: NewJob) -> Result<NewJob> {
        for hook in self.extensions.iter().flat_map(|extensions| &extensions.submit_hooks) {
            let job_type = job.job_type().clone();
            job = hook(job).map_err(|cause| Error::Rejected { job_type, cause: cause.into() })?;
        }
        Ok(job)
    }
}
