//! Step progress, logs, errors and text encoding.

use std::time::Duration;

use yyjob_core::{
    Action, Config, Engine, Error, Json, NewJob, Outcome, State, StepSpec,
    config::{JobConfig, ModuleConfig, StepConfig},
    testing::TestKit,
};

use crate::support::*;

conformance!(
    progress_is_visible_only_to_retries_of_same_step,
    log_is_readable_while_attempt_runs,
    oversized_log_keeps_head_and_tail,
    oversized_error_is_sanitized_and_truncated_at_char_boundary,
    unicode_round_trips_in_every_text_field,
    submission_can_override_steps,
);

async fn progress_is_visible_only_to_retries_of_same_step(db: TestDb) {
    let fixture = Fixture::new(&db);
    let count = fixture.bind_handler(|fixture, ctx| async move {
        let done = ctx.progress::<u32>().await?.unwrap_or(0);
        fixture.calls.record(format!("{}{done}", ctx.step()));
        ctx.save_progress(&(done + 1)).await?;
        if done < 2 { Err("interrupted".into()) } else { Outcome::done() }
    });
    let export = JobConfig::new("export")
        .step(StepConfig::new("x", "count"))
        .step(StepConfig::new("y", "count"))
        .retry_ladder([Duration::ZERO; 2]);
    let kit = TestKit::start(fixture.build_engine([export]).step_fn("count", count)).await.unwrap();
    let client = kit.client();

    let id = submit_job(&client, "export", 1).await;
    wait_for_success(&client, id).await;
    client.act(id, Action::restart("test")).await.unwrap();
    wait_for_success(&client, id).await;

    assert_eq!(fixture.calls.entries().join(" "), "x0 x1 x2 y0 y1 y2 y0 y1 y2");
}

async fn log_is_readable_while_attempt_runs(db: TestDb) {
    let fixture = Fixture::new(&db);
    let write_log = fixture.bind_handler(|fixture, ctx| async move {
        ctx.log(format_args!("attempt {}", ctx.attempt()));
        if ctx.attempt() == 1 {
            return Err("interrupted".into());
        }
        fixture.calls.wait_for("go", 1).await;
        ctx.log("done");
        Outcome::done()
    });
    let engine =
        fixture.build_engine([build_chain("export", &["a", "log"])]).step_fn("log", write_log);
    let kit = TestKit::start(engine).await.unwrap();
    let get_logs = |job: &yyjob_core::Job| -> Vec<_> {
        job.steps
            .iter()
            .flat_map(|step| &step.attempts)
            .map(|attempt| attempt.log.clone())
            .collect()
    };

    let id = submit_job(&kit.client(), "export", 1).await;
    wait_for_job(&kit.client(), id, |job| get_logs(job) == ["", "attempt 1\n", "attempt 2\n"])
        .await;
    fixture.calls.record("go");

    assert_eq!(
        get_logs(&wait_for_success(&kit.client(), id).await),
        ["", "attempt 1\n", "attempt 2\ndone\n"]
    );
}

async fn oversized_log_keeps_head_and_tail(db: TestDb) {
    let engine = Fixture::new(&db).build_engine([build_chain("export", &["log"])]);
    let engine = engine.step_fn("log", |ctx| async move {
        for line in 0..2000 {
            ctx.log(format_args!("{line}\0{}", "订".repeat(300)));
        }
        ctx.log("the end");
        Outcome::done()
    });
    let kit = TestKit::start(engine).await.unwrap();

    let job = wait_for_success(&kit.client(), submit_job(&kit.client(), "export", 1).await).await;

    let log = &job.steps[0].attempts[0].log;
    assert!((200 << 10..257 << 10).contains(&log.len()), "{}", log.len());
    assert!(log.starts_with("0\u{FFFD}订") && log.ends_with("订\nthe end\n"));
    assert!(log.contains("bytes left out"));
}

