//! Builds engines whose handlers record their calls and can be stubbed or blocked.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures_util::future::{BoxFuture, try_join_all};
use parking_lot::Mutex;
use tokio::sync::watch;
use yyjob_common::store::Store;
use yyjob_core::{
    Client, Config, Database, Engine, EngineBuilder, Outcome, StepContext, StepResult,
    config::JobConfig, testing::TestKit,
};

use super::{CallLog, TestDb, build_shop_config};

const DEFAULT_HANDLERS: [&str; 6] = ["a", "b", "c", "fail", "hold", "write"];

type Stub = Arc<dyn Fn(StepContext) -> BoxFuture<'static, StepResult> + Send + Sync>;

/// The state that all the engines of one test share.
///
/// Every handler records `HANDLER KEY` in `calls`, runs its stub, and returns once it is not
/// blocked. A `pattern` parameter is `HANDLER`, or `HANDLER KEY` to match one job.
///
/// Without a stub, a handler outputs its name, except that:
/// - `fail` fails until `calls` has `fixed`;
/// - `hold` first waits until `calls` has `go`. It records `cancelled KEY` if it is cancelled, but
///   keeps waiting, and `exited KEY` when it returns or is dropped;
/// - `write` inserts its payload into the table `effects`, in the step's transaction.
#[derive(Clone)]
pub struct Fixture {
    pub db: TestDb,
    pub calls: CallLog,
    /// The config of [`Fixture::build_node`].
    config: Config,
    stubs: Arc<Mutex<HashMap<String, Stub>>>,
    blocked_patterns: watch::Sender<BTreeSet<String>>,
}

impl Fixture {
    pub fn new(db: &TestDb) -> Self {
        Self::with_config(db, Config::new())
    }

    pub fn with_config(db: &TestDb, config: Config) -> Self {
        Self {
            db: db.clone(),
            calls: CallLog::default(),
            config,
            stubs: Arc::default(),
            blocked_patterns: watch::Sender::default(),
        }
    }

    /// Also creates the table `effects`.
    pub async fn with_effects_table(db: &TestDb) -> Self {
        db.execute("CREATE TABLE effects (n BIGINT)").await;
        Self::new(db)
    }

    pub async fn read_effects(&self) -> Vec<i64> {
        self.db.query_integers("SELECT n FROM effects ORDER BY n").await
    }

    pub async fn write_effect(&self, ctx: &StepContext, value: i64) -> StepResult {
        self.db.execute_in_step(ctx, &format!("INSERT INTO effects VALUES ({value})")).await?;
        Outcome::done()
    }

    /// Connects a client that shares only the database with the engines.
    pub async fn connect_client(&self) -> Client {
        Client::connect(&self.db.url).await.unwrap()
    }

    /// Builds an engine that has only the default handlers.
    pub fn build_engine_on(&self, database: impl Into<Database>, config: Config) -> EngineBuilder {
        let builder = Engine::builder(database).config(config);
        self.register_handlers(builder, DEFAULT_HANDLERS.map(String::from))
    }

    /// Builds an engine that has only the default handlers, for the module `shop` with 4 workers.
    pub fn build_engine(&self, job_types: impl IntoIterator<Item = JobConfig>) -> EngineBuilder {
        self.build_engine_on(&self.db.url, build_shop_config(4, job_types))
    }

    /// Starts the engine of [`Fixture::build_engine`] on a manual clock.
    pub async fn start_kit(&self, job_types: impl IntoIterator<Item = JobConfig>) -> TestKit {
        TestKit::start(self.build_engine(job_types)).await.unwrap()
    }

    /// Builds an engine for the fixture's config, with every handler that the config names.
    pub fn build_node(&self) -> EngineBuilder {
        let modules = self.config.check().unwrap().modules;
        let job_types = modules.into_iter().flat_map(|module| module.job_types);
        let steps = job_types.flat_map(|job_type| job_type.steps);
        let mut names: BTreeSet<_> =
            steps.flat_map(|step| [Some(step.handler), step.undo]).flatten().collect();
        names.extend(DEFAULT_HANDLERS.map(String::from));
        self.register_handlers(Engine::builder(&self.db.url).config(self.config.clone()), names)
    }

    pub async fn start_node(&self, name: &str) -> Engine {
        self.build_node().node_name(name).start().await.unwrap()
    }

