//! For random jobs and actions, the preview equals what a real engine then does.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use parking_lot::Mutex;
use yyjob_core::{
    Action, ActionKind, ActionPreview, Client, Direction, Engine, Filter, JobId, JobSummary,
    NewJob, Outcome, Relation, State, StepContext, StepEffect, StepResult, StepState,
    config::{JobConfig, ParallelConfig, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(preview_equals_what_then_happens, preview_equals_what_parallel_members_then_do);

const LOCK_TIME: Duration = Duration::from_secs(3600);
/// Each type spawns children of the next one.
const JOB_TYPES: [&str; 3] = ["order", "parcel", "label"];
const STEPS: [&str; 4] = ["open", "spawn", "work", "finish"];
const ACTION_KINDS: [ActionKind; 4] =
    [ActionKind::Restart, ActionKind::Skip, ActionKind::Close, ActionKind::Compensate];

/// The behavior of the handlers, and what they did.
#[derive(Default)]
struct Script {
    /// Decides which attempts fail. Without it, all succeed.
    failures: Option<Rng>,
    /// The job whose next attempt blocks until it is cancelled or `calls` has `release ID`.
    blocked_job: Option<JobId>,
    successes: Vec<(JobId, String)>,
}

/// A job's type, its successful attempts in order, and its final state.
type Trace = (String, Vec<String>, State);

#[derive(Clone, Copy, PartialEq, Eq)]
enum PlanShape {
    Sequence,
    /// `spawn` and `work` are the members of a parallel group.
    Parallel,
}

struct Harness {
    shape: PlanShape,
    kit: TestKit,
    client: Client,
    script: Arc<Mutex<Script>>,
    calls: CallLog,
}

fn build_job_type(code: &str, shape: PlanShape) -> JobConfig {
    let [open, spawn, work, finish] = STEPS.map(|step| StepConfig::new(step, "run"));
    let [open, spawn, work] = [open, spawn, work].map(|step| step.undo("run"));
    let job = JobConfig::new(code).retry_ladder([]).lock_time(LOCK_TIME).step(open);
    let job = match shape {
        PlanShape::Sequence => job.step(spawn).step(work),
        PlanShape::Parallel => job.parallel(ParallelConfig::new().step(spawn).step(work)),
    };
    let job = job.step(finish.skippable(false));
    if code == "order" { job.follow_up("shop", "receipt") } else { job }
}

async fn run_step(script: Arc<Mutex<Script>>, calls: CallLog, ctx: StepContext) -> StepResult {
    let id = ctx.job_id();
    if script.lock().blocked_job.take_if(|blocked| *blocked == id).is_some() {
        calls.record(format!("blocked {id}"));
        let entry = format!("release {id}");
        if ctx.cancellation().run_until_cancelled(calls.wait_for(&entry, 1)).await.is_none() {
            return Err("cancelled".into());
        }
    }
    let is_forward = ctx.direction() == Direction::Do;
    // A preview knows the children of a step only from an earlier run, so every job reaches `spawn`.
    let can_fail = !is_forward || STEPS[2..].contains(&ctx.step());
    let mut script = script.lock();
    if can_fail && script.failures.as_mut().is_some_and(|random| random.u8(..4) == 0) {
        return Outcome::give_up("injected failure");
    }
    let depth = JOB_TYPES.iter().position(|code| *code == ctx.job_type().job);
    if is_forward
        && ctx.step() == "spawn"
        && let Some(child_type) = depth.and_then(|depth| JOB_TYPES.get(depth + 1))
    {
        let mut random = Rng::with_seed(ctx.payload()?);
        for index in 0..random.u8(..3) {
            let child = NewJob::new("shop", *child_type).payload(&random.u32(..));
            ctx.spawn(if random.bool() { child.key(format!("{id}-{index}")) } else { child });
        }
    }
    script.successes.push((id, format!("{} {}", ctx.direction(), ctx.step())));
    Outcome::done()
}

impl Harness {
    async fn start(db: &TestDb, shape: PlanShape) -> Self {
        let job_types = JOB_TYPES.map(|code| build_job_type(code, shape)).into_iter();
        let config = build_shop_config(4, job_types.chain([build_chain("receipt", &["run"])]));
        let script = Arc::<Mutex<Script>>::default();
        let calls = CallLog::default();
        let shared = (script.clone(), calls.clone());
        let builder = Engine::builder(&db.url)
            .config(config)
            .step_fn("run", move |ctx| run_step(shared.0.clone(), shared.1.clone(), ctx));
        let kit = TestKit::start(builder).await.unwrap();
        Self { shape, client: kit.client(), kit, script, calls }
    }

    /// Returns the job `first_id` and all later jobs.
    async fn list_jobs(&self, first_id: JobId) -> BTreeMap<JobId, JobSummary> {
        let page = self.client.list(&Filter::default(), None, 100).await.unwrap();
        page.jobs.into_iter().filter(|job| job.id >= first_id).map(|job| (job.id, job)).collect()
    }

    async fn pick_job(&self, random: &mut Rng, root_id: JobId) -> JobSummary {
        let mut jobs = Vec::from_iter(self.list_jobs(root_id).await.into_values());
        jobs.retain(|job| job.job != "receipt");
        jobs.swap_remove(if random.bool() { 0 } else { random.usize(..jobs.len()) })
    }

    /// Applies `action`, and releases the blocked attempt of `id` if the action waits for it.
    async fn apply_action(&self, id: JobId, action: Action) -> yyjob_core::Result<()> {
        let is_compensation = action.kind() == ActionKind::Compensate;
        let audit_count = self.client.get(id).await?.audit_count;
        let release_attempt = async {
            wait_for_job(&self.client, id, |job| job.audit_count > audit_count).await;
            if is_compensation {
                self.calls.record(format!("release {id}"));
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            result = self.client.act(id, action) => result.map(drop),
            () = release_attempt => unreachable!(),
        }
    }

    /// Checks one random action after a random history. Returns its preview, unless it is rejected.
    async fn check_seed(&self, seed: u64) -> Option<ActionPreview> {
        let mut random = Rng::with_seed(seed);
        self.script.lock().failures = Some(random.fork());
        let root = NewJob::new("shop", "order").payload(&random.u32(..));
        let root_id = self.client.submit(root).await.unwrap().id;
        self.kit.run_until_idle().await;
        for _ in 0..random.u8(..3) {
            let id = self.pick_job(&mut random, root_id).await.id;
            let _ = self.client.act(id, pick_action(&mut random)).await;
            self.kit.run_until_idle().await;
        }
        self.script.lock().failures = None;

        let target = self.pick_job(&mut random, root_id).await;
        let id = target.id;
        // A second failed member would also restart, and would run during the preview.
        let failed_count =
            target.steps.iter().filter(|step| step.state == StepState::Failed).count();
        if target.state == State::Failed && failed_count == 1 && random.bool() {
            self.script.lock().blocked_job = Some(id);
            self.client.act(id, Action::restart("ops")).await.unwrap();
            self.calls.wait_for(&format!("blocked {id}"), 1).await;
        }
        self.script.lock().successes.clear();
        let action = pick_action(&mut random);
        let before = self.list_jobs(root_id).await;
        let allowed = self.client.list_allowed_actions(id).await.unwrap();
        let preview = self.client.preview_action(id, &action).await;
        let get_versions = |jobs: &BTreeMap<JobId, JobSummary>| {
            Vec::from_iter(jobs.values().map(|job| job.version))
        };
        assert_eq!(get_versions(&self.list_jobs(root_id).await), get_versions(&before));

        let result = self.apply_action(id, action.clone()).await;
        // A member is cancelled after the action has returned, and a release could precede that.
        if !preview.as_ref().is_ok_and(cancels_attempt) {
            self.calls.record(format!("release {id}"));
        }
        self.kit.run_until_idle().await;
        // An undo waits for the lock time of a cancelled attempt.
        self.kit.advance(LOCK_TIME).await;
        let context = format!("seed {seed}, {action:?} on {id}: {preview:#?}");
        let to_message = |error: &yyjob_core::Error| error.to_string();
        assert_eq!(preview.as_ref().err().map(to_message), result.as_ref().err().map(to_message));
        let preview = preview.ok()?;
        assert!(allowed.kinds.contains(&action.kind()), "{context}");
        let actual = self.list_actual_traces(&before, root_id, id).await;
        let predicted = list_predicted_traces(&preview);
        assert_eq!(self.normalize_traces(predicted), self.normalize_traces(actual), "{context}");
        Some(preview)
    }

    /// Sorts `traces`, and their steps too if those run in no fixed order.
    fn normalize_traces(&self, mut traces: Vec<Trace>) -> Vec<Trace> {
        if self.shape == PlanShape::Parallel {
            for (_, steps, _) in &mut traces {
                steps.sort();
            }
        }
        traces.sort();
        traces
    }

    /// Returns the traces of the target, and of the jobs that ran a step or changed their state.
    async fn list_actual_traces(
        &self,
        before: &BTreeMap<JobId, JobSummary>,
        root_id: JobId,
        target_id: JobId,
    ) -> Vec<Trace> {
        let mut traces = Vec::new();
        for (id, job) in self.list_jobs(root_id).await {
            let script = self.script.lock();
            let successes = script.successes.iter().filter(|(job_id, _)| *job_id == id);
            let steps: Vec<_> = successes.map(|(_, step)| step.clone()).collect();
            let has_changed = before.get(&id).is_none_or(|before| before.state != job.state);
            if job.job == "receipt" {
                traces.extend(has_changed.then(|| (job.job, Vec::new(), State::Pending)));
            } else if id == target_id || has_changed || !steps.is_empty() {
                traces.push((job.job, steps, job.state));
            }
        }
        traces
    }
}

fn pick_action(random: &mut Rng) -> Action {
    let action = Action::new(ACTION_KINDS[random.usize(..4)], "ops");
    if action.kind() == ActionKind::Restart && random.bool() {
        return action.from_step(STEPS[random.usize(..3)]);
    }
    action
}

fn cancels_attempt(preview: &ActionPreview) -> bool {
    let mut steps = preview.jobs.iter().flat_map(|job| &job.steps);
    steps.any(|step| step.effect == StepEffect::Cancelled)
}

fn list_predicted_traces(preview: &ActionPreview) -> Vec<Trace> {
    let mut traces = Vec::new();
    for job in &preview.jobs {
        let mut steps = Vec::new();
        for step in &job.steps {
            match step.effect {
                StepEffect::Runs | StepEffect::RunsAgain | StepEffect::Finishes => {
                    steps.push(format!("do {}", step.code));
                }
                StepEffect::Undone => steps.push(format!("undo {}", step.code)),
                _ => {}
            }
        }
        let has_changed = job.state_before != Some(job.state_after);
        if job.relation == Relation::Target || has_changed || !steps.is_empty() {
            let trace = (job.job.clone(), steps, job.state_after);
            traces.extend(std::iter::repeat_n(trace, job.count as usize));
        }
    }
    traces
}

async fn preview_equals_what_then_happens(db: TestDb) {
    check_seeds(db, PlanShape::Sequence).await;
}

async fn preview_equals_what_parallel_members_then_do(db: TestDb) {
    check_seeds(db, PlanShape::Parallel).await;
}

/// `YYJOB_PREVIEW_SEEDS` overrides the number of seeds.
async fn check_seeds(db: TestDb, shape: PlanShape) {
    let is_sqlite = db.url.starts_with("sqlite");
    let default_count = if is_sqlite { 150 } else { 15 };
    let seed_count =
        std::env::var("YYJOB_PREVIEW_SEEDS").map_or(default_count, |count| count.parse().unwrap());
    let harness = Harness::start(&db, shape).await;
    let mut covered = BTreeSet::new();
    for seed in 0..seed_count {
        for job in harness.check_seed(seed).await.into_iter().flat_map(|preview| preview.jobs) {
            covered.insert(job.relation.to_string());
            covered.extend(job.steps.iter().map(|step| step.effect.to_string()));
        }
    }
    if seed_count >= 150 {
        let expected = ["child", "new child", "parent", "follow-up", "runs a second time"];
        assert!(expected.iter().all(|name| covered.contains(*name)), "{covered:?}");
    }
}
