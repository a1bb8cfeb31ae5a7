//! Runs one chaos test: releases the transfers in groups of batches, and injects a fault into each.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
    task::JoinSet,
};
use yyjob_core::{ActionKind, Client, State};

use crate::{
    backlog::Backlog,
    bank::{
        accounts, build_database,
        event_log::{Event, EventLog, wait_for_event},
        node::NODE_TIMEOUT,
        retry_until_ok,
        sql::Pool,
        transfer::{self, BATCH_SIZE, Operation, Step, Transfer, Workload},
    },
    checker,
    clock::DatabaseClock,
    cluster::{Cluster, EXECUTOR_SLOT, OPERATOR_SLOT, PRODUCER_SLOT},
    faults::{self, Fault, FaultTarget, Injection, PlannedFault},
    features::{Defect, Deployment, Version2},
    mssql::MssqlDatabase,
    operator::{ActionResult, OperatorSimulator},
    report,
    server::{DatabaseKind, Server},
    storage,
    table_lock::lock_table,
    upgrade::{self, Deploy},
};

/// A run fails if the event log receives no event for this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, clap::Args)]
pub struct RunOptions {
    /// The minimum number of jobs.
    #[arg(long, default_value_t = 100_000)]
    pub jobs: u32,
    /// The number of faults to inject, not counting operator actions.
    #[arg(long, default_value_t = 200)]
    pub faults: usize,
    /// Determines the transfers and the order of the faults. Timing still varies.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// The timeout of a run, in seconds. Default: 1,800 for each 100,000 jobs or part thereof.
    #[arg(long)]
    pub time_limit: Option<u64>,
    /// Start on release 0.1, and upgrade during the first third of the jobs. `tests/released/build`
    /// prints the executable's path.
    #[arg(long, value_name = "EXECUTABLE")]
    pub released: Option<PathBuf>,
    /// Misconfigure the nodes, to see the checker fail.
    #[arg(long)]
    pub defect: Option<Defect>,
}

impl RunOptions {
    pub fn get_first_deployment(&self) -> Deployment {
        if self.released.is_some() { Deployment::Released } else { Deployment::Current }
    }

    pub fn get_workload(&self) -> Workload {
        let first_v2_batch = if self.released.is_some() { self.jobs / 3 / BATCH_SIZE } else { 0 };
        Workload { seed: self.seed, first_v2_batch }
    }
}

pub type Counts = BTreeMap<String, usize>;

struct Driver {
    options: RunOptions,
    cluster: Arc<Cluster>,
    operator: OperatorSimulator,
    event_log: watch::Receiver<EventLog>,
    fault_counts: Mutex<Counts>,
    action_counts: Mutex<Counts>,
    deploy_counts: Mutex<Counts>,
    remaining_deploys: Mutex<VecDeque<Deploy>>,
    /// The number of operator tasks in progress.
    pending_task_count: watch::Sender<usize>,
}