    /// Starts the nodes `a`, `b` and `c`, and connects a separate client.
    pub async fn start_cluster(&self) -> (Vec<Engine>, Client) {
        let nodes = ["a", "b", "c"].map(|name| self.build_node().node_name(name).start());
        (try_join_all(nodes).await.unwrap(), self.connect_client().await)
    }

    /// Drops `node`, an `Engine` or a `TestKit`, without a shutdown, and declares it lost without
    /// waiting for the node timeout.
    pub async fn crash_node(&self, node: impl Send, name: &str) {
        drop(node);
        let store = Store::open((&self.db.url).into()).await.unwrap();
        while let Some(peer) =
            store.nodes().list_peers().await.unwrap().iter().find(|peer| peer.profile.name == name)
        {
            store.run_with_retry(|| store.nodes().declare_lost(peer)).await.unwrap();
        }
    }

    /// Adapts `handler`, which also takes the fixture, for `step_fn`.
    pub fn bind_handler<F, H>(&self, handler: H) -> impl Fn(StepContext) -> F + use<F, H>
    where
        H: Fn(Self, StepContext) -> F,
    {
        let fixture = self.clone();
        move |ctx| handler(fixture.clone(), ctx)
    }

    pub fn stub(
        &self,
        pattern: &str,
        stub: impl Fn(&StepContext) -> StepResult + Send + Sync + 'static,
    ) {
        self.stub_async(pattern, move |ctx| std::future::ready(stub(&ctx)));
    }

    pub fn stub_async<F: Future<Output = StepResult> + Send + 'static>(
        &self,
        pattern: &str,
        stub: impl Fn(StepContext) -> F + Send + Sync + 'static,
    ) {
        self.stubs.lock().insert(pattern.into(), Arc::new(move |ctx| Box::pin(stub(ctx))));
    }

    pub fn stub_failure(&self, pattern: &str) {
        self.stub(pattern, |_| Err("injected failure".into()));
    }

    pub fn clear_stub(&self, pattern: &str) {
        self.stubs.lock().remove(pattern);
    }

    /// Keeps the handlers that match `pattern` from returning, until [`Fixture::unblock_handler`].
    pub fn block_handler(&self, pattern: &str) {
        self.blocked_patterns.send_modify(|patterns| _ = patterns.insert(pattern.into()));
    }

    pub fn unblock_handler(&self, pattern: &str) {
        self.blocked_patterns.send_modify(|patterns| _ = patterns.remove(pattern));
    }

    fn register_handlers(
        &self,
        builder: EngineBuilder,
        names: impl IntoIterator<Item = String>,
    ) -> EngineBuilder {
        names.into_iter().fold(builder, |builder, name| {
            let fixture = self.clone();
            builder.step_fn(name.clone(), move |ctx| fixture.clone().run_handler(name.clone(), ctx))
        })
    }

    async fn run_handler(self, name: String, ctx: StepContext) -> StepResult {
        let entry = self.calls.record_call(&name, &ctx);
        let patterns = [&entry, &name];
        let stub = patterns.iter().find_map(|pattern| self.stubs.lock().get(*pattern).cloned());
        let result = match stub {
            Some(stub) => stub(ctx).await,
            None => self.run_default_handler(&name, ctx).await,
        };
        let is_unblocked =
            |blocked: &BTreeSet<String>| !patterns.iter().any(|pattern| blocked.contains(*pattern));
        self.blocked_patterns.subscribe().wait_for(is_unblocked).await.unwrap();
        result
    }

    async fn run_default_handler(&self, name: &str, ctx: StepContext) -> StepResult {
        match name {
            "fail" if self.calls.count("fixed") == 0 => return Err("out of stock".into()),
            "write" => return self.write_effect(&ctx, ctx.payload()?).await,
            "hold" => {
                let key = ctx.key().unwrap_or("-");
                let _guard =
                    RecordOnDrop { calls: self.calls.clone(), entry: format!("exited {key}") };
                let released = self.calls.wait_for("go", 1);
                if ctx.cancellation().run_until_cancelled(released).await.is_none() {
                    self.calls.record(format!("cancelled {key}"));
                    self.calls.wait_for("go", 1).await;
                }
            }
            _ => {}
        }
        Outcome::output(name)
    }
}

struct RecordOnDrop {
    calls: CallLog,
    entry: String,
}

impl Drop for RecordOnDrop {
    fn drop(&mut self) {
        self.calls.record(&self.entry);
    }
}
