//! Schedule ticks, misfire policies, operator actions and config changes.

use std::time::Duration;

use yyjob_core::{
    Client, Config, Database, Engine, EngineBuilder, Error, JobTypeName, Outcome, State,
    config::{ModuleConfig, ScheduleConfig, Tz},
    schedule::{Misfire, MissCause, Overlap, Schedule, ScheduleFilter, ScheduleSource, Timing},
    testing::{ManualClock, TestKit},
};

use super::{build_report_config, parse_time};
use crate::support::*;

conformance!(
    three_nodes_create_one_job_per_tick,
    ticks_during_downtime_follow_misfire_policy,
    fixed_time_fires_once_on_both_dst_transitions,
    runtime_schedule_changes_reach_every_node,
    config_schedule_can_be_paused_and_fired_but_not_modified,
    schedule_list_supports_pagination_and_search,
    last_started_node_determines_config_schedules,
    node_fires_only_schedules_of_its_modules,
    invalid_schedule_does_not_block_other_schedules,
    tick_history_is_bounded,
    schedules_of_600_job_types_all_fire_on_time,
);

fn build_minutely_schedule(name: &str) -> ScheduleConfig {
    ScheduleConfig::every(MINUTE).name(name)
}

fn build_runtime_schedule(name: &str, period: Duration) -> Schedule {
    Schedule::new(name, JobTypeName::new("shop", "report"), Timing::every(period).unwrap())
}

/// Starts nodes on one manual clock. The handler `note` records its tick's time of day and payload.
struct NodeFactory {
    url: String,
    clock: ManualClock,
    calls: CallLog,
}

impl NodeFactory {
    fn new(db: &TestDb) -> Self {
        Self { url: db.url.clone(), clock: build_midnight_clock(), calls: CallLog::default() }
    }

    fn build_engine(&self, config: Config) -> EngineBuilder {
        let calls = self.calls.clone();
        Engine::builder(&self.url).config(config).step_fn("note", move |ctx| {
            let (at, payload) = (ctx.scheduled_at().unwrap(), ctx.payload::<Option<String>>());
            calls.record(format!("{}{}", at.format("%R"), payload.unwrap().unwrap_or_default()));
            async { Outcome::done() }
        })
    }

    async fn start(&self, config: Config) -> TestKit {
        TestKit::start_with(self.build_engine(config), self.clock.clone()).await.unwrap()
    }

    async fn connect_client(&self) -> Client {
        Client::connect(Database::from(&self.url).clock(self.clock.clone())).await.unwrap()
    }

    /// Advances the clock one minute at a time, with all of `kits` competing for each tick.
    async fn run_minutes(&self, kits: &[&TestKit], minutes: usize) {
        for _ in 0..minutes {
            self.clock.advance(MINUTE);
            futures_util::future::join_all(kits.iter().map(|kit| kit.run_until_idle())).await;
        }
    }

    fn join_sorted_calls(&self) -> String {
        let mut entries = self.calls.entries();
        entries.sort();
        entries.join(" ")
    }
}

async fn three_nodes_create_one_job_per_tick(db: TestDb) {
    let calls = CallLog::default();
    let start_node = || {
        let build_secondly_schedule = || ScheduleConfig::cron("* * * * * ?").zone(Tz::UTC);
        let allowed = build_secondly_schedule().name("allow").overlap(Overlap::Allow).payload(&0);
        let calls = calls.clone();
        Engine::builder(&db.url)
            .config(build_report_config([
                allowed,
                build_secondly_schedule().name("serial").payload(&1),
            ]))
            .step_fn("note", move |ctx| {
                let second = ctx.scheduled_at().unwrap().timestamp();
                calls.record(format!("{} {second}", ctx.payload::<u8>().unwrap()));
                async { Outcome::done() }
            })
            .start()
    };
    let first = start_node().await.unwrap();
    let _others = tokio::try_join!(start_node(), start_node()).unwrap();
    let start_time = first.client().now().await.unwrap().timestamp() + 1;

    let ticks = (start_time..start_time + 4)
        .flat_map(|second| [0, 1].map(|payload| format!("{payload} {second}")));
    for tick in ticks {
        calls.wait_for(&tick, 1).await;
    }
    assert!(calls.entries().iter().all(|tick| calls.count(tick) == 1), "{calls:?}");
}

