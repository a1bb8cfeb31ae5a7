//! Registers typed handlers under the handler names that the config gives their steps.

mod check;
mod reads;
mod site;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use yyjob_common::model::{HandlerScopes, JobTypeId};

use super::handlers::Handlers;
use crate::{
    Outcome, Result, StepContext,
    config::ResolvedConfig,
    step::{Handler, typed::Binding},
};

/// Checks `bindings` against `config`, and adds those of `modules` to `handlers`. Returns the job
/// types of each handler name that only typed handlers have.
pub(super) fn add_typed_handlers(
    handlers: &mut Handlers,
    bindings: &[Binding],
    config: &ResolvedConfig,
    modules: &BTreeSet<String>,
) -> Result<HandlerScopes> {
    let mut bindings_by_name: BTreeMap<&str, Vec<&Binding>> = BTreeMap::new();
    for binding in bindings {
        let name = check::find_handler_name(binding, config)?;
        if modules.contains(&binding.job_type.module) {
            bindings_by_name.entry(name).or_default().push(binding);
        }
    }
    check::check_bindings(bindings, config)?;
    let typed_names = bindings_by_name.keys().copied().collect();
    check::check_steps_are_bound(bindings, &typed_names, handlers, config, modules)?;

    let mut scopes = HandlerScopes::new();
    for (name, bindings) in bindings_by_name {
        let untyped = handlers.remove(name);
        if untyped.is_none() {
            let job_types = bindings.iter().map(|binding| JobTypeId::of(&binding.job_type));
            scopes.insert(name.to_owned(), job_types.collect());
        }
        handlers.insert(name.to_owned(), HandlerGroup::new(&bindings, untyped).into_handler());
    }
    Ok(scopes)
}

/// The handlers that share a name, such as those of the steps `notify` of two job types.
struct HandlerGroup {
    typed: Vec<(JobTypeId, Binding)>,
    untyped: Option<Handler>,
}

impl HandlerGroup {
    fn new(bindings: &[&Binding], untyped: Option<Handler>) -> Self {
        let to_entry = |&binding: &&Binding| (JobTypeId::of(&binding.job_type), binding.clone());
        Self { typed: bindings.iter().map(to_entry).collect(), untyped }
    }

    fn into_handler(self) -> Handler {
        let members = self.typed.iter().map(|(_, binding)| &binding.handler).chain(&self.untyped);
        let hooks = members.flat_map(|handler| handler.hooks.clone()).collect();
        let run = Arc::new(move |ctx: StepContext| match self.select_handler(&ctx) {
            Some(handler) => (handler.run)(ctx),
            None => Box::pin(std::future::ready(Outcome::give_up(format!(
                "no typed handler is bound to step {:?} of {} on this node",
                ctx.step(),
                ctx.job_type()
            )))),
        });
        Handler { run, hooks }
    }

    /// A job keeps the steps that it was submitted with, so its step may since have been renamed.
    /// The handler name then identifies the binding, if only one of the job type has that name.
    fn select_handler(&self, ctx: &StepContext) -> Option<&Handler> {
        let expected = (ctx.job_type_id(), ctx.direction());
        let mut candidates = (self.typed.iter())
            .filter(|(job_type, binding)| (*job_type, binding.direction) == expected)
            .map(|(_, binding)| binding);
        if let Some(binding) = candidates.clone().find(|binding| binding.code == ctx.step()) {
            return Some(&binding.handler);
        }
        match (&self.untyped, candidates.next(), candidates.next()) {
            (None, Some(binding), None) => Some(&binding.handler),
            (untyped, ..) => untyped.as_ref(),
        }
    }
}
