//! The built-in channels, each against a mock server on loopback.

use axum::{http::StatusCode, response::IntoResponse};
use mailparse::MailHeaderMap;
use yyjob_core::{
    State,
    config::{AlarmConfig, Channel},
};

use super::{smtp::MockSmtpServer, vendors::*, *};

conformance!(
    job_text_is_escaped_on_every_channel,
    corrected_url_replaces_the_failing_channel,
    unresponsive_smtp_server_blocks_nothing_and_later_receives_digest,
);
conformance!(
    [sqlite] errors_in_200_responses_are_retried_and_redacted,
    sustained_alarms_stay_within_vendor_rate_limits,
    vendor_backoff_response_delays_next_send,
    content_rejected_by_vendor_does_not_block_channel,
    invalid_address_fails_startup_and_is_redacted
);

async fn job_text_is_escaped_on_every_channel(db: TestDb) {
    let (fixture, smtp, mut vendors) =
        (AlarmFixture::new(db).await, MockSmtpServer::start().await, Vec::new());
    let mut config = build_config()
        .console_url("https://shop.example/yyJob/")
        .alarm(smtp.build_channel_config());
    for name in VENDORS {
        let vendor = MockVendor::start(name, &fixture.clock).await;
        config = config.alarm(vendor.build_channel_config());
        vendors.push(vendor);
    }
    let _node = fixture.build_node(config).start().await.unwrap();
    let key = "订单🎉<at user_id=\"all\">\r\nBcc: thief@shop.example";
    let error =
        format!("declined <!channel> <@all> [a](b) &\r\n.\r\nKey: x {}", "错<".repeat(4000));

    let id = fixture.run_failing_job(NewJob::new("shop", "order").key(key), &error).await;
    for name in VENDORS.into_iter().chain(["email"]) {
        fixture.wait_until_sent(name).await;
    }

    let link = format!("https://shop.example/yyJob/console/jobs/{id}");
    let texts = vendors.iter().map(|vendor| (vendor.name, vendor.list_texts()));
    for (name, texts) in texts.chain([("email", smtp.list_bodies())]) {
        let [text] = &texts[..] else { panic!("{name}: {texts:?}") };
        for part in ["shop/order", "Key: 订单🎉", "Step: refuse", "Error: declined", &link] {
            assert!(text.contains(part), "{name} lacks {part}: {text}");
        }
        assert!(
            !text.contains("card-4111") && !text.contains("\nKey: x") && !text.contains("\nBcc")
        );
        match name {
            "slack" => assert!(text.contains("&lt;!channel&gt; &lt;@all&gt; [a](b) &amp;")),
            "email" | "webhook" => assert!(text.contains("<!channel>")),
            _ => assert!(!text.contains(['<', '>']) && !text.contains("]("), "{name}: {text}"),
        }
    }
    let webhook = vendors[5].state.lock().bodies[0].clone();
    assert_eq!(webhook["alarms"][0]["key"], key);
    assert_eq!(webhook["alarms"][0]["link"], link);
    assert!(!webhook.to_string().contains("card-4111"));
    let (to, data) = smtp.state.lock().mails[0].clone();
    let mail = mailparse::parse_mail(&data).unwrap();
    assert_eq!(to, ["ops@shop.example", "duty@shop.example"]);
    assert_eq!(mail.ctype.mimetype, "text/plain");
    assert_eq!(mail.headers.get_all_values("Subject"), ["yyjob: job failed: shop/order"]);
    assert_eq!(mail.headers.get_first_value("Bcc"), None);
}

