//! yyjob under the same harness as its peers, on default settings.
//!
//! With `YYJOB_BENCH_TYPED=1`, the same jobs are submitted and run through the typed API.

use std::sync::{LazyLock, OnceLock};

use bench_harness::{JobSystem, Result, WORKER_COUNT, Workload, record_step};
use yyjob_core::{
    Client, Config, Engine, EngineBuilder, JobType, NewJob, Outcome, StepContext, StepError,
    StepRef, StepResult,
    config::{JobConfig, ModuleConfig, StepConfig},
    sea_orm::{self, ConnectionTrait, DbBackend, Statement},
};

const JOB: JobType<String> = JobType::new("bench", "job");
const STEPS: [StepRef; 3] = [StepRef::new("0"), StepRef::new("1"), StepRef::new("2")];

static IS_TYPED: LazyLock<bool> =
    LazyLock::new(|| std::env::var("YYJOB_BENCH_TYPED").is_ok_and(|value| value == "1"));

struct Yyjob {
    workload: Workload,
    url: String,
    /// The client of an engine that runs no module.
    producer: Client,
    /// The client of the worker engine, set by `run_workers`.
    worker: OnceLock<Client>,
}

async fn run_untyped_step(ctx: StepContext, workload: Workload) -> StepResult {
    run_step(&ctx, ctx.payload()?, workload).await?;
    Outcome::done()
}

async fn run_typed_step(ctx: &StepContext, payload: String) -> std::result::Result<(), StepError> {
    run_step(ctx, payload, *ctx.get_state()?).await
}

async fn run_step(
    ctx: &StepContext,
    payload: String,
    workload: Workload,
) -> std::result::Result<(), StepError> {
    record_step(&payload, ctx.step().parse()?);
    if workload == Workload::Transactional {
        let transaction = ctx.transaction().await?;
        let backend = transaction.get_database_backend();
        let insert = match backend {
            DbBackend::Postgres => "INSERT INTO orders (payload) VALUES ($1)",
            _ => "INSERT INTO orders (payload) VALUES (?)",
        };
        transaction
            .execute_raw(Statement::from_sql_and_values(backend, insert, [payload.into()]))
            .await?;
    }
    Ok(())
}

fn build_engine(workload: Workload, url: &str) -> EngineBuilder {
    let steps = (0..workload.step_count()).map(|index| StepConfig::new(index.to_string(), "step"));
    let module = ModuleConfig::new("bench")
        .workers(WORKER_COUNT)
        .job(steps.fold(JobConfig::new("job"), JobConfig::step));
    let builder = Engine::builder(url).config(Config::new().module(module));
    if !*IS_TYPED {
        return builder.step_fn("step", move |ctx| run_untyped_step(ctx, workload));
    }
    (STEPS.iter().take(workload.step_count()))
        .fold(builder.state(workload), |builder, &step| builder.bind(JOB, step, run_typed_step))
}

impl Yyjob {
    fn client(&self) -> &Client {
        self.worker.get().unwrap_or(&self.producer)
    }
}

impl JobSystem for Yyjob {
    async fn open(workload: Workload, url: &str) -> Result<Self> {
        let producer = build_engine(workload, url).modules([""; 0]).start().await?.client();
        sea_orm::Database::connect(url)
            .await?
            .execute_unprepared("CREATE TABLE orders (payload TEXT)")
            .await?;
        Ok(Self { workload, url: url.into(), producer, worker: OnceLock::new() })
    }

    async fn submit(&self, payload: String) -> Result {
        if *IS_TYPED {
            self.client().submit(JOB.new_job(&payload)).await?;
        } else {
            self.client().submit(NewJob::new("bench", "job").payload(&payload)).await?;
        }
        Ok(())
    }

    async fn submit_batch(&self, payloads: Vec<String>) -> Result {
        if *IS_TYPED {
            let jobs: Vec<_> = payloads.iter().map(|payload| JOB.new_job(payload)).collect();
            self.client().submit_all(jobs).await?;
            return Ok(());
        }
        let jobs: Vec<_> =
            payloads.iter().map(|payload| NewJob::new("bench", "job").payload(payload)).collect();
        self.client().submit_all(jobs).await?;
        Ok(())
    }

    async fn run_workers(&self) -> Result {
        let engine = build_engine(self.workload, &self.url).start().await?;
        self.worker.get_or_init(|| engine.client());
        std::future::pending().await
    }

    async fn count_unfinished_jobs(&self) -> Result<u64> {
        let not_succeeded = "SELECT (SELECT COUNT(*) FROM yy_job_live) + (SELECT COUNT(*) FROM yy_job_ended WHERE state > 5)";
        self.query_count(not_succeeded).await
    }

    async fn count_business_rows(&self) -> Result<u64> {
        self.query_count("SELECT COUNT(*) FROM orders").await
    }
}

impl Yyjob {
    async fn query_count(&self, query: &str) -> Result<u64> {
        static CONNECTION: tokio::sync::OnceCell<sea_orm::DatabaseConnection> =
            tokio::sync::OnceCell::const_new();
        let database = CONNECTION.get_or_try_init(|| sea_orm::Database::connect(&self.url)).await?;
        let row = database
            .query_one_raw(Statement::from_string(database.get_database_backend(), query))
            .await?;
        Ok(row.ok_or("the count query returned no row")?.try_get_by_index::<i64>(0)?.try_into()?)
    }
}

fn main() {
    bench_harness::main::<Yyjob>()
}
