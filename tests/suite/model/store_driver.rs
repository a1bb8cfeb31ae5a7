//! Calls the real store as an engine would, but one operation at a time.

use std::time::Duration;

use yyjob_common::{
    model::{
        AttemptOutcome, AttemptResult, JobInput, JobMetadata, JobRecord, JobTypeName, NodeId,
        NodeProfile, Submission,
    },
    store::{
        ClaimBudget, ClaimRequest, ClaimedJob, Completion, DispatchResult, LossDeclaration,
        NodeStatus, PollResult, ReadyQueue, RecordSource, Store, SubmitBatch,
    },
};
use yyjob_core::{
    Client, Database, Fault, JobId, State,
    config::{JobConfig, OnFailure, StepConfig},
    testing::ManualClock,
};

use super::reference::{JobKind, JobSpec, LOCK_TIME, MAX_PARCEL_CONCURRENCY, RETRY_DELAYS};
use crate::support::{TestDb, build_shop_config};

pub const JOB_KINDS: [JobKind; 4] =
    [JobKind::Order, JobKind::Bundle, JobKind::Parcel, JobKind::Receipt];

pub struct StoreDriver {
    pub db: TestDb,
    pub store: Store,
    pub client: Client,
    pub clock: ManualClock,
}

pub fn get_type_name(kind: JobKind) -> JobTypeName {
    JobTypeName::new("shop", format!("{kind:?}"))
}

pub fn get_step_code(step: usize) -> String {
    format!("step{step}")
}

fn build_job_type(kind: JobKind) -> JobConfig {
    let job = JobConfig::new(get_type_name(kind).job)
        .retry_ladder(RETRY_DELAYS.map(Duration::from_secs))
        .lock_time(Duration::from_secs(LOCK_TIME));
    let job = kind.get_undo_flags().iter().enumerate().fold(job, |job, (index, has_undo)| {
        let step = StepConfig::new(get_step_code(index), get_step_code(index));
        job.step(if *has_undo { step.undo("undo") } else { step.skippable(false) })
    });
    let receipt = get_type_name(JobKind::Receipt).job;
    match kind {
        JobKind::Order => job.follow_up_on([State::Succeeded, State::Failed], "shop", receipt),
        JobKind::Bundle => job.on_failure(OnFailure::Compensate).follow_up_on(
            [State::Compensated, State::Closed],
            "shop",
            receipt,
        ),
        JobKind::Parcel => job.max_concurrency(MAX_PARCEL_CONCURRENCY as u32),
        JobKind::Receipt => job,
    }
}

impl StoreDriver {
    pub async fn open(db: &TestDb) -> Self {
        Self::open_with_types(db, JOB_KINDS.map(build_job_type)).await
    }

    pub async fn open_with_types(db: &TestDb, types: impl IntoIterator<Item = JobConfig>) -> Self {
        let clock = ManualClock::at(chrono::Utc::now());
        let database = Database::from(&db.url).clock(clock.clone());
        let store = Store::open(database.clone()).await.unwrap();
        let module = build_shop_config(1, types).check().unwrap().modules.remove(0);
        store.catalog().publish_job_types(module.job_types, &[module.code].into()).await.unwrap();
        Self { db: db.clone(), store, client: Client::connect(database).await.unwrap(), clock }
    }

    pub fn build_submission(&self, spec: JobSpec) -> Submission {
        let published = self.store.catalog().get_job_type(&get_type_name(spec.kind)).unwrap();
        let metadata =
            JobMetadata { serial_key: spec.serial_key.map(Into::into), ..JobMetadata::default() };
        let input = JobInput { metadata, ..JobInput::default() };
        let run_at = self.store.clock().now() + Duration::from_secs(spec.delay);
        let mut job = Submission::new(
            self.store.generate_job_id(),
            published.plan.clone(),
            &published.policy,
            input,
            run_at,
        );
        job.attributes.priority = spec.priority;
        job.attributes.deadline =
            spec.deadline.map(|seconds| run_at + Duration::from_secs(seconds));
        job
    }

