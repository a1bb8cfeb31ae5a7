//! Runs a node's background tasks, and restarts one that panics.

use std::{
    any::Any,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    task::JoinSet,
};

use super::progress::ProgressMonitor;

/// The delay before a restart. It doubles with each consecutive panic, up to `MAX_RESTART_DELAY`.
const MIN_RESTART_DELAY: Duration = Duration::from_millis(10);
const MAX_RESTART_DELAY: Duration = Duration::from_secs(10);
/// A panic after a task has run for this long is not consecutive, and raises a new alarm.
const STABLE_PERIOD: Duration = Duration::from_secs(3600);

/// Dropping the set aborts its tasks.
pub(crate) struct TaskSet {
    tasks: JoinSet<()>,
    progress: Arc<ProgressMonitor>,
}

impl TaskSet {
    pub fn new(progress: Arc<ProgressMonitor>) -> Self {
        Self { tasks: JoinSet::new(), progress }
    }

    /// Runs `run` on a clone of `state`, and again on a new clone after each panic.
    pub fn spawn<S: Clone + Send + 'static, F: Future<Output = ()> + Send + 'static>(
        &mut self,
        name: &'static str,
        state: S,
        run: impl FnOnce(S) -> F + Clone + Send + 'static,
    ) {
        let progress = self.progress.clone();
        self.tasks.spawn(async move {
            let mut delay = MIN_RESTART_DELAY;
            loop {
                let started_at = Instant::now();
                let task = run.clone()(state.clone());
                let Err(panic) = AssertUnwindSafe(task).catch_unwind().await else { return };
                if started_at.elapsed() >= STABLE_PERIOD {
                    delay = MIN_RESTART_DELAY;
                }
                if delay == MIN_RESTART_DELAY {
                    let message = get_panic_message(&*panic);
                    progress.queue_alarm(&format!("restarts its {name} after a panic: {message}"));
                }
                progress.delay_restart(delay).await;
                delay = (delay * 2).min(MAX_RESTART_DELAY);
            }
        });
    }

    /// Like [`TaskSet::spawn`], for a `state` that must outlast a panic.
    pub fn spawn_stateful<S: Send + 'static, F: Future<Output = ()> + Send + 'static>(
        &mut self,
        name: &'static str,
        state: S,
        run: impl FnOnce(OwnedMutexGuard<S>) -> F + Clone + Send + 'static,
    ) {
        let state = Arc::new(Mutex::new(state));
        self.spawn(name, state, |state| async move { run(state.lock_owned().await).await });
    }

    pub fn abort_all(&mut self) {
        self.tasks.abort_all();
    }

    /// Aborts all tasks, and waits until they have stopped.
    pub async fn shutdown(&mut self) {
        self.tasks.shutdown().await;
    }
}

pub(crate) fn get_panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("(no message)")
}