async fn ticks_during_downtime_follow_misfire_policy(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let build_config = || {
        let skip = build_minutely_schedule("skip").misfire(Misfire::Skip);
        build_report_config([build_minutely_schedule("once").payload("o"), skip.payload("s")])
    };
    let kit = nodes.start(build_config()).await;
    kit.advance(MINUTE).await;
    kit.shutdown().await;

    nodes.clock.advance(MINUTE * 7 + Duration::from_secs(1));
    let (one, other) = tokio::join!(nodes.start(build_config()), nodes.start(build_config()));
    tokio::join!(one.run_until_idle(), other.run_until_idle());
    nodes.run_minutes(&[&one, &other], 1).await;

    assert_eq!(nodes.join_sorted_calls(), "00:01o 00:01s 00:08o 00:09o 00:09s");
    for name in ["once", "skip"] {
        let schedule = one.client().schedule(name).await.unwrap();
        let [miss] = schedule.misses[..] else { panic!("{schedule:?}") };
        assert_eq!((schedule.missed, miss.ticks, miss.cause), (7, 7, MissCause::Misfire));
        let span = ["2030-01-01T00:02:00Z", "2030-01-01T00:08:00Z"].map(parse_time);
        assert_eq!([miss.first, miss.last], span);
    }
}

async fn fixed_time_fires_once_on_both_dst_transitions(db: TestDb) {
    // New York skips 02:30 on the tenth of March, and has 01:30 twice on the third of November.
    for (previous_day, cron, ticks) in [
        ("2030-03-09T00:00:00Z", "30 2 * * *", "07:30 07:00 06:30"),
        ("2030-11-02T00:00:00Z", "0 30 1 * * ?", "05:30 05:30 06:30"),
    ] {
        let nodes = NodeFactory {
            clock: ManualClock::at(parse_time(previous_day)),
            ..NodeFactory::new(&db)
        };
        let nightly = ScheduleConfig::cron(cron).zone(Tz::America__New_York);
        let kit = nodes.start(build_report_config([nightly])).await;
        kit.advance(MINUTE * 60 * 24 * 3).await;
        assert_eq!(nodes.calls.entries().join(" "), ticks);
        let client = kit.client();
        assert_eq!(client.schedule("shop/report").await.unwrap().missed, 0);
        kit.shutdown().await;
        // Otherwise the months until the next case would be recorded as an outage.
        client.delete_schedule("shop/report").await.unwrap();
    }
}

async fn runtime_schedule_changes_reach_every_node(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let (one, other) =
        (nodes.start(build_report_config([])).await, nodes.start(build_report_config([])).await);
    let (kits, client) = ([&one, &other], nodes.connect_client().await);

    client.create_schedule(&build_runtime_schedule("日报", MINUTE)).await.unwrap();
    nodes.run_minutes(&kits, 2).await;
    let mut slower = build_runtime_schedule("日报", MINUTE * 2);
    slower.payload = yyjob_core::Json::of("🎉").unwrap();
    assert!(matches!(client.create_schedule(&slower).await, Err(Error::Conflict(_))));
    client.save_schedule(&slower).await.unwrap();
    nodes.run_minutes(&kits, 2).await;
    client.pause_schedule("日报", "ops").await.unwrap();
    nodes.run_minutes(&kits, 2).await;
    client.resume_schedule("日报").await.unwrap();
    nodes.run_minutes(&kits, 2).await;

    let schedule = client.schedule("日报").await.unwrap();
    assert_eq!((schedule.source, schedule.missed), (ScheduleSource::RunTime, 0));
    assert_eq!(
        schedule.next_fires[..2],
        ["2030-01-01T00:10:00Z", "2030-01-01T00:12:00Z"].map(parse_time)
    );
    assert_eq!(schedule.ticks[0].at, parse_time("2030-01-01T00:08:00Z"));
    assert_eq!(
        Vec::from_iter(schedule.ticks.iter().map(|tick| tick.state)),
        [Some(State::Succeeded); 4]
    );

    client.delete_schedule("日报").await.unwrap();
    nodes.run_minutes(&kits, 2).await;
    assert_eq!(nodes.join_sorted_calls(), "00:01 00:02 00:04🎉 00:08🎉");
    assert!(matches!(client.schedule("日报").await, Err(Error::NotFound(_))));
    assert!(matches!(client.fire_schedule("日报", "ops").await, Err(Error::NotFound(_))));
    assert_eq!(db.query_integers("SELECT id FROM yy_job_tick").await, [0_i64; 0]);

    let misnamed = client.create_schedule(&build_runtime_schedule("a b", MINUTE)).await;
    assert!(matches!(misnamed, Err(Error::Invalid(_))), "{misnamed:?}");
    slower.job_type.job = "reprot".into();
    assert!(matches!(client.save_schedule(&slower).await, Err(Error::UnknownJobType(_))));
}