    /// Builds a job of the type `shop/{code}`, which is due now and has no input.
    pub fn build_empty_submission(&self, code: &str) -> Submission {
        let job_type = self.store.catalog().get_job_type(&JobTypeName::new("shop", code)).unwrap();
        let (id, now) = (self.store.generate_job_id(), self.store.clock().now());
        Submission::new(id, job_type.plan.clone(), &job_type.policy, JobInput::default(), now)
    }

    pub async fn submit_job(&self, job: Submission) -> JobId {
        let mut batch = SubmitBatch { jobs: vec![job], ..SubmitBatch::default() };
        self.store.jobs().submit_batch(&mut batch).await.unwrap()[0].id
    }

    pub fn build_result(&self, outcome: AttemptOutcome) -> AttemptResult {
        let now = self.store.clock().now();
        AttemptResult {
            node: "node".into(),
            started_at: now,
            ended_at: now,
            outcome,
            redacted_output: None,
        }
    }

    pub async fn start_node(&self) -> NodeId {
        let node = NodeId::random();
        self.store
            .nodes()
            .send_heartbeat(node, &NodeProfile::default(), NodeStatus::Active, &[])
            .await
            .unwrap();
        node
    }

    pub async fn lose_node(&self, node: NodeId) {
        let peers = self.store.nodes().list_peers().await.unwrap();
        let peer = peers.iter().find(|peer| peer.id == node).unwrap();
        assert_eq!(self.store.nodes().declare_lost(peer).await.unwrap(), LossDeclaration::Declared);
        self.store.nodes().take_over_lost_jobs(&[]).await.unwrap();
    }

    pub async fn claim_one(&self, node: NodeId) -> Option<ClaimedJob> {
        self.claim_from(node, self.poll_after_sweep().await.queues).await
    }

    /// The model has no cursors, so a job behind one must be found at once.
    async fn poll_after_sweep(&self) -> PollResult {
        self.store.jobs().sweep_queues(NodeId(0), Duration::MAX).await.unwrap();
        self.store.jobs().poll().await.unwrap()
    }

    pub async fn claim_from(&self, node: NodeId, queues: Vec<ReadyQueue>) -> Option<ClaimedJob> {
        let request = ClaimRequest {
            queues,
            rotation: None,
            free_workers: 1,
            job_capacity: 1,
            byte_capacity: 0,
            has_quarantine_slot: true,
        };
        let claim = self.store.jobs().complete_and_claim(
            node,
            &[],
            RecordSource::Cache,
            |_| false,
            |_| ClaimBudget {
                requests: vec![request],
                byte_limit: usize::MAX,
                has_exclusive_slot: true,
            },
        );
        claim.await.unwrap().claimed.pop()
    }

    /// Completes a claim. Returns the updated job if `node` keeps it for the next step.
    pub async fn complete_claim(
        &self,
        node: NodeId,
        completion: Completion,
        keep: bool,
    ) -> Option<JobRecord> {
        let id = completion.job.record.id;
        let mut changed = self.complete_claims(node, &[completion], keep).await.changed.into_iter();
        changed.find(|job| job.id == id && job.claim().is_some())
    }

    /// Completes claims in one transaction.
    pub async fn complete_claims(
        &self,
        node: NodeId,
        completions: &[Completion],
        keep: bool,
    ) -> DispatchResult {
        let try_complete = |source| {
            self.store.jobs().complete_and_claim(
                node,
                completions,
                source,
                move |_| keep,
                |_| ClaimBudget::default(),
            )
        };
        let result = match try_complete(RecordSource::Cache).await {
            Err(error) if error.fault() == Some(Fault::Contended) => {
                try_complete(RecordSource::Database).await
            }
            first => first,
        };
        result.unwrap()
    }

    /// Applies requested actions, fires the deadlines and timers that are due, and delivers new signals.
    pub async fn wake_jobs(&self) {
        let now = self.store.clock().now();
        loop {
            let polled = self.poll_after_sweep().await;
            if polled.next_interrupt_at.is_some_and(|time| time <= now) {
                self.store.jobs().interrupt_jobs().await.unwrap();
            } else if polled.next_delay_end.is_some_and(|time| time <= now) {
                self.store.jobs().wake_delayed_jobs().await.unwrap();
            } else if polled.next_wake_at.is_some_and(|time| time <= now) {
                self.store.jobs().wake_due_jobs().await.unwrap();
            } else {
                return;
            }
        }
    }
}
