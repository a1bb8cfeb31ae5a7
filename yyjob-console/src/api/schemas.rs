//! The OpenAPI types of the values that handlers parse themselves.

use utoipa::{
    IntoParams, PartialSchema, ToSchema,
    openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type, schema::AdditionalProperties},
};
use yyjob_core::{Filter, Submitted, Tag};

use crate::api::jobs::SubmitRequest;

/// A string that `parse_duration` accepts.
pub struct DurationText;

impl PartialSchema for DurationText {
    fn schema() -> RefOr<Schema> {
        let description = "A duration of up to 100 years, such as 500ms, 90s or 1h 30m.";
        let string = ObjectBuilder::new().schema_type(Type::String).examples(["90s"]);
        string.description(Some(description)).into()
    }
}

impl ToSchema for DurationText {
    fn name() -> std::borrow::Cow<'static, str> {
        "Duration".into()
    }
}

/// The object that `Params::into_strict_filter` accepts: the query parameters of a [`Filter`].
pub struct BulkFilter;

impl PartialSchema for BulkFilter {
    fn schema() -> RefOr<Schema> {
        let mut object = ObjectBuilder::new()
            .description(Some("No value may be blank. An empty object matches every job."))
            .additional_properties(Some(AdditionalProperties::FreeForm(false)));
        for param in Filter::into_params(|| None) {
            let Some(mut schema) = param.schema else { continue };
            if param.name == "tag" {
                schema = OneOfBuilder::new().item(Tag::schema()).item(schema).into();
            }
            object = object.property(param.name, schema);
        }
        object.into()
    }
}

impl ToSchema for BulkFilter {}

/// One job, or an atomic batch of jobs.
#[derive(serde::Deserialize, ToSchema)]
#[serde(untagged)]
#[allow(dead_code, reason = "`submit_jobs` parses each variant itself, for precise errors")]
pub enum SubmitBody {
    One(Box<SubmitRequest>),
    Batch(Vec<SubmitRequest>),
}

/// The result for one job, or the results of a batch in order.
#[derive(serde::Serialize, ToSchema)]
#[serde(untagged)]
pub enum SubmitResponse {
    One(Submitted),
    Batch(Vec<Submitted>),
}