async fn config_schedule_can_be_paused_and_fired_but_not_modified(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let kit = nodes.start(build_report_config([ScheduleConfig::every(MINUTE)])).await;
    let (client, name) = (kit.client(), "shop/report");

    assert!(matches!(client.delete_schedule(name).await, Err(Error::Conflict(_))));
    assert!(matches!(
        client.save_schedule(&build_runtime_schedule(name, MINUTE)).await,
        Err(Error::Conflict(_))
    ));
    client.pause_schedule(name, "ops").await.unwrap();
    kit.advance(MINUTE * 2).await;
    let fired = client.fire_schedule(name, "night shift").await.unwrap();
    kit.advance(MINUTE).await;

    let schedule = client.schedule(name).await.unwrap();
    assert_eq!((schedule.pause.unwrap().by.as_str(), schedule.next_fires.len()), ("ops", 0));
    let [tick] = &schedule.ticks[..] else { panic!("{:?}", schedule.ticks) };
    assert_eq!((tick.job_id, tick.fired_by.as_deref()), (fired, Some("night shift")));
    client.resume_schedule(name).await.unwrap();
    kit.advance(MINUTE).await;
    assert_eq!(nodes.join_sorted_calls(), "00:02 00:04");
}

async fn schedule_list_supports_pagination_and_search(db: TestDb) {
    let names = ["Sales", "audit", "sales", "stock", "wholesale"];
    let kit =
        NodeFactory::new(&db).start(build_report_config(names.map(build_minutely_schedule))).await;
    let format_page = async |search: &str, module: &str, after| {
        let filter = ScheduleFilter { search: Some(search.into()), module: Some(module.into()) };
        let page = kit.client().schedules(&filter, after, 2).await.unwrap();
        let names: Vec<_> = page.schedules.into_iter().map(|schedule| schedule.name).collect();
        format!("{} of {} then {:?}", names.join(" "), page.total, page.next)
    };
    assert_eq!(format_page("SALE", "shop", None).await, r#"Sales sales of 3 then Some("sales")"#);
    assert_eq!(format_page("SALE", "shop", Some("sales")).await, "wholesale of 3 then None");
    assert_eq!(
        format_page("shop/rep", "shop", Some("sales")).await,
        "stock wholesale of 5 then None"
    );
    assert_eq!(format_page("", "depot", None).await, " of 0 then None");
    for (limit, expected_count) in [(0, 1), (501, 5)] {
        let page = kit.client().schedules(&ScheduleFilter::default(), None, limit).await.unwrap();
        assert_eq!(page.schedules.len(), expected_count);
    }
}

async fn last_started_node_determines_config_schedules(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let build_old_config = || {
        let (changed, removed) =
            (build_minutely_schedule("changed"), build_minutely_schedule("removed"));
        build_report_config([
            changed.payload("c"),
            removed.payload("r"),
            build_minutely_schedule("paused").payload("p"),
        ])
    };
    let old = nodes.start(build_old_config()).await;
    let client = old.client();
    client.pause_schedule("paused", "ops").await.unwrap();
    nodes.run_minutes(&[&old], 1).await;

    let changed = ScheduleConfig::every(MINUTE * 2).name("changed").payload("C");
    let new = nodes
        .start(build_report_config([changed, build_minutely_schedule("paused").payload("P")]))
        .await;
    nodes.run_minutes(&[&old, &new], 1).await;
    old.shutdown().await;
    wait_until(|| async {
        matches!(client.schedule("removed").await, Err(Error::NotFound(_))).then_some(())
    })
    .await;
    nodes.run_minutes(&[&new], 2).await;
    new.shutdown().await;
    assert_eq!(nodes.join_sorted_calls(), "00:01c 00:01r 00:02C 00:02r 00:04C");

    // Deploys a config without the paused schedule, and then rolls back to the first config.
    nodes.start(build_report_config([])).await.shutdown().await;
    let rolled_back = nodes.start(build_old_config()).await;
    nodes.run_minutes(&[&rolled_back], 1).await;
    assert_eq!(nodes.join_sorted_calls(), "00:01c 00:01r 00:02C 00:02r 00:04C 00:05c 00:05r");
    assert!(client.schedule("paused").await.unwrap().pause.is_some());
}

async fn node_fires_only_schedules_of_its_modules(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let build_depot_module = |name: &str| {
        let count =
            build_chain("count", &["note"]).schedule(build_minutely_schedule(name).payload("d"));
        ModuleConfig::new("depot").job(count)
    };
    let build_two_module_config = || {
        build_report_config([build_minutely_schedule("sales").payload("s")])
            .module(build_depot_module("stock"))
    };
    nodes.start(build_two_module_config()).await.shutdown().await;
    let kit = TestKit::start_with(
        nodes.build_engine(build_two_module_config()).modules(["shop"]),
        nodes.clock.clone(),
    );
    let kit = kit.await.unwrap();

    let conflicting_node = nodes.build_engine(Config::new().module(build_depot_module("sales")));
    let error = TestKit::start_with(conflicting_node, nodes.clock.clone()).await.unwrap_err();
    assert!(error.to_string().contains("is already used by module shop"), "{error}");

    kit.advance(MINUTE * 2).await;

    assert_eq!(nodes.join_sorted_calls(), "00:01s 00:02s");
    let stock = kit.client().schedule("stock").await.unwrap();
    assert!(stock.ticks.is_empty() && stock.fault.unwrap().contains("no node is running"));
}

async fn invalid_schedule_does_not_block_other_schedules(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let kit = nodes
        .start(build_shop_config(
            4,
            [build_chain("report", &["note"]), build_chain("gone", &["note"])],
        ))
        .await;
    let client = kit.client();
    let mut orphan = build_runtime_schedule("orphan", MINUTE);
    orphan.job_type.job = "gone".into();
    for schedule in
        [orphan, build_runtime_schedule("corrupt", MINUTE), build_runtime_schedule("valid", MINUTE)]
    {
        client.create_schedule(&schedule).await.unwrap();
    }
    kit.shutdown().await;
    db.execute("UPDATE yy_job_schedule SET content = 'x' WHERE name = 'corrupt'").await;

    nodes.start(build_report_config([])).await.advance(MINUTE * 2).await;

    assert_eq!(nodes.join_sorted_calls(), "00:01 00:02");
    let page = client.schedules(&ScheduleFilter::default(), None, 10).await.unwrap();
    let [corrupt, orphan, _] = &page.schedules[..] else { panic!("{page:?}") };
    assert!(corrupt.fault.as_ref().unwrap().contains("failed to decode schedule"));
    assert_eq!((orphan.missed, orphan.misses[0].cause), (2, MissCause::NoJobType));
    client.delete_schedule("corrupt").await.unwrap();
}

async fn tick_history_is_bounded(db: TestDb) {
    let nodes = NodeFactory::new(&db);
    let kit = nodes
        .start(build_report_config([build_minutely_schedule("skip").misfire(Misfire::Skip)]))
        .await;
    nodes.run_minutes(&[&kit], 1).await;
    nodes.clock.advance(MINUTE / 2);
    nodes.run_minutes(&[&kit], 110).await;

    let count_rows = || async { db.query_integers("SELECT id FROM yy_job_tick").await.len() };
    wait_until(|| async { (count_rows().await <= 76).then_some(()) }).await;
    let schedule = kit.client().schedule("skip").await.unwrap();
    assert_eq!((schedule.missed, schedule.misses.len(), schedule.ticks.len()), (110, 50, 1));
    assert_eq!(schedule.misses[0].last, parse_time("2030-01-01T01:51:00Z"));
}

async fn schedules_of_600_job_types_all_fire_on_time(db: TestDb) {
    const TYPE_COUNT: usize = 600;
    let nodes = NodeFactory::new(&db);
    let build_job_type = |index: usize| {
        let schedule = ScheduleConfig::every(MINUTE).payload(&format!("-{index:03}"));
        build_chain(&format!("job{index}"), &["note"]).schedule(schedule)
    };
    let build_config = || build_shop_config(8, (0..TYPE_COUNT).map(build_job_type));
    let (one, other) = (nodes.start(build_config()).await, nodes.start(build_config()).await);
    nodes.run_minutes(&[&one, &other], 1).await;
    assert_eq!(
        nodes.join_sorted_calls(),
        Vec::from_iter((0..TYPE_COUNT).map(|index| format!("00:01-{index:03}"))).join(" ")
    );
}
