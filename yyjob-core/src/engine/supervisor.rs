//! Connects a node's components, owns its background tasks, and stops them in order.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use yyjob_common::store::Store;

use super::{
    alarms::monitor_unrunnable_jobs,
    cluster::{heartbeat::Heartbeat, membership::Membership, takeover},
    dispatch::{dispatcher::Dispatcher, inbox::Inbox, notifier::EngineNotifier},
    extensions::Extensions,
    handlers::{Handlers, destroy_handlers},
    maintenance::{bulk_actions, queue_sweep, statistics},
    metrics::Telemetry,
    node_config::{NodeConfig, Registry},
    progress::ProgressMonitor,
    reload::Reloader,
    scheduler::Scheduler,
    task_context::TaskContext,
    tasks::TaskSet,
    worker::{WorkerContext, WorkerPools, attempt::StopReason, log_flush, watchdog},
};
use crate::{Client, step::Redactor};

/// The timeout of each final write of a shutdown: the last results, and then the deregistration.
const FINAL_WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping the supervisor aborts all tasks and attempts without writing their results.
pub(super) struct Supervisor {
    pub node: TaskContext,
    pub reloader: Arc<Reloader>,
    /// The tasks that outlast a reload.
    tasks: TaskSet,
    /// The handlers whose `init` hooks have run.
    handlers: Arc<Handlers>,
}

impl Supervisor {
    /// Creates a worker pool for each module of `config`. Nothing is claimed yet.
    pub fn new(
        store: Store,
        membership: Arc<Membership>,
        registry: Registry,
        config: Arc<NodeConfig>,
        telemetry: Arc<Telemetry>,
        extensions: Extensions,
    ) -> Self {
        let inbox = Arc::new(Inbox::default());
        let notifier =
            Arc::new(EngineNotifier::new(store.clone(), membership.clone(), inbox.clone()));
        let client =
            Client::new(store.clone(), Some(notifier.clone())).with_extensions(extensions.client);
        #[cfg(feature = "xxl-job")]
        client.set_executor_groups(config.executor_groups.clone());
        let handlers = Arc::new(config.handlers.clone());
        let context = WorkerContext {
            store: store.clone(),
            client: client.clone(),
            membership: membership.clone(),
            inbox: inbox.clone(),
            handlers: handlers.clone(),
            middleware: extensions.middleware,
            telemetry,
            redactor: Arc::new(Redactor::from_secret_values(&config.secrets)),
        };
        let pools = Arc::new(WorkerPools::new(context, &config.modules));
        notifier.attach_pools(&pools);
        let progress = Arc::new(ProgressMonitor::new(&store, membership.clone()));
        let tasks = TaskSet::new(progress.clone());
        let node = TaskContext { store, client, membership, inbox, pools, progress };
        let reloader = Arc::new(Reloader::new(node.clone(), registry, config));
        Self { node, reloader, tasks, handlers }
    }

    /// Spawns the tasks that create and claim jobs, supervise attempts and maintain cluster membership.
    pub fn spawn_job_tasks(&mut self, heartbeat: Heartbeat, scheduler: &Arc<Scheduler>) {
        let context = self.node.clone();
        let TaskContext { store, client, membership, inbox, pools, progress } = context.clone();
        let dispatcher = Dispatcher::new(&store, membership, inbox, pools, client, progress);
        let tasks = &mut self.tasks;
        tasks.spawn_stateful("heartbeat", heartbeat, |mut task| async move { task.run().await });
        tasks.spawn_stateful("dispatcher", dispatcher, |mut task| async move { task.run().await });
        tasks.spawn("watchdog", context.clone(), |node| {
            watchdog::run_watchdog(node.store, node.membership, node.inbox, node.pools)
        });
        tasks.spawn("log flush", context.clone(), |node| {
            log_flush::flush_logs(node.store, node.pools)
        });
        tasks.spawn("takeover", context.clone(), |node| {
            takeover::take_over_lost_jobs(node.store, node.membership, node.client)
        });
        tasks.spawn("run-time job types", self.reloader.clone(), Reloader::watch_runtime_types);
        tasks.spawn("queue sweep", context.clone(), |node| {
            queue_sweep::run_sweeps(node.store, node.membership.id, node.inbox)
        });
        if self.node.store.schema().has_lagging_statistics() {
            tasks.spawn("statistics", self.node.store.clone(), statistics::refresh_statistics);
        }
        tasks.spawn("bulk actions", self.node.client.clone(), bulk_actions::maintain_bulk_actions);
        tasks.spawn("scheduler", scheduler.clone(), Scheduler::run);
        tasks.spawn("lock repair", scheduler.clone(), Scheduler::run_lock_repairs);
        tasks.spawn("unrunnable job monitor", self.node.store.clone(), monitor_unrunnable_jobs);
        tasks.spawn("progress monitor", context.clone(), |node| {
            node.progress.watch_operations(node.store)
        });
        tasks.spawn("stall alarms", context, |node| node.progress.raise_alarms(node.store));
    }

    pub async fn shutdown(mut self, drain_timeout: Duration) {
        let membership = self.node.membership.clone();
        self.begin_draining();
        if timeout(drain_timeout, self.node.inbox.wait_until_idle()).await.is_err() {
            for attempt in self.node.pools.list_attempts() {
                attempt.stop(StopReason::Shutdown);
            }
            let release_timeout = membership.grace_period() + FINAL_WRITE_TIMEOUT;
            if timeout(release_timeout, self.node.inbox.wait_until_idle()).await.is_err() {
                tracing::warn!(node = %membership.name, "timed out releasing claims at shutdown; other nodes will take over the jobs");
            }
        }
        self.tasks.shutdown().await;
        if let Some(mut tasks) = self.reloader.take_tasks() {
            tasks.shutdown().await;
        }
        self.abort();
        let deregistration = self.node.store.nodes().deregister_node(membership.id);
        if !matches!(timeout(FINAL_WRITE_TIMEOUT, deregistration).await, Ok(Ok(()))) {
            tracing::warn!(node = %membership.name, "node deregistration failed; other nodes will declare it lost");
        }
        destroy_handlers(self.handlers.values()).await;
        self.node.store.disconnect_or_warn().await;
    }

    fn begin_draining(&self) {
        self.reloader.cancel_reloads();
        self.node.membership.mark_draining();
        for pool in self.node.pools.iter() {
            self.node.inbox.release_unstarted(pool.take_queued_jobs(|_| true));
        }
    }

    fn abort(&mut self) {
        // An aborted dispatcher runs until it next yields, and must write no result for the attempts
        // that are killed below.
        self.node.inbox.close();
        self.tasks.abort_all();
        drop(self.reloader.take_tasks());
        self.begin_draining();
        for pool in self.node.pools.iter() {
            pool.close();
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.abort();
    }
}
