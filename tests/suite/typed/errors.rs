//! Handlers' own errors, and the structure of `Error`.

use std::{error::Error as _, fmt};

use anyhow::Context;
use yyjob_core::{Error, EventKind::*, Fault, State, StepError, sqlx, testing::IN_MEMORY};

use super::*;
use crate::support::*;

conformance!([sqlite, mysql, mariadb, postgres] database_error_has_source_and_sqlstate);

/// An error whose message omits its source.
#[derive(Debug)]
struct GatewayError(&'static str, Option<Box<GatewayError>>);

impl fmt::Display for GatewayError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for GatewayError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.1.as_deref()?)
    }
}

#[tokio::test]
async fn stored_error_has_whole_source_chain() {
    async fn fail_charge(_: &StepContext, _: Order) -> Result<String, GatewayError> {
        let wrap = |message, source| GatewayError(message, Some(Box::new(source)));
        Err(wrap("charge failed", wrap("request failed", GatewayError("connection reset", None))))
    }
    let engine =
        build_engine(IN_MEMORY, |job| job.step(CHARGE)).bind(CHECKOUT, CHARGE, fail_charge);
    let kit = TestKit::start(engine).await.unwrap();

    let job = run_checkout(&kit, "1").await;

    assert_eq!(get_outcomes(&job, 0), [Failed, Failed]);
    assert_eq!(job.error.unwrap(), "charge failed: request failed: connection reset");
}

#[tokio::test]
async fn step_error_keeps_its_meaning_inside_anyhow() {
    fn call_gateway(ctx: &StepContext) -> anyhow::Result<String> {
        Err(match ctx.key() {
            Some("give up") => StepError::give_up("account closed"),
            Some("postpone") => StepError::run_again_in(MINUTE * 2),
            _ => StepError::from("throttled").retry_after(MINUTE),
        })?
    }
    async fn fail_charge(ctx: &StepContext, _: Order) -> anyhow::Result<String> {
        call_gateway(ctx).context("charging")
    }
    let engine =
        build_engine(IN_MEMORY, |job| job.step(CHARGE)).bind(CHECKOUT, CHARGE, fail_charge);
    let kit = TestKit::start(engine).await.unwrap();
    let get_delay = |job: &Job| (job.run_at.unwrap() - kit.clock().now()).num_minutes();

    let job = run_checkout(&kit, "give up").await;
    assert_eq!((job.state, job.steps[0].attempt_count), (State::Failed, 1));
    assert_eq!(job.error.unwrap(), "charging: account closed");

    let job = run_checkout(&kit, "postpone").await;
    assert_eq!((get_outcomes(&job, 0), get_delay(&job)), (vec![Postponed], 2));

    let job = run_checkout(&kit, "retry").await;
    assert_eq!((get_outcomes(&job, 0), get_delay(&job)), (vec![Failed], 1));
}

async fn database_error_has_source_and_sqlstate(db: TestDb) {
    let client = Fixture::new(&db).connect_client().await;
    db.execute("DROP TABLE yy_job_live").await;

    let error = client.get(yyjob_core::JobId::from(7)).await.unwrap_err();

    assert!(matches!(error, Error::Database { fault: Fault::MissingTable, .. }), "{error}");
    let expected = match db.kind {
        DatabaseKind::Sqlite => None,
        DatabaseKind::Postgres => Some("42P01"),
        _ => Some("42S02"),
    };
    assert_eq!(error.sqlstate(), expected);
    assert!(matches!(error.source().unwrap().downcast_ref(), Some(sqlx::Error::Database(_))));
    assert_eq!(StepError::with_causes(&error).message(), error.to_string());
}
