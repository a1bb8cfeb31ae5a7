//! Detects that a live node makes no progress, and reports that in its health and in an alarm.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::Notify;
use yyjob_common::{
    model::{NewAlarm, limits},
    store::Store,
};

use super::{
    cluster::membership::Membership,
    health::{Health, HealthSource},
};
use crate::{Error, Fault, Result, alarm::AlarmKind};

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// More than twice the longest backoff between two tries of an operation.
const MIN_STALL_TIMEOUT: Duration = Duration::from_secs(3);
/// Lets a batch shrink after several timeouts before that counts as a stall.
const RESPONSE_TIMEOUTS_PER_STALL: u32 = 3;
const MAX_QUEUED_ALARMS: usize = 16;

pub(crate) struct ProgressMonitor {
    membership: Arc<Membership>,
    stall_timeout: Duration,
    operations: Mutex<Vec<Weak<Operation>>>,
    /// Each task that waits for a restart holds a clone.
    stopped_tasks: Arc<()>,
    /// The texts of the alarms that are not stored yet.
    queued_alarms: Mutex<Vec<String>>,
    alarm_queued: Notify,
}

/// A repeated operation on which the node's jobs depend.
pub(crate) struct Operation {
    /// Completes the sentence "the node has been unable to ...".
    description: &'static str,
    stall_timeout: Duration,
    /// `None` after a success.
    tries: Mutex<Option<UnsuccessfulTries>>,
}

struct UnsuccessfulTries {
    started_at: Instant,
    /// `None` while a try is in progress.
    failed_at: Option<Instant>,
    last_error: Option<Error>,
}

impl ProgressMonitor {
    pub fn new(store: &Store, membership: Arc<Membership>) -> Self {
        let response_timeouts = store.timeout().saturating_mul(RESPONSE_TIMEOUTS_PER_STALL);
        Self {
            stall_timeout: membership.timeout.max(response_timeouts).max(MIN_STALL_TIMEOUT),
            membership,
            operations: Mutex::default(),
            stopped_tasks: Arc::default(),
            queued_alarms: Mutex::default(),
            alarm_queued: Notify::new(),
        }
    }

    /// Monitors a new operation until it is dropped.
    pub fn register_operation(&self, description: &'static str) -> Arc<Operation> {
        let operation = Arc::new(Operation::new(description, self.stall_timeout));
        let mut operations = self.operations.lock();
        operations.retain(|operation| operation.strong_count() > 0);
        operations.push(Arc::downgrade(&operation));
        operation
    }

    /// Reports the node as stalled for `delay`, after which a task restarts.
    pub async fn delay_restart(&self, delay: Duration) {
        // A guard, because a reload may abort the task.
        let _guard = self.stopped_tasks.clone();
        tokio::time::sleep(delay).await;
    }

    /// Queues an alarm whose text is the node's name followed by `predicate`.
    pub fn queue_alarm(&self, predicate: &str) {
        let text = format!("node {} {predicate}", self.membership.name);
        let mut queued_alarms = self.queued_alarms.lock();
        if queued_alarms.len() < MAX_QUEUED_ALARMS {
            queued_alarms.push(limits::truncate(&text, limits::MAX_ERROR_BYTES));
            self.alarm_queued.notify_one();
        }
    }

    /// Stores the queued alarms. The cause of a stall may delay that too.
    pub async fn raise_alarms(self: Arc<Self>, store: Store) {
        loop {
            self.alarm_queued.notified().await;
            let texts = std::mem::take(&mut *self.queued_alarms.lock());
            for text in texts {
                let kind = AlarmKind::NodeStalled;
                let alarm = NewAlarm { kind, job_type: None, job: None, step: None, text };
                while let Err(error) = store.alarms().raise_alarm(alarm.clone()).await
                    && error.fault() != Some(Fault::InvalidData)
                {
                    tokio::time::sleep(CHECK_INTERVAL).await;
                }
            }
        }
    }

    /// Queues one alarm for each stall. It issues no queries, so the database cannot block it.
    pub async fn watch_operations(self: Arc<Self>, store: Store) {
        let mut was_stalled = false;
        loop {
            let slept_at = Instant::now();
            tokio::time::sleep(CHECK_INTERVAL).await;
            let now = Instant::now();
            // An outage has its own health value, and a suspended process has tried nothing.
            let is_interrupted = self.membership.get_health() != Health::Ok
                || now - slept_at > self.stall_timeout / 2;
            for operation in self.list_operations() {
                if let Some(tries) = &mut *operation.tries.lock() {
                    // Waiting for the write lock that a step holds is that step's progress.
                    if is_interrupted || tries.last_error.is_none() && store.is_step_writing() {
                        tries.started_at = now;
                    }
                }
            }
            let stall = self.find_stall(now);
            let is_new_stall = !std::mem::replace(&mut was_stalled, stall.is_some());
            if is_new_stall && let Some(stall) = stall {
                self.queue_alarm(&stall);
                tracing::error!(node = %self.membership.name, "the node {stall}");
            }
        }
    }