async fn corrected_url_replaces_the_failing_channel(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let start_node = async |vendor: &MockVendor| {
        let config = build_config().alarm(vendor.build_channel_config());
        fixture.build_node(config).start().await.unwrap()
    };
    let wrong = MockVendor::start("slack", &fixture.clock).await;
    wrong.state.lock().queued_responses.push_back(build_response("slack", 903));
    let old_node = start_node(&wrong).await;
    fixture.client.send_test_alarm("ops").await.unwrap();
    fixture.wait_for_delivery("slack", DeliveryState::Retrying).await;
    old_node.shutdown(SECOND).await;

    let corrected = MockVendor::start("slack", &fixture.clock).await;
    let _new_node = start_node(&corrected).await;
    fixture.wait_until_sent("slack").await;

    let entry = fixture.client.alarms(None, 1).await.unwrap().alarms.remove(0);
    let channels = Vec::from_iter(entry.deliveries.iter().map(|delivery| &delivery.channel));
    assert_eq!(channels, ["log", "slack"]);
    assert!(!entry.is_only_logged());
    assert_eq!(corrected.list_texts().len(), 1);
}

async fn errors_in_200_responses_are_retried_and_redacted(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    for name in VENDORS {
        let vendor = MockVendor::start(name, &fixture.clock).await;
        let second = match name {
            "slack" | "webhook" => (StatusCode::FOUND, [("location", "/send")]).into_response(),
            _ => "<html>Please sign in</html>".into_response(),
        };
        vendor.state.lock().queued_responses.extend([build_response(name, 903), second]);
        fixture.clock.advance(SECOND * 3600);
        let node = fixture
            .build_node(build_config().alarm(vendor.build_channel_config()))
            .start()
            .await
            .unwrap();

        fixture.client.send_test_alarm("ops").await.unwrap();
        let error = fixture.wait_for_delivery(name, DeliveryState::Retrying).await.error.unwrap();
        assert!(error.contains("903") || error.contains("400"), "{error}");
        for file in std::fs::read_dir(fixture.db.directory.path()).unwrap() {
            // Reads the file in a subprocess, because closing it in this process would release
            // SQLite's POSIX locks.
            let mut grep = std::process::Command::new("grep");
            grep.args(["-qE", &format!("{TOKEN}|SECdemo")]).arg(file.unwrap().path());
            assert_eq!(grep.status().unwrap().code(), Some(1));
        }
        fixture.wait_until_sent(name).await;
        fixture.wait_until_sent("log").await;

        let requests = vendor.state.lock().requests.clone();
        assert_eq!((requests.len(), vendor.list_texts().len()), (3, 1), "{name}");
        assert!(requests[1].0 - requests[0].0 <= 20_000);
        node.shutdown(SECOND).await;
    }
}

async fn sustained_alarms_stay_within_vendor_rate_limits(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    for (name, alarms) in VENDORS.into_iter().zip([205, 25, 25, 8, 8]) {
        let vendor = MockVendor::start(name, &fixture.clock).await;
        fixture.clock.advance(SECOND * 3600);
        let start_node =
            || fixture.build_node(build_config().alarm(vendor.build_channel_config())).start();
        let nodes = tokio::try_join!(start_node(), start_node()).unwrap();

        for _ in 0..alarms {
            fixture.client.send_test_alarm("ops").await.unwrap();
            fixture.clock.advance(SECOND);
            fixture.wait_until_sent(name).await;
        }

        assert_eq!(vendor.list_texts().len(), alarms, "{name}");
        tokio::join!(nodes.0.shutdown(SECOND), nodes.1.shutdown(SECOND));
    }
}

async fn vendor_backoff_response_delays_next_send(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let slack = MockVendor::start("slack", &fixture.clock).await;
    let pushplus = MockVendor::start("pushplus", &fixture.clock).await;
    let rate_limited = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "90")]);
    slack.state.lock().queued_responses.push_back(rate_limited.into_response());
    pushplus.state.lock().queued_responses.push_back(build_response("pushplus", 900));
    let webhook = MockVendor::start("webhook", &fixture.clock).await;
    let dates = [
        ("date", "Sun, 06 Nov 1994 08:49:37 GMT"),
        ("retry-after", "Sun, 06 Nov 1994 08:51:37 GMT"),
    ];
    let unavailable = (StatusCode::SERVICE_UNAVAILABLE, dates);
    webhook.state.lock().queued_responses.push_back(unavailable.into_response());
    let config = build_config()
        .alarm(slack.build_channel_config())
        .alarm(pushplus.build_channel_config())
        .alarm(webhook.build_channel_config());
    let _node = fixture.build_node(config).start().await.unwrap();

    fixture.client.send_test_alarm("ops").await.unwrap();

    let get_next_attempt_time = async |name| {
        fixture.wait_for_delivery(name, DeliveryState::Retrying).await.next_try_at.unwrap()
    };
    assert_eq!(get_next_attempt_time("slack").await, fixture.clock.now() + SECOND * 90);
    assert_eq!(get_next_attempt_time("webhook").await, fixture.clock.now() + SECOND * 120);
    assert_eq!(get_next_attempt_time("pushplus").await.to_rfc3339(), "2023-11-15T16:00:00+00:00");
}

