//! Alarms: their causes, their channels, and delivery in a cluster.

mod causes;
mod channels;
mod cluster;
mod compensation;
mod email;
mod privacy;
mod smtp;
mod vendors;

use std::time::Duration;

use tokio::sync::watch;
use yyjob_core::{
    Client, Config, Database, Engine, EngineBuilder, JobId, NewJob, Outcome,
    alarm::{Alarm, AlarmMessage, AlarmResult, Delivery, DeliveryState},
    async_trait,
    config::ModuleConfig,
    testing::ManualClock,
};

use crate::support::*;

const SECOND: Duration = Duration::from_secs(1);

/// A database, a manual clock, and a client that uses both.
struct AlarmFixture {
    db: TestDb,
    clock: ManualClock,
    client: Client,
}

/// Builds two modules, whose step `refuse` gives up with the payload's first string as its error.
fn build_config() -> Config {
    build_shop_config(
        4,
        [
            build_chain("order", &["refuse"]),
            build_chain("refund", &["refuse"]),
            build_chain("ship", &["pass"]),
        ],
    )
    .module(ModuleConfig::new("post").job(build_chain("letter", &["refuse"])))
}

impl AlarmFixture {
    async fn new(db: TestDb) -> Self {
        let clock = ManualClock::at(chrono::DateTime::from_timestamp(1_700_000_000, 0).unwrap());
        let client = Client::connect(Database::from(&db.url).clock(clock.clone())).await.unwrap();
        Self { db, clock, client }
    }

    fn build_node(&self, config: Config) -> EngineBuilder {
        Engine::builder(Database::from(&self.db.url).clock(self.clock.clone()))
            .config(config)
            .step_fn("pass", |_| async { Outcome::done() })
            .step_fn("refuse", |ctx| async move {
                Outcome::give_up(ctx.payload::<Vec<String>>()?.remove(0))
            })
    }

    async fn run_failing_job(&self, job: NewJob, error: &str) -> JobId {
        let id = self.client.submit(job.payload(&[error, "card-4111"])).await.unwrap().id;
        self.client.wait(id).await.unwrap().id
    }

    /// Returns the newest alarm's delivery on `channel`, if the channel's filter matches that
    /// alarm.
    async fn get_delivery(&self, channel: &str) -> Option<Delivery> {
        let newest = self.client.alarms(None, 1).await.unwrap().alarms.pop()?;
        newest.deliveries.into_iter().find(|delivery| delivery.channel == channel)
    }

    /// Waits until the newest alarm's delivery on `channel` is in `state`, advancing the clock only
    /// to each `next_try_at`.
    async fn wait_for_delivery(&self, channel: &str, state: DeliveryState) -> Delivery {
        wait_until(|| async {
            let delivery = self.get_delivery(channel).await?;
            if let Some(at) = delivery.next_try_at.filter(|_| delivery.state != state) {
                self.clock.advance((at - self.clock.now()).to_std().unwrap_or_default());
            }
            Some(delivery).filter(|delivery| delivery.state == state)
        })
        .await
    }

    async fn wait_until_sent(&self, channel: &str) {
        self.wait_for_delivery(channel, DeliveryState::Sent).await;
    }
}

/// A custom channel that records its messages.
#[derive(Clone, Default)]
struct RecordingChannel(watch::Sender<Vec<AlarmMessage>>);

#[async_trait]
impl Alarm for RecordingChannel {
    async fn send(&self, message: &AlarmMessage) -> AlarmResult {
        self.0.send_modify(|messages| messages.push(message.clone()));
        Ok(())
    }
}

impl RecordingChannel {
    fn list_messages(&self) -> Vec<AlarmMessage> {
        self.0.borrow().clone()
    }

    fn list_texts(&self) -> Vec<String> {
        self.list_messages()
            .into_iter()
            .flat_map(|message| message.alarms)
            .map(|alarm| alarm.text)
            .collect()
    }
}

/// Parses the number of alarms from a message's text.
fn parse_alarm_count(text: &str) -> u64 {
    text.split(' ').nth(1).unwrap().parse().unwrap_or(1)
}