    fn list_operations(&self) -> Vec<Arc<Operation>> {
        self.operations.lock().iter().filter_map(Weak::upgrade).collect()
    }

    fn find_stall(&self, now: Instant) -> Option<String> {
        self.list_operations().iter().find_map(|operation| operation.describe_stall(now))
    }
}

impl HealthSource for ProgressMonitor {
    fn get_health(&self) -> Health {
        let is_stalled = || {
            Arc::strong_count(&self.stopped_tasks) > 1 || self.find_stall(Instant::now()).is_some()
        };
        match self.membership.get_health() {
            Health::Ok if is_stalled() => Health::Stalled,
            health => health,
        }
    }
}

impl Operation {
    fn new(description: &'static str, stall_timeout: Duration) -> Self {
        Self { description, stall_timeout, tries: Mutex::default() }
    }

    /// Awaits one try of the operation, and records its result.
    pub async fn track<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        self.begin_try(Instant::now());
        let result = future.await;
        match &result {
            Ok(_) => self.reset(),
            Err(error) => self.record_failure(error, Instant::now()),
        }
        result
    }

    pub fn begin_try(&self, now: Instant) {
        let mut tries = self.tries.lock();
        match &mut *tries {
            Some(tries) if !self.is_abandoned(tries, now) => tries.failed_at = None,
            _ => {
                *tries =
                    Some(UnsuccessfulTries { started_at: now, failed_at: None, last_error: None })
            }
        }
    }

    /// Forgets all tries, as after a success.
    pub fn reset(&self) {
        *self.tries.lock() = None;
    }

    pub fn record_failure(&self, error: &Error, now: Instant) {
        if let Some(tries) = &mut *self.tries.lock() {
            tries.failed_at = Some(now);
            tries.last_error = Some(error.clone());
        }
    }

    /// Whether the operation is no longer retried, for example because another node did the work.
    fn is_abandoned(&self, tries: &UnsuccessfulTries, now: Instant) -> bool {
        tries.failed_at.is_some_and(|at| now.saturating_duration_since(at) > self.stall_timeout / 2)
    }

    fn describe_stall(&self, now: Instant) -> Option<String> {
        let guard = self.tries.lock();
        let tries = guard.as_ref().filter(|tries| !self.is_abandoned(tries, now))?;
        let duration = tries.failed_at.unwrap_or(now).saturating_duration_since(tries.started_at);
        (duration >= self.stall_timeout).then(|| {
            let cause = tries.last_error.as_ref().map_or("no response".into(), Error::to_string);
            format!("has been unable to {} for {} s: {cause}", self.description, duration.as_secs())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn fail_at(operation: &Operation, now: Instant) {
        operation.begin_try(now);
        operation.record_failure(&Error::Invalid("rejected".into()), now);
    }

    #[test]
    fn try_that_never_returns_is_a_stall() {
        let operation = Operation::new("poll", SECOND * 30);
        let start = Instant::now();
        operation.begin_try(start);
        assert_eq!(operation.describe_stall(start + SECOND * 29), None);
        let stall = operation.describe_stall(start + SECOND * 30);
        assert_eq!(stall.as_deref(), Some("has been unable to poll for 30 s: no response"));
        operation.reset();
        assert_eq!(operation.describe_stall(start + SECOND * 30), None);
    }

    #[test]
    fn failures_are_a_stall_only_while_they_are_retried() {
        let operation = Operation::new("poll", SECOND * 30);
        let start = Instant::now();
        for seconds in [0, 10, 20, 30] {
            assert_eq!(operation.describe_stall(start + SECOND * seconds), None);
            fail_at(&operation, start + SECOND * seconds);
        }
        let stall = operation.describe_stall(start + SECOND * 31);
        assert_eq!(stall.as_deref(), Some("has been unable to poll for 30 s: rejected"));

        assert_eq!(operation.describe_stall(start + SECOND * 50), None);
        fail_at(&operation, start + SECOND * 50);
        assert_eq!(operation.describe_stall(start + SECOND * 50), None);
    }
}
