//! Valid configs resolve to the expected job types, schedules and secrets.

use std::time::Duration;

use super::*;

#[test]
fn plain_sample_sorts_steps_numerically_and_applies_defaults() {
    let resolved = resolve_xml(PLAIN);
    let [orders, members] = &resolved.modules[..] else {
        panic!("expected two modules");
    };
    let checkout = &orders.job_types[0];
    let codes: Vec<_> = checkout.steps.iter().map(|step| &step.code).collect();
    assert_eq!(codes, ["reserve", "charge", "notify"]);
    assert_eq!((&*checkout.module_title, &*checkout.title), ("订单", "下单"));
    assert_eq!(checkout.policy.lock_time, Duration::from_secs(15 * 60));
    assert_eq!(members.job_types[0].policy, Default::default());
    assert_eq!((orders.workers, members.workers), (4, 1));
    assert_eq!(resolved.node_timeout, Duration::from_secs(30));
    assert_eq!(resolved.retention, Duration::from_secs(30 * 86_400));
}

#[test]
fn builder_config_equals_the_extended_sample() {
    let checkout = JobConfig::new("checkout")
        .title("Checkout")
        .on_failure(OnFailure::Compensate)
        .max_concurrency(40)
        .rate_limit(100, Duration::from_secs(1))
        .lock_time(Duration::from_secs(90))
        .retry_ladder([0, 10, 60, 600].map(Duration::from_secs))
        .follow_up("reports", "receipt")
        .step(
            StepConfig::new("reserve", "reserveStock").title("Reserve stock").undo("releaseStock"),
        )
        .step(
            StepConfig::new("charge", "chargeCard")
                .title("Charge the card")
                .undo("refundCard")
                .skippable(false),
        );
    let post = StepConfig::http("post", Http::new(Method::Post, "${env:MAIL_SERVICE_URL}"));
    let receipt = JobConfig::new("receipt")
        .title("Send the receipt")
        .step(post.title("Post it to the mail service"));
    let script =
        r#"./export-orders --shard "$YYJOB_SHARD_INDEX" --of "$YYJOB_SHARD_TOTAL" && echo done"#;
    let export = StepConfig::command("export", Command::new(script).shell(Shell::Sh));
    let weeknights = ScheduleConfig::cron("0 30 2 ? * MON-FRI").zone(Tz::Asia__Shanghai);
    let nightly = JobConfig::new("nightly")
        .title("Nightly export")
        .route(Route::Broadcast)
        .takeover(Takeover::LockTime)
        .lock_time(Duration::from_secs(7200))
        .schedule(weeknights.overlap(Overlap::Discard))
        .step(export.title("Export this node's shard"));
    let payload: &serde_json::value::RawValue = serde_json::from_str(r#"{"deep": false}"#).unwrap();
    let ping = JobConfig::new("ping")
        .title("Health check")
        .retry_ladder([])
        .schedule(
            ScheduleConfig::every(Duration::from_secs(30)).misfire(Misfire::Skip).payload(payload),
        )
        .step(StepConfig::command("ping", "echo alive").title("Ping"));
    let email = Channel::Email {
        url: "${env:SMTP_URL}".into(),
        from: "jobs@example.com".into(),
        to: "ops@example.com".into(),
    };
    let pushplus = Channel::PushPlus {
        token: "${env:PUSHPLUS_TOKEN}".into(),
        topic: Some("ops".into()),
        url: None,
    };
    let dingtalk = Channel::DingTalk {
        url: "${env:DINGTALK_URL}".into(),
        secret: Some("${env:DINGTALK_SECRET}".into()),
    };
    let url = "${env:ALARM_URL}".into();
    let reports = ModuleConfig::new("reports").title("Reports").workers(2);
    let config = Config::new()
        .retention(Duration::from_secs(90 * 86_400))
        .alarm(AlarmConfig::new(email))
        .alarm(AlarmConfig::new(pushplus).module("orders").job("checkout"))
        .alarm(AlarmConfig::new(dingtalk))
        .alarm(AlarmConfig::new(Channel::Webhook { url }))
        .module(ModuleConfig::new("orders").title("Orders").workers(16).job(checkout))
        .module(reports.job(receipt).job(nightly).job(ping));

    let from_builder = config.check().unwrap();
    let from_xml = resolve_xml(EXTENDED);
    assert_eq!(format_snapshot(&from_builder), format_snapshot(&from_xml));
    assert_eq!(
        (&from_builder.alarms, &from_builder.builtin_steps),
        (&from_xml.alarms, &from_xml.builtin_steps)
    );
    assert_eq!(from_xml.schedules[0].name, "reports/nightly");
    assert_eq!(from_xml.builtin_steps[0].handler, "<http> reports/receipt/post");
    assert_eq!(from_xml.modules[1].job_types[2].steps[0].handler, "<command> reports/ping/ping");
}

#[test]
fn schedules_inherit_the_config_zone_and_use_explicit_names() {
    let xml = replace_first(EXTENDED, "retention=", r#"zone="Europe/Paris" retention="#);
    let extra_schedule = r#"<schedule name="noon" cron="0 12 * * *"/><schedule every"#;
    let schedules = resolve_xml(&replace_first(&xml, "<schedule every", extra_schedule)).schedules;
    let actual: Vec<_> = schedules
        .iter()
        .map(|schedule| format!("{}: {}", schedule.name, schedule.timing))
        .collect();
    let expected = [
        "reports/nightly: 0 30 2 ? * MON-FRI (Asia/Shanghai)",
        "noon: 0 12 * * * (Europe/Paris)",
        "reports/ping: every 30s",
    ];
    assert_eq!(actual, expected);
}

#[test]
fn follow_up_may_belong_to_another_service() {
    let resolved = resolve_xml(&replace_first(EXTENDED, r#"module="reports""#, r#"module="mail""#));
    let follow_ups = &resolved.modules[0].job_types[0].policy.follow_ups;
    assert_eq!(follow_ups[0].to_string(), "mail/receipt");
}

#[test]
fn dedent_removes_only_the_common_indentation() {
    for script_xml in [
        "\n    if 1 &lt; 2:\n        print(1)\n\n    print(2)\n  ",
        "\r\n\t<![CDATA[\r\n\t\tif 1 < 2:\r\n\t\t    print(1)\r\n\r\n\t\tprint(2)\r\n\t]]>\r\n",
        "\n    <![CDATA[if 1 < 2:\n    print(1)\n\nprint(2)]]>\n",
    ] {
        let resolved = resolve_xml(&replace_first(EXTENDED, "echo alive", script_xml));
        let BuiltinAction::Command(command) = &resolved.builtin_steps[2].action else {
            panic!("expected a command");
        };
        assert_eq!(command.script, "if 1 < 2:\n    print(1)\n\nprint(2)");
    }
}

#[test]
fn secrets_are_listed_resolved_and_redacted() {
    let request = r#"url="https://example.com/hunter2">
        <header name="Authorization" value="Bearer ${env:API_KEY}!"/></http>"#;
    let xml = replace_first(EXTENDED, r#"url="${env:MAIL_SERVICE_URL}"/>"#, request);
    let config = Config::from_xml(&xml);
    let resolved = load_bytes(xml.as_bytes()).unwrap();
    assert_eq!(
        resolved.list_secret_variables().join(" "),
        "ALARM_URL API_KEY DINGTALK_SECRET DINGTALK_URL PUSHPLUS_TOKEN SMTP_URL"
    );
    let BuiltinAction::Http(http) = &resolved.builtin_steps[0].action else {
        panic!("expected a request");
    };
    assert!(!format!("{config:?} {resolved:?} {}", http.url).contains("hunter2"));

    let header = &http.headers[0].1;
    let header_value = header.resolve_with(|_| Some("${env:X}".into()));
    assert_eq!(header_value.unwrap(), "Bearer ${env:X}!");
    for value in [None, Some(String::new())] {
        let error = header.resolve_with(|_| value.clone()).unwrap_err().to_string();
        assert!(error.starts_with("jobs.xml:31: environment variable `API_KEY`"), "{error}");
    }
    assert_eq!(Secret::from("${env:PATH}").resolve().ok(), std::env::var("PATH").ok());
}

#[test]
fn only_enabled_modules_require_handlers() {
    let resolved = load_bytes(EXTENDED.as_bytes()).unwrap();
    resolved.check_handlers(&["reports"], &[]).unwrap();
    let mut handlers = ["reserveStock", "releaseStock", "chargeCard", "refundCard"];
    resolved.check_handlers(&["orders"], &handlers).unwrap();
    handlers[3] = "refundCart";
    assert_eq!(
        resolved.check_handlers(&["orders"], &handlers).unwrap_err().to_string(),
        "jobs.xml:20: handler `refundCard` is not registered; \
         add `.step(\"refundCard\", ..)` to the engine builder, or did you mean `refundCart`?"
    );
    let error = resolved.check_handlers(&["order"], &handlers).unwrap_err();
    assert!(error.to_string().ends_with("did you mean `orders`?"));
}

#[test]
fn loads_thousands_of_job_types() {
    let resolved = resolve_xml(&build_follow_up_chain(5000));
    assert_eq!(resolved.modules[0].job_types.len(), 5000);
    assert_eq!(resolved.schedules.len(), 5000);
}
