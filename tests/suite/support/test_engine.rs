//! One running engine on a manual clock.

use std::{ops::Deref, time::Duration};

use chrono::{DateTime, Utc};
use yyjob_core::{
    Action, Client, Config, Filter, Job, JobId, NewJob, Signal, config::JobConfig, testing::TestKit,
};

use super::{Fixture, TestDb, build_shop_config};

/// An engine with the handlers of a [`Fixture`], to which it dereferences.
///
/// Each method that returns a [`Job`] first runs the engine until it is idle.
pub struct TestEngine {
    fixture: Fixture,
    pub kit: TestKit,
    pub client: Client,
}

impl Deref for TestEngine {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl TestEngine {
    pub async fn start(db: &TestDb, config: Config) -> Self {
        let fixture = Fixture::with_config(db, config);
        let kit = TestKit::start(fixture.build_node()).await.unwrap();
        Self { client: kit.client(), kit, fixture }
    }

    /// Starts an engine for the module `shop` with 4 workers.
    pub async fn start_with_types(
        db: &TestDb,
        job_types: impl IntoIterator<Item = JobConfig>,
    ) -> Self {
        Self::start(db, build_shop_config(4, job_types)).await
    }

    pub async fn get_job(&self, id: JobId) -> Job {
        self.kit.run_until_idle().await;
        self.client.get(id).await.unwrap()
    }

    pub async fn run_job(&self, job: NewJob) -> Job {
        self.get_job(self.client.submit(job).await.unwrap().id).await
    }

    pub async fn apply_action(&self, id: JobId, action: Action) -> Job {
        self.client.act(id, action).await.unwrap();
        self.get_job(id).await
    }

    pub async fn send_signal(&self, id: JobId, signal: Signal) -> Job {
        self.get_job(self.client.signal(id, signal).await.unwrap()).await
    }

    /// Advances the clock by `duration`, and returns the job `id`.
    pub async fn get_job_after(&self, duration: Duration, id: JobId) -> Job {
        self.kit.advance(duration).await;
        self.get_job(id).await
    }

    /// Returns the children of `parent`, oldest first.
    pub async fn list_children(&self, parent: JobId) -> Vec<Job> {
        let filter = Filter { parent: Some(parent), ..Filter::default() };
        let mut children = Vec::new();
        for child in self.client.list(&filter, None, 100).await.unwrap().jobs.iter().rev() {
            children.push(self.client.get(child.id).await.unwrap());
        }
        children
    }

    /// Returns the manual clock's time plus `duration`.
    pub fn get_time_after(&self, duration: Duration) -> DateTime<Utc> {
        self.kit.clock().now() + duration
    }
}