pub async fn run_test(kind: DatabaseKind, options: &RunOptions) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let clock = Arc::new(DatabaseClock::new()?);
    let mssql_database = (kind == DatabaseKind::Mssql).then(MssqlDatabase::create).transpose()?;
    let server = Arc::new(match &mssql_database {
        Some(database) => Server::from_mssql_url(database.get_url())?,
        None => Server::start(kind, clock.list_variables("YYJOB_SERVERS_PRELOAD"))?,
    });
    let started_at = Instant::now();
    let db = Pool::connect(&server.url).await?;
    accounts::create_tables(&db).await?;
    let (pipe, mut event_log) = EventLog::open()?;
    let cluster = Cluster::start(
        server.clone(),
        clock.clone(),
        options.clone(),
        pipe.try_clone()?,
        event_log.clone(),
    );
    let cluster = Arc::new(cluster.await?);
    let workload = options.get_workload();
    let deploys = match options.released {
        Some(_) => upgrade::plan_deploys(workload.first_v2_batch),
        None => vec![Deploy { slot: OPERATOR_SLOT, deployment: Deployment::Current, batch: 0 }],
    };
    let driver = Driver {
        options: options.clone(),
        operator: OperatorSimulator::new(pipe),
        cluster,
        event_log: event_log.clone(),
        fault_counts: Mutex::default(),
        action_counts: Mutex::default(),
        deploy_counts: Mutex::default(),
        remaining_deploys: Mutex::new(deploys.into()),
        pending_task_count: watch::Sender::new(0),
    };

    let time_limit = options.time_limit.unwrap_or(1800 * u64::from(options.jobs.div_ceil(100_000)));
    let mut active_faults = JoinSet::new();
    let result = tokio::select! {
        result = driver.run_workload(&mut active_faults) => result,
        result = driver.run_operator_tasks() => result,
        () = driver.wait_for_inactivity(STALL_TIMEOUT) => {
            Err(anyhow!("no event was logged for {STALL_TIMEOUT:?}"))
        }
        () = tokio::time::sleep(Duration::from_secs(time_limit)) => {
            Err(anyhow!("timed out after {time_limit} s"))
        }
        _ = interrupt.recv() => Err(anyhow!("received SIGINT")),
        _ = terminate.recv() => Err(anyhow!("received SIGTERM")),
    };
    active_faults.shutdown().await;
    let result = result.and(driver.cluster.stop().await);
    let fault_counts = driver.fault_counts.lock().clone();
    let action_counts = driver.action_counts.lock().clone();
    let deploy_counts = driver.deploy_counts.lock().clone();
    drop(driver);
    while event_log.changed().await.is_ok() {}

    println!("{kind}, seed {}: {:.0?}", options.seed, started_at.elapsed());
    if let Err(error) = &result {
        println!("  NOT FINISHED, so transfers that were in progress count as lost: {error}");
    }
    report::print_counts("faults injected", &fault_counts);
    report::print_counts("processes upgraded", &deploy_counts);
    report::print_counts("operator actions", &action_counts);
    let db = Pool::connect(&server.url).await?;
    let accounts = accounts::read_accounts(&db).await?;
    let event_log = event_log.borrow();
    let events = &event_log.events;
    let mut findings = checker::check_invariants(&accounts, events);
    let features = Version2 { deployment: Deployment::Compatible, defect: None };
    let client = Client::connect(build_database(&server.url, features)).await?;
    storage::check_storage(&db, workload, events, &mut findings).await?;
    report::print_jobs(&client, events).await?;
    report::print_runs(events);
    report::print_findings(&findings, events);
    result?;
    ensure!(findings.violations.is_empty(), "invariants were violated on {kind}");
    Ok(())
}