async fn oversized_error_is_sanitized_and_truncated_at_char_boundary(db: TestDb) {
    let engine =
        Fixture::new(&db).build_engine([build_chain("order", &["reject"]).retry_ladder([])]);
    let engine = engine
        .step_fn("reject", |_| async { Err(format!("no\0{}", "🎉".repeat(1 << 20)).into()) });
    let kit = TestKit::start(engine).await.unwrap();

    let job = kit.client().wait(submit_job(&kit.client(), "order", 1).await).await.unwrap();

    let error = job.error.unwrap();
    assert!(job.state == State::Failed && (4 << 10..=8 << 10).contains(&error.len()));
    assert_eq!(error.replace('🎉', ""), "no\u{FFFD}…");
}

/// The test servers' MySQL and MariaDB default to latin1.
async fn unicode_round_trips_in_every_text_field(db: TestDb) {
    const CODE: &str = "订单";
    const TEXT: &str = "订单🎉 'é\\\"%_";
    let order = JobConfig::new(CODE).title(TEXT).step(StepConfig::new(CODE, CODE).title(TEXT));
    let config = Config::new().module(ModuleConfig::new(CODE).title(TEXT).job(order));
    let engine = Engine::builder(&db.url).config(config).node_name(TEXT);
    let engine = engine.step_fn(CODE, |ctx| async move {
        let Some(saved) = ctx.progress::<String>().await? else {
            ctx.log(TEXT);
            ctx.save_progress(&ctx.payload::<String>()?).await?;
            return Outcome::give_up(TEXT);
        };
        Outcome::output(&saved)
    });
    let _engine = engine.start().await.unwrap();
    let client = Fixture::new(&db).connect_client().await;

    let mut transaction = db.begin().await;
    let job = NewJob::new(CODE, CODE).key(TEXT).serial_key(TEXT).payload(TEXT);
    let id = transaction.submit(&client, job).await.unwrap().id;
    transaction.commit().await;
    client.wait(id).await.unwrap();
    client.act(id, Action::restart(TEXT).note(TEXT)).await.unwrap();

    let job = wait_for_success(&client, id).await;
    let (step, audit, types) = (&job.steps[0], &job.audit[0], client.job_types().await.unwrap());
    let attempt = &step.attempts[0];
    assert_eq!([&job.module, &job.job, &step.code], [CODE; 3]);
    assert_eq!(
        [&step.title, &types[0].title, &types[0].module_title, &attempt.node, &audit.by],
        [TEXT; 5]
    );
    assert_eq!([&job.key, &job.serial_key, &attempt.error, &audit.note], [&Some(TEXT.into()); 4]);
    assert_eq!([&job.payload, step.output.as_ref().unwrap()], [&Json::of(TEXT).unwrap(); 2]);
    assert_eq!(attempt.log.trim_end(), TEXT);
}

async fn submission_can_override_steps(db: TestDb) {
    let fixture = Fixture::new(&db);
    let _engine = fixture.build_engine([build_chain("order", &["a"])]).start().await.unwrap();
    let client = fixture.connect_client().await;
    let build_custom_job = |key, steps: &[(&str, &str)]| {
        build_job("order", key)
            .steps(steps.iter().map(|(code, handler)| StepSpec::new(*code, *handler)))
    };

    let plain =
        client.submit(build_custom_job(1, &[("x", "c"), ("y", "b"), ("z", "c")])).await.unwrap();
    wait_for_success(&client, plain.id).await;
    // A plan that was inserted by a rolled-back transaction must not be cached as stored.
    let mut transaction = db.begin().await;
    transaction.submit(&client, build_custom_job(2, &[("x", "b")])).await.unwrap();
    transaction.rollback().await;
    wait_for_success(&client, client.submit(build_custom_job(2, &[("x", "b")])).await.unwrap().id)
        .await;

    assert_eq!(fixture.calls.entries(), ["c 1", "b 1", "c 1", "b 2"]);
    assert_contains(
        client.submit(build_custom_job(3, &[("x", "hodl")])).await.unwrap_err(),
        &["hodl", "`hold`"],
    );
    let too_many = (0..257).map(|code| StepSpec::new(format!("s{code}"), "a"));
    for job in [
        build_custom_job(3, &[]),
        build_custom_job(3, &[("x", "a"), ("x", "b")]),
        build_job("order", 3).steps(too_many),
    ] {
        assert!(matches!(client.submit(job).await, Err(Error::Invalid(_))));
    }
}
