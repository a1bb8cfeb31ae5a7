//! Puts a job's attempts into the trace of the request that submitted it, across a restart.
//!
//! Run it with `cargo run --example trace`.

use std::{collections::HashMap, time::Duration};

use opentelemetry::{propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_sdk::{
    propagation::TraceContextPropagator,
    trace::{InMemorySpanExporter, SdkTracerProvider},
};
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{filter::LevelFilter, prelude::*};
use yyjob_core::{Config, Engine, JobType, SignalRef, StepContext, StepRef, TraceContext};

const CHECKOUT: JobType<u32> = JobType::new("orders", "checkout");
const PAY: StepRef<u32> = StepRef::new("pay");
const SHIP: StepRef = StepRef::new("ship");
const PAID: SignalRef<u32> = SignalRef::new("paid");

async fn pay(ctx: &StepContext, _order_id: u32) -> anyhow::Result<u32> {
    Ok(ctx.wait_for_signal(PAID).await)
}

async fn ship(ctx: &StepContext, order_id: u32) -> anyhow::Result<()> {
    ctx.log(format!("shipped order {order_id}"));
    Ok(())
}

/// Returns the trace context of the current span, if any.
fn get_current_trace() -> Option<TraceContext> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut headers);
    let state = headers.get("tracestate").map(String::as_str);
    TraceContext::new(headers.get("traceparent")?, state).ok()
}

async fn start_engine(database: &str) -> yyjob_core::Result<Engine> {
    Engine::builder(database)
        .config(Config::new().job(CHECKOUT, |job| job.step(PAY).step(SHIP)))
        .join_traces(|span, trace| {
            let _ = span.set_parent(TraceContextPropagator::new().extract(&trace.headers()));
        })
        .bind(CHECKOUT, PAY, pay)
        .bind(CHECKOUT, SHIP, ship)
        .start()
        .await
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // A service would export to its collector instead.
    let spans = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(spans.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("shop"));
    tracing_subscriber::registry().with(layer).with(LevelFilter::INFO).init();
    let directory = tempfile::tempdir()?;
    let database = format!("sqlite:{}", directory.path().join("jobs.db").display());

    let engine = start_engine(&database).await?;
    let request = async {
        let job = CHECKOUT.new_job(&7).trace_context(get_current_trace());
        engine.client().submit(job).await
    };
    let id = request.instrument(tracing::info_span!("POST /orders")).await?.id;
    engine.shutdown(Duration::from_secs(5)).await;

    let engine = start_engine(&database).await?;
    engine.client().signal(id, PAID.new_signal(&42)).await?;
    engine.client().wait(id).await?;
    engine.shutdown(Duration::from_secs(5)).await;

    for span in spans.get_finished_spans()? {
        let (trace, id) = (span.span_context.trace_id(), span.span_context.span_id());
        let step = span.attributes.iter().find(|pair| pair.key.as_str() == "step");
        let step = step.map(|pair| pair.value.to_string()).unwrap_or_default();
        println!("trace {trace}  span {id}  parent {}  {} {step}", span.parent_span_id, span.name);
    }
    Ok(())
}