impl Driver {
    /// Resolves once every fault has been injected and every job has ended.
    async fn run_workload(&self, active_faults: &mut JoinSet<Result<Injection>>) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(self.options.seed);
        let batch_count = self.count_batches();
        let plan =
            faults::plan_faults(self.cluster.server().kind, self.options.faults, &mut random);
        let mut backlog = Backlog::new(self.event_log.clone());
        for (index, planned) in plan.iter().enumerate() {
            backlog.wait_until_bounded().await?;
            loop {
                let remaining = batch_count - self.cluster.released_batch_count();
                let group_size = (remaining / (plan.len() - index + 1) as u32).max(2);
                ensure!(
                    group_size <= remaining,
                    "--jobs={} is too small for --faults={}",
                    self.options.jobs,
                    self.options.faults
                );
                let injection = self
                    .inject_when_active(*planned, group_size, &mut random.fork(), active_faults)
                    .await?;
                if injection == Injection::Applied {
                    break;
                }
            }
            let label = format!("{}: {}", planned.target, planned.fault);
            *self.fault_counts.lock().entry(label).or_default() += 1;
            while let Some(result) = active_faults.try_join_next() {
                result??;
            }
        }
        self.release_batches(batch_count).await?;
        while let Some(result) = active_faults.join_next().await {
            result??;
        }
        self.event_log
            .clone()
            .wait_for(|event_log| event_log.acknowledged_batch_count >= batch_count)
            .await?;
        // An operator task can reopen a job, so none may run before or during the count.
        let client = self.operator.wait_for_client().await;
        let mut pending_task_count = self.pending_task_count.subscribe();
        loop {
            // Counting a large backlog repeatedly would slow its drain.
            self.wait_for_inactivity(Duration::from_millis(500)).await;
            pending_task_count.wait_for(|count| *count == 0).await?;
            let stats = retry_until_ok(|| client.stats()).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
            let has_ended = stats.iter().all(|(state, count)| state.is_ended() || *count == 0);
            if has_ended && !pending_task_count.has_changed()? {
                ensure!(stats.get(&State::Closed) <= Some(&0), "a closed job was not reopened");
                return Ok(());
            }
        }
    }

    /// Allows the producer to submit `batch_count` batches in total, and performs each deploy on
    /// the way while the batches before it are in progress.
    async fn release_batches(&self, batch_count: u32) -> Result<()> {
        let take_due_deploy =
            || self.remaining_deploys.lock().pop_front_if(|deploy| deploy.batch < batch_count);
        while let Some(Deploy { slot, deployment, batch }) = take_due_deploy() {
            self.cluster.release_batches(batch).await?;
            let mut event_log = self.event_log.clone();
            event_log
                .wait_for(|log| log.acknowledged_batch_count >= batch.saturating_sub(1))
                .await?;
            tracing::info!(slot, %deployment, "deploying");
            if slot == OPERATOR_SLOT {
                self.operator.connect(self.cluster.get_url(slot), deployment).await;
            } else {
                self.cluster.redeploy_process(slot, deployment).await?;
                *self.deploy_counts.lock().entry(format!("to {deployment}")).or_default() += 1;
            }
        }
        self.cluster.release_batches(batch_count).await
    }

    /// Returns the batch count for `--jobs`, plus 1% for child jobs that operator actions prevent.
    fn count_batches(&self) -> u32 {
        let mut transfer_count = 0;
        let mut job_count = 0;
        while job_count < self.options.jobs + self.options.jobs / 100 {
            job_count += Transfer::new(self.options.get_workload(), transfer_count).count_jobs();
            transfer_count += 1;
        }
        transfer_count.div_ceil(BATCH_SIZE)
    }

    /// Releases `group_size` batches, and injects `fault` as soon as `target` reports activity.
    async fn inject_when_active(
        &self,
        PlannedFault { target, fault }: PlannedFault,
        group_size: u32,
        random: &mut fastrand::Rng,
        active_faults: &mut JoinSet<Result<Injection>>,
    ) -> Result<Injection> {
        let cluster = self.cluster.clone();
        let mut event_log = self.event_log.clone();
        let first_batch = cluster.released_batch_count();
        let mut next_index = event_log.borrow().events.len();
        self.release_batches(first_batch + group_size).await?;
        let trigger_transfer = first_batch * BATCH_SIZE + random.u32(..group_size * BATCH_SIZE / 3);
        let slot = wait_for_event(&mut event_log, &mut next_index, |event| match event {
            Event::Acknowledged(..) if target == FaultTarget::Producer => Some(PRODUCER_SLOT),
            Event::RunStarted { .. } if target == FaultTarget::Executor => Some(EXECUTOR_SLOT),
            Event::AttemptStarted(attempt) if attempt.transfer.number >= trigger_transfer => {
                match target {
                    FaultTarget::Operator => Some(OPERATOR_SLOT),
                    FaultTarget::Producer | FaultTarget::Executor => None,
                    _ => Some(attempt.node_index).filter(|index| cluster.is_healthy(*index)),
                }
            }
            _ => None,
        });
        let slot = tokio::select! {
            slot = slot => slot?,
            // Nodes that still had an earlier fault in progress may have run the whole group.
            () = self.wait_for_inactivity(NODE_TIMEOUT * 3) => return Ok(Injection::Missed),
        };
        // Ranges from too short for a takeover to long enough for another node to finish the job.
        let duration = NODE_TIMEOUT.mul_f64(0.5 + 1.5 * random.f64());
        tracing::info!(%target, slot, %fault, ?duration, "injecting a fault");
        match fault {
            Fault::JumpClock => {
                active_faults.spawn(async move { cluster.jump_clock().await });
                Ok(Injection::Applied)
            }
            Fault::LockTable => {
                // The request for the lock can be a deadlock victim.
                let release = retry_until_ok(|| lock_table(cluster.server(), duration)).await;
                active_faults.spawn(release.map(|()| Ok(Injection::Applied)));
                Ok(Injection::Applied)
            }
            _ if target == FaultTarget::Database => {
                cluster.crash_database().await.map(|()| Injection::Applied)
            }
            Fault::Freeze | Fault::Blackhole | Fault::SlowLink | Fault::Terminate => {
                active_faults
                    .spawn(async move { cluster.inject_fault(slot, fault, duration).await });
                Ok(Injection::Applied)
            }
            _ => cluster.inject_fault(slot, fault, duration).await,
        }
    }

    /// Runs the operator tasks that logged attempts trigger. Returns only on an error.
    async fn run_operator_tasks(&self) -> Result<()> {
        let mut event_log = self.event_log.clone();
        let mut next_index = 0;
        let mut seen = HashSet::new();
        let mut tasks = FuturesUnordered::new();
        loop {
            let select_task = |event: &Event| {
                let Event::AttemptStarted(attempt) = event else { return None };
                let task = Task::for_operation(&attempt.transfer, attempt.operation)?;
                seen.insert((attempt.transfer.number, attempt.operation))
                    .then_some((attempt.transfer, task))
            };
            tokio::select! {
                found = wait_for_event(&mut event_log, &mut next_index, select_task) => {
                    let (transfer, task) = found?;
                    tasks.push(self.run_task(transfer, task));
                }
                Some(result) = tasks.next() => result?,
            }
            self.pending_task_count.send_replace(tasks.len());
        }
    }

    async fn run_task(&self, transfer: Transfer, task: Task) -> Result<()> {
        let Task::Act(action) = task else { return self.operator.approve(transfer).await };
        let result = match action {
            ActionKind::Skip => self.operator.skip_screening(transfer).await?,
            ActionKind::Delete => self.operator.delete_statement(transfer).await?,
            _ => self.operator.intervene(transfer, action).await?,
        };
        *self.action_counts.lock().entry(action.to_string()).or_default() +=
            usize::from(result == ActionResult::Applied);
        Ok(())
    }

    /// Resolves once the event log has received no event for `duration`.
    async fn wait_for_inactivity(&self, duration: Duration) {
        let mut event_log = self.event_log.clone();
        while let Ok(Ok(())) = tokio::time::timeout(duration, event_log.changed()).await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

#[derive(Clone, Copy)]
enum Task {
    Approve,
    Act(ActionKind),
}

impl Task {
    /// Returns the task that the start of `operation` triggers, if any.
    fn for_operation(transfer: &Transfer, operation: Operation) -> Option<Self> {
        match operation {
            Operation::Do(Step::Approve) if transfer.kind == transfer::Kind::Approved => {
                Some(Self::Approve)
            }
            Operation::Do(Step::Screen) => Some(Self::Act(ActionKind::Skip)),
            Operation::Do(Step::Archive) => Some(Self::Act(ActionKind::Delete)),
            _ => transfer.get_intervention(operation).map(Self::Act),
        }
    }
}
