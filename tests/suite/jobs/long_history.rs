//! Jobs with more attempts, logs, signals or operator actions than fit in one response.

use std::time::Duration;

use yyjob_core::{
    Action, Client, Filter, Job, JobId, Outcome, Signal, State, StepState, testing::TestKit,
};

use crate::support::*;

conformance!(
    pages_have_every_attempt_once,
    pages_are_bounded_in_bytes,
    signals_and_actions_are_paged,
    long_history_gives_steps_same_inputs,
);
conformance!([sqlite] half_a_million_attempts_give_small_responses);

/// Returns every page of the job `id`, oldest first.
async fn read_pages(client: &Client, id: JobId) -> Vec<Job> {
    let mut pages = vec![client.get(id).await.unwrap()];
    while let Some(cursor) = pages[0].earlier {
        let cursor = cursor.to_string().parse().unwrap();
        pages.insert(0, client.get_page(id, cursor).await.unwrap());
    }
    pages
}

fn collect_logs(pages: &[Job], step: usize) -> Vec<String> {
    let attempts = pages.iter().flat_map(|page| &page.steps[step].attempts);
    attempts.map(|attempt| attempt.log.trim_end().to_owned()).collect()
}

async fn pages_have_every_attempt_once(db: TestDb) {
    const ATTEMPT_COUNT: usize = 310;
    let fixture = Fixture::new(&db);
    let poll = fixture.bind_handler(|fixture, ctx| async move {
        ctx.log(ctx.attempt());
        if (ctx.attempt() as usize) < ATTEMPT_COUNT {
            return Outcome::run_again_in(Duration::ZERO);
        }
        fixture.calls.record("last");
        fixture.calls.wait_for("go", 1).await;
        Outcome::output(&ctx.output::<String>("a")?)
    });
    fixture.stub_async("b", poll);
    let kit = fixture.start_kit([build_chain("export", &["a", "b"])]).await;
    let client = kit.client();
    let id = submit_job(&client, "export", 1).await;
    fixture.calls.wait_for("last", 1).await;
    let has_live_log =
        |job: &Job| job.steps[1].attempts.last().is_some_and(|last| !last.log.is_empty());
    wait_for_job(&client, id, has_live_log).await;

    let running_pages = read_pages(&client, id).await;
    fixture.calls.record("go");
    let job = wait_for_success(&client, id).await;

    assert_eq!(job.steps[1].attempts.len(), 300);
    assert_eq!(job.steps[1].output.as_ref().unwrap().as_str(), r#""a""#);
    let expected_logs: Vec<_> = (1..=ATTEMPT_COUNT).map(|number| number.to_string()).collect();
    for pages in [running_pages, read_pages(&client, id).await] {
        assert_eq!(collect_logs(&pages, 0), [""]);
        assert_eq!(collect_logs(&pages, 1), expected_logs);
        let earlier_counts = pages.iter().map(|page| page.steps[1].earlier_attempt_count);
        assert_eq!(earlier_counts.collect::<Vec<_>>(), [0, 10]);
        for page in &pages {
            assert_eq!(page.steps[0].state, StepState::Succeeded);
            assert_eq!(
                (page.steps[0].attempt_count, page.steps[1].attempt_count),
                (1, ATTEMPT_COUNT)
            );
        }
    }
}

async fn pages_are_bounded_in_bytes(db: TestDb) {
    let engine = TestEngine::start_with_types(&db, [build_chain("export", &["a"])]).await;
    engine.stub("a", |ctx| {
        ctx.log(format_args!("{:02}{}", ctx.attempt(), "x".repeat(250_000)));
        Outcome::run_again_in(if ctx.attempt() < 20 { Duration::ZERO } else { MINUTE })
    });
    let id = engine.run_job(build_job("export", 1)).await.id;
    for _ in 0..5 {
        engine.client.signal(id, Signal::new("part").payload(&"x".repeat(900_000))).await.unwrap();
    }

    let pages = read_pages(&engine.client, id).await;

    for page in &pages {
        let log_bytes: usize = page.steps[0].attempts.iter().map(|attempt| attempt.log.len()).sum();
        assert!(log_bytes <= 4 << 20 && page.signals.len() <= 4, "{log_bytes}");
    }
    let logs = collect_logs(&pages, 0);
    assert!(logs.iter().all(|log| log.len() == 250_002));
    assert!(logs.iter().map(|log| log[..2].parse::<u32>().unwrap()).eq(1..=20));
    assert_eq!(pages.iter().map(|page| page.signals.len()).sum::<usize>(), 5);
}

async fn signals_and_actions_are_paged(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit = fixture.start_kit([build_chain("export", &["a"])]).await;
    let client = kit.client();
    kit.shutdown().await;
    let id = submit_job(&client, "export", 1).await;
    for index in 0..105 {
        client.signal(id, Signal::new("part").payload(&index)).await.unwrap();
        client.act(id, Action::restart("test").note(index.to_string())).await.unwrap();
    }

    let pages = read_pages(&client, id).await;

    let sizes: Vec<_> = pages.iter().map(|page| (page.signals.len(), page.audit.len())).collect();
    assert_eq!(sizes, [(5, 5), (100, 100)]);
    assert!(pages.iter().all(|page| (page.signal_count, page.audit_count) == (105, 105)));
    let expected: Vec<_> = (0..105).map(|index| index.to_string()).collect();
    let signals = pages.iter().flat_map(|page| &page.signals);
    assert_eq!(signals.map(|signal| signal.payload.to_string()).collect::<Vec<_>>(), expected);
    let audit = pages.iter().flat_map(|page| &page.audit);
    assert_eq!(audit.filter_map(|entry| entry.note.clone()).collect::<Vec<_>>(), expected);
}

async fn long_history_gives_steps_same_inputs(db: TestDb) {
    const SIGNAL_COUNT: u32 = 3;
    let job_type = build_chain("export", &["a", "b", "c"]).retry_ladder([]);
    let engine = TestEngine::start_with_types(&db, [job_type]).await;
    engine.stub("a", |ctx| match ctx.attempt() {
        ..50 => Outcome::run_again_in(Duration::ZERO),
        _ => Outcome::done(),
    });
    engine.stub("b", |ctx| {
        let parts: Result<Vec<u32>, _> = (0..SIGNAL_COUNT).map(|_| ctx.wait_for("part")).collect();
        Outcome::output(&format!("{:?} {}", parts?, ctx.idempotency_key()))
    });
    engine.stub("c", |ctx| Outcome::give_up(ctx.output::<String>("b")?));
    let id = engine.run_job(build_job("export", 1)).await.id;

    for run in 0..4 {
        let parts: Vec<_> = (0..SIGNAL_COUNT).map(|index| run * 10 + index).collect();
        for part in &parts {
            engine.send_signal(id, Signal::new("part").payload(part)).await;
        }

        let expected_error = Some(format!("{parts:?} {id}-1-do-{run}"));
        assert_eq!(engine.get_job(id).await.error, expected_error);
        let summary = engine.client.list(&Filter::default(), None, 1).await.unwrap().jobs.remove(0);
        assert_eq!(summary.error, expected_error);
        let states: Vec<_> = summary.steps.iter().map(|step| step.state).collect();
        assert_eq!(states, [StepState::Succeeded, StepState::Succeeded, StepState::Failed]);
        engine.apply_action(id, Action::restart("test").from_step("b")).await;
    }
}

async fn half_a_million_attempts_give_small_responses(db: TestDb) {
    let fixture = Fixture::new(&db);
    let kit = TestKit::start(fixture.build_engine([build_chain("export", &["a"])])).await.unwrap();
    let client = kit.client();
    let id = client.submit(build_job("export", 1).delay(MINUTE)).await.unwrap().id;
    // Failures and polls alternate.
    db.execute(&format!(
        "WITH RECURSIVE attempt (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM attempt WHERE n < 500000) \
         INSERT INTO yy_job_event (job_id, version, kind, step, started_at, ended_at, actor, remark) \
         SELECT {id}, n, 2 + 6 * (n % 2), 0, n, n, 'node', 'error ' || n FROM attempt; \
         UPDATE yy_job_live SET version = 500001"
    ))
    .await;

    let summary = client.list(&Filter::default(), None, 1).await.unwrap().jobs.remove(0);
    kit.advance(MINUTE).await;
    let job = client.wait(id).await.unwrap();

    assert_eq!(summary.error.as_deref(), Some("error 500000"));
    assert_eq!((job.state, job.steps[0].attempt_count), (State::Succeeded, 500_001));
    assert!(serde_json::to_string(&job).unwrap().len() < 100_000);
}
