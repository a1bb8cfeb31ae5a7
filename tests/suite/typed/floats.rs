//! Floats in payloads and outputs.

use yyjob_core::{Json, testing::IN_MEMORY};

use super::*;
use crate::support::*;

#[test]
fn non_finite_float_is_rejected() {
    assert_contains(Json::of(&Some(f64::INFINITY)).unwrap_err(), &["non-finite float inf"]);
    assert_contains(Json::of(&(1, vec![f32::NAN])).unwrap_err(), &["non-finite float NaN"]);

    let json = Json::of(&(None::<f64>, 1.5, Json::default(), ORDER)).unwrap();
    assert_eq!(json.as_str(), r#"[null,1.5,null,{"item_count":3}]"#);
}

#[tokio::test]
async fn floats_pass_through_typed_step_unchanged() {
    const MEASURE: JobType<Vec<f64>, Vec<f64>> = JobType::new("shop", "measure");
    const COPY: StepRef<Vec<f64>> = StepRef::new("copy");
    async fn copy_values(_: &StepContext, values: Vec<f64>) -> anyhow::Result<Vec<f64>> {
        Ok(values)
    }
    let config = Config::new().job(MEASURE, |job| job.step(COPY));
    let engine = Engine::builder(IN_MEMORY).config(config).bind(MEASURE, COPY, copy_values);
    let kit = TestKit::start(engine).await.unwrap();
    let expected: Vec<f64> = (0..1000_u32).map(|index| f64::from(index) * 1.1 / 7.0).collect();

    let job = kit.client().submit(MEASURE.new_job(&expected)).await.unwrap();

    assert_eq!(job.wait_for_result().await.unwrap(), expected);
}
