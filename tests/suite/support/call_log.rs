//! Records handler calls outside yyjob's tables, so that tests need not trust those tables.

use tokio::sync::watch;
use yyjob_core::{EngineBuilder, Outcome, StepContext};

/// An append-only list of entries, shared by its clones. Tests also use it to unblock handlers.
#[derive(Clone, Debug, Default)]
pub struct CallLog(watch::Sender<Vec<String>>);

impl CallLog {
    pub fn record(&self, entry: impl Into<String>) {
        self.0.send_modify(|entries| entries.push(entry.into()));
    }

    /// Records and returns `HANDLER KEY`, or `HANDLER` for a job without a key.
    pub(super) fn record_call(&self, handler: &str, ctx: &StepContext) -> String {
        let entry = ctx.key().map_or(handler.into(), |key| format!("{handler} {key}"));
        self.record(&entry);
        entry
    }

    pub fn entries(&self) -> Vec<String> {
        self.0.borrow().clone()
    }

    pub fn count(&self, entry: &str) -> usize {
        count_matches(&self.0.borrow(), entry)
    }

    /// Joins the names of the handlers that ran for the job with `key`, in order, with spaces.
    pub fn join_for_key(&self, key: &str) -> String {
        let suffix = format!(" {key}");
        let entries = self.entries();
        entries.iter().filter_map(|entry| entry.strip_suffix(&suffix)).collect::<Vec<_>>().join(" ")
    }

    /// Joins all entries with commas.
    pub fn join_all(&self) -> String {
        self.entries().join(", ")
    }

    /// Waits until `entry` has been recorded at least `count` times.
    pub async fn wait_for(&self, entry: &str, count: usize) {
        let mut receiver = self.0.subscribe();
        receiver.wait_for(|entries| count_matches(entries, entry) >= count).await.unwrap();
    }

    /// Registers a handler for each of `names` that records its call and succeeds.
    pub fn register_steps(&self, builder: EngineBuilder, names: &[&'static str]) -> EngineBuilder {
        names.iter().fold(builder, |builder, &name| {
            let calls = self.clone();
            builder.step_fn(name, move |ctx| {
                calls.record_call(name, &ctx);
                async { Outcome::done() }
            })
        })
    }
}

fn count_matches(entries: &[String], entry: &str) -> usize {
    entries.iter().filter(|recorded| *recorded == entry).count()
}
