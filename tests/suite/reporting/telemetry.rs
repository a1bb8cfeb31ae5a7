//! Traces, metrics, alarm logging and health checks.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, SharedString, Unit};
use opentelemetry::{propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_sdk::{
    propagation::TraceContextPropagator,
    trace::{InMemorySpanExporter, SdkTracerProvider},
};
use parking_lot::Mutex;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;
use yyjob_core::{
    Engine, Health, NewJob, Outcome, Signal, State, TraceContext, alarm::DeliveryState,
    testing::TestKit,
};

use crate::support::*;

conformance!(steps_children_and_follow_ups_join_trace_across_restart);
conformance!(
    [sqlite] metrics_count_attempts_jobs_and_alarms,
    two_nodes_without_channel_log_alarm_once,
    health_reflects_engine_state
);

/// Runs `test` on one thread, so that `subscriber` receives the events of its tasks only.
fn run_with_subscriber(
    subscriber: impl tracing::Subscriber + Send + Sync,
    test: impl AsyncFnOnce() + Send,
) {
    let run = || {
        let _guard = tracing::subscriber::set_default(subscriber);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime
            .block_on(async { tokio::time::timeout(Duration::from_secs(120), test()).await })
            .unwrap();
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap());
}

async fn steps_children_and_follow_ups_join_trace_across_restart(db: TestDb) {
    const TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    const PARENT_SPAN_ID: &str = "00f067aa0ba902b7";
    let spans = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(spans.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    let start_kit = || {
        let order = build_chain("order", &["pay", "pack"]).follow_up("shop", "mail");
        let engine = Engine::builder(&db.url)
            .config(build_shop_config(
                2,
                [order, build_chain("parcel", &["post"]), build_chain("mail", &["thank"])],
            ))
            .join_traces(|span, trace| {
                span.set_parent(TraceContextPropagator::new().extract(&trace.headers())).unwrap();
            })
            .step_fn("pay", |ctx| async move { Outcome::output(&ctx.wait_for::<()>("paid")?) })
            .step_fn("pack", |ctx| async move {
                ctx.spawn(NewJob::new("shop", "parcel"));
                Outcome::output(&ctx.trace_context().unwrap().tracestate())
            });
        TestKit::start(CallLog::default().register_steps(engine, &["post", "thank"]))
    };

    run_with_subscriber(tracing_subscriber::registry().with(layer), async || {
        let kit = start_kit().await.unwrap();
        let trace =
            TraceContext::new(&format!("00-{TRACE_ID}-{PARENT_SPAN_ID}-01"), Some("shop=1"))
                .unwrap();
        let job = NewJob::new("shop", "order").trace_context(trace);
        let id = kit.client().submit(job).await.unwrap().id;
        kit.run_until_idle().await;
        kit.shutdown().await;
        let kit = start_kit().await.unwrap();
        kit.client().signal(id, Signal::new("paid")).await.unwrap();
        let job = kit.client().wait(id).await.unwrap();
        kit.run_until_idle().await;
        assert_eq!(job.steps[1].output.as_ref().unwrap().as_str(), r#""shop=1""#);
    });

    let mut steps = Vec::new();
    for span in spans.get_finished_spans().unwrap().iter().filter(|span| span.name == "attempt") {
        assert_eq!(span.span_context.trace_id().to_string(), TRACE_ID);
        assert_eq!(span.parent_span_id.to_string(), PARENT_SPAN_ID);
        let step = span.attributes.iter().find(|pair| pair.key.as_str() == "step");
        steps.push(step.unwrap().value.to_string());
    }
    steps.sort();
    assert_eq!(steps, ["pack", "pay", "pay", "post", "thank"]);
}

/// Stores each series under its metric name and label values.
#[derive(Default)]
struct TestRecorder(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl TestRecorder {
    fn get_or_create_series(&self, key: &Key) -> Arc<AtomicU64> {
        let parts = [key.name()].into_iter().chain(key.labels().map(|label| label.value()));
        self.0.lock().entry(Vec::from_iter(parts).join(" ")).or_default().clone()
    }

    fn get_value(&self, name: &str) -> u64 {
        self.0.lock()[name].load(SeqCst)
    }
}

struct SampleCounter(Arc<AtomicU64>);

impl HistogramFn for SampleCounter {
    fn record(&self, _: f64) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl metrics::Recorder for TestRecorder {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.get_or_create_series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.get_or_create_series(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(Arc::new(SampleCounter(self.get_or_create_series(key))))
    }
}

fn build_failing_engine(db: &TestDb) -> yyjob_core::EngineBuilder {
    let engine = Engine::builder(&db.url)
        .config(build_shop_config(2, [build_chain("order", &["pass", "refuse"])]));
    let engine = engine.step_fn("refuse", |_| async { Outcome::give_up("declined") });
    CallLog::default().register_steps(engine, &["pass"])
}

async fn metrics_count_attempts_jobs_and_alarms(db: TestDb) {
    let recorder = TestRecorder::default();
    // The recorder is thread-local, so a metric that a worker registered lazily would not be
    // counted.
    let _guard = metrics::set_default_local_recorder(&recorder);
    let kit = TestKit::start(build_failing_engine(&db)).await.unwrap();
    let initial_series_count = recorder.0.lock().len();

    kit.client().submit_all((0..3).map(|key| build_job("order", key))).await.unwrap();
    kit.run_until_idle().await;
    wait_until(|| async {
        kit.clock().advance(Duration::from_secs(15));
        let is_sampled = f64::from_bits(recorder.get_value("yyjob_jobs failed")) == 3.0;
        (is_sampled && recorder.get_value("yyjob_alarm_sends_total log sent") > 0).then_some(())
    })
    .await;

    assert_eq!(recorder.get_value("yyjob_attempts_total shop order succeeded"), 3);
    assert_eq!(recorder.get_value("yyjob_attempts_total shop order failed"), 3);
    assert_eq!(recorder.get_value("yyjob_attempts_total shop order timed_out"), 0);
    assert_eq!(recorder.get_value("yyjob_attempt_duration_seconds shop order"), 6);
    assert_eq!(f64::from_bits(recorder.get_value("yyjob_workers shop")), 2.0);
    wait_until(|| async {
        (recorder.get_value("yyjob_alarms_total jobFailed") == 3).then_some(())
    })
    .await;
    assert_eq!(recorder.0.lock().len(), initial_series_count);
}

async fn two_nodes_without_channel_log_alarm_once(db: TestDb) {
    let path = db.directory.path().join("log");
    let log = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_writer(std::fs::File::create(&path).unwrap());

    run_with_subscriber(log.finish(), async || {
        let nodes =
            tokio::try_join!(build_failing_engine(&db).start(), build_failing_engine(&db).start())
                .unwrap();
        let client = nodes.0.client();
        for key in ["first", "second"] {
            let id = submit_job(&client, "order", key).await;
            wait_for_job(&client, id, |job| job.state == State::Failed).await;
            wait_until(|| async {
                let newest = client.alarms(None, 1).await.unwrap().alarms.remove(0);
                (newest.deliveries[0].state == DeliveryState::Sent).then_some(())
            })
            .await;
        }
    });

    let log = std::fs::read_to_string(path).unwrap();
    let errors: Vec<_> = log.lines().filter(|line| line.contains("ERROR")).collect();
    assert_eq!(errors.len(), 2, "{log}");
    assert_contains(errors[0], &["job failed: shop/order", "first", "refuse", "declined"]);
}

async fn health_reflects_engine_state(db: TestDb) {
    let engine = build_failing_engine(&db).start().await.unwrap();
    let health = engine.health();
    assert_eq!(health.check(), Health::Ok);
    engine.shutdown(Duration::ZERO).await;
    assert_eq!(health.check(), Health::Stopping);
}
