//! The registered handlers of a node, and their lifecycle hooks.

use std::collections::BTreeMap;

use crate::{Error, Result, Step, step::Handler};

/// Handlers by name.
pub(crate) type Handlers = BTreeMap<String, Handler>;

/// Indexes `registered` by name, and rejects duplicate names.
pub(super) fn index_handlers(registered: Vec<(String, Handler)>) -> Result<Handlers> {
    let mut handlers = BTreeMap::new();
    for (name, handler) in registered {
        if handlers.insert(name.clone(), handler).is_some() {
            return Err(Error::Config(format!(
                "two steps are registered as {name:?}; give each a unique name"
            )));
        }
    }
    Ok(handlers)
}

/// Runs the `init` hooks. If one fails, the handlers initialized before it are destroyed.
pub(super) async fn init_handlers(handlers: &Handlers) -> Result<()> {
    let mut initialized: Vec<&dyn Step> = Vec::new();
    for (name, handler) in handlers {
        for step in &handler.hooks {
            if let Err(error) = step.init().await {
                for step in initialized {
                    step.destroy().await;
                }
                return Err(Error::Config(format!(
                    "the init hook of step {name:?} failed: {}",
                    error.message()
                )));
            }
            initialized.push(&**step);
        }
    }
    Ok(())
}

/// Runs the `destroy` hooks.
pub(super) async fn destroy_handlers(handlers: impl Iterator<Item = &Handler>) {
    for handler in handlers {
        for step in &handler.hooks {
            step.destroy().await;
        }
    }
}