async fn content_rejected_by_vendor_does_not_block_channel(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let vendor = MockVendor::start("dingtalk", &fixture.clock).await;
    vendor.state.lock().banned_word = Some("lottery");
    let _node = fixture
        .build_node(build_config().alarm(vendor.build_channel_config()))
        .start()
        .await
        .unwrap();

    let id =
        fixture.run_failing_job(NewJob::new("shop", "order").key("lottery"), "no lottery").await;
    fixture.wait_until_sent("dingtalk").await;

    assert!(vendor.list_texts()[0].contains(&format!("shop/order\nJob: {id}")));
}

async fn invalid_address_fails_startup_and_is_redacted(db: TestDb) {
    let fixture = AlarmFixture::new(db).await;
    let build_email_channel = |url: &str, to: &str| Channel::Email {
        url: url.into(),
        from: "a@b.example".into(),
        to: to.into(),
    };
    for (channel, cause) in [
        (Channel::Slack { url: "${env:YYJOB_NEVER_SET}".into() }, "YYJOB_NEVER_SET"),
        (build_email_channel(&format!("smtp://127.0.0.1?{TOKEN}"), "c@b.example"), "`url`"),
        (build_email_channel("smtp://127.0.0.1", &format!("{TOKEN}@@")), "`to`"),
    ] {
        let started =
            fixture.build_node(build_config().alarm(AlarmConfig::new(channel))).start().await;
        let error = started.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains(TOKEN), "{error}");
    }
}

async fn unresponsive_smtp_server_blocks_nothing_and_later_receives_digest(db: TestDb) {
    let (fixture, smtp) = (AlarmFixture::new(db).await, MockSmtpServer::start().await);
    let chat = MockVendor::start("wecom", &fixture.clock).await;
    smtp.state.lock().is_unresponsive = true;
    let start = || {
        fixture
            .build_node(
                build_config()
                    .alarm(smtp.build_channel_config())
                    .alarm(chat.build_channel_config()),
            )
            .start()
    };
    let node = start().await.unwrap();

    let build_order =
        |n: u32| NewJob::new("shop", "order").key(n.to_string()).payload(&["declined"]);
    fixture.client.submit_all((0..1000).map(build_order)).await.unwrap();
    wait_until(|| async {
        (fixture.client.stats().await.unwrap()[&State::Failed] == 1000).then_some(())
    })
    .await;
    let healthy = fixture.client.submit(NewJob::new("shop", "ship")).await.unwrap().id;
    assert_eq!(fixture.client.wait(healthy).await.unwrap().state, State::Succeeded);
    fixture.wait_until_sent("wecom").await;
    let error = fixture.wait_for_delivery("email", DeliveryState::Retrying).await.error.unwrap();
    assert!(error.starts_with("delivery timed out after"), "{error}");

    // The node crashes during its next delivery attempt.
    fixture.clock.advance(SECOND * 60);
    wait_until(|| async { (smtp.state.lock().connections >= 2).then_some(()) }).await;
    drop(node);
    let _node = start().await.unwrap();
    smtp.state.lock().is_unresponsive = false;
    fixture.clock.advance(SECOND * 60);
    fixture.wait_until_sent("email").await;

    assert_eq!(smtp.list_bodies().len(), 1);
    assert!(smtp.list_bodies()[0].contains("And 950 more."));
    assert_eq!(chat.list_texts().iter().map(|text| parse_alarm_count(text)).sum::<u64>(), 1000);
    assert!(chat.list_texts().len() < 20);
}
