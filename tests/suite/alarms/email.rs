//! The e-mail channel's greeting and its handling of rejected recipients.

use mailin::response;

use super::{smtp::MockSmtpServer, *};

conformance!(
    [sqlite] rejected_recipient_does_not_block_the_others,
    deferred_recipient_is_retried_without_duplicates,
    persistently_deferred_recipient_does_not_block_the_channel,
    alarm_is_retried_if_every_recipient_is_rejected,
    greeting_has_the_qualified_host_name
);

const FIRST_RECIPIENT: &str = "ops@shop.example";
const SECOND_RECIPIENT: &str = "duty@shop.example";

async fn raise_test_alarm(fixture: &AlarmFixture, smtp: &MockSmtpServer) -> Engine {
    let config = build_config().alarm(smtp.build_channel_config());
    let node = fixture.build_node(config).start().await.unwrap();
    fixture.client.send_test_alarm("ops").await.unwrap();
    node
}

async fn rejected_recipient_does_not_block_the_others(db: TestDb) {
    let (fixture, smtp) = (AlarmFixture::new(db).await, MockSmtpServer::start().await);
    smtp.reject_recipient(FIRST_RECIPIENT, response::NO_MAILBOX);
    let _node = raise_test_alarm(&fixture, &smtp).await;
    let state = wait_until(|| async {
        let state = fixture.get_delivery("email").await?.state;
        matches!(state, DeliveryState::Sent | DeliveryState::Retrying).then_some(state)
    });
    assert_eq!(state.await, DeliveryState::Sent);
    assert_eq!(smtp.list_recipients(), [SECOND_RECIPIENT]);
}

async fn deferred_recipient_is_retried_without_duplicates(db: TestDb) {
    let (fixture, smtp) = (AlarmFixture::new(db).await, MockSmtpServer::start().await);
    smtp.reject_recipient(FIRST_RECIPIENT, response::INTERNAL_ERROR);
    let _node = raise_test_alarm(&fixture, &smtp).await;
    let error = fixture.wait_for_delivery("email", DeliveryState::Retrying).await.error.unwrap();
    assert!(error.contains("recipient 1") && error.contains("451"), "{error}");
    assert_eq!(smtp.list_recipients(), [SECOND_RECIPIENT]);

    smtp.state.lock().rejections.clear();
    fixture.wait_until_sent("email").await;
    assert_eq!(smtp.list_recipients(), [SECOND_RECIPIENT, FIRST_RECIPIENT]);
}

async fn persistently_deferred_recipient_does_not_block_the_channel(db: TestDb) {
    let (fixture, smtp) = (AlarmFixture::new(db).await, MockSmtpServer::start().await);
    smtp.reject_recipient(FIRST_RECIPIENT, response::OUT_OF_SPACE);
    let _node = raise_test_alarm(&fixture, &smtp).await;
    fixture.wait_until_sent("email").await;
    assert_eq!(smtp.list_recipients(), [SECOND_RECIPIENT]);
}

async fn alarm_is_retried_if_every_recipient_is_rejected(db: TestDb) {
    let (fixture, smtp) = (AlarmFixture::new(db).await, MockSmtpServer::start().await);
    smtp.reject_recipient(FIRST_RECIPIENT, response::NO_MAILBOX);
    smtp.reject_recipient(SECOND_RECIPIENT, response::NO_MAILBOX);
    let _node = raise_test_alarm(&fixture, &smtp).await;
    let error = fixture.wait_for_delivery("email", DeliveryState::Retrying).await.error.unwrap();
    assert!(error.contains("550"), "{error}");

    smtp.state.lock().rejections.clear();
    fixture.wait_until_sent("email").await;
    assert_eq!(smtp.list_recipients(), [FIRST_RECIPIENT, SECOND_RECIPIENT]);
}

async fn greeting_has_the_qualified_host_name(db: TestDb) {
    let (fixture, smtp) = (AlarmFixture::new(db).await, MockSmtpServer::start().await);
    let _node = raise_test_alarm(&fixture, &smtp).await;
    fixture.wait_until_sent("email").await;
    let host_name = gethostname::gethostname().into_string().unwrap().replace('_', "-");
    let greeting = smtp.state.lock().greetings[0].clone();
    assert!(greeting.starts_with(&host_name) && greeting.contains('.'), "{greeting}");
}
