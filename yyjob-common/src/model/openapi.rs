//! The OpenAPI schemas of the types whose serialization is not derived.

use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ArrayBuilder, ObjectBuilder, OneOfBuilder, RefOr, Schema, Type, schema::SchemaType},
};

use super::{
    AlarmId, BulkId, FailureId, HistoryCursor, JobId, Json, Tag,
    access::{AuditId, ModuleScope},
};

const ID_PATTERN: &str = "^[-+]?[0-9]{1,19}$";
/// NUL, the separators and whitespace, which is listed because regex dialects disagree on `\s`.
const NON_MODULE_CHARACTERS: &str =
    r"\x00,/\x09-\x0d \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000";

fn build_string(pattern: &str, description: &str) -> ObjectBuilder {
    let string = ObjectBuilder::new().schema_type(Type::String);
    string.pattern(Some(pattern)).description(Some(description))
}

macro_rules! impl_schemas {
    ($($type:ty => $schema:expr,)*) => {$(
        impl PartialSchema for $type {
            fn schema() -> RefOr<Schema> {
                $schema.into()
            }
        }

        impl ToSchema for $type {}
    )*};
}

impl_schemas! {
    JobId => build_string(ID_PATTERN, "The id of a job."),
    AlarmId => build_string(ID_PATTERN, "The id of an alarm."),
    AuditId => build_string(ID_PATTERN, "The id of an audit record."),
    BulkId => build_string(ID_PATTERN, "The id of a bulk action."),
    FailureId => build_string(ID_PATTERN, "The id of a failure group."),
    HistoryCursor => build_string(
        r"^[-+]?[0-9]{1,19}(\.[-+]?[0-9]{1,19}){2}$",
        "An opaque position in the history of a job.",
    ),
    Tag => build_string(r"^[^:\x00-\x1f\x7f-\x9f]{1,64}:[^\x00]{1,255}$", "A tag, as NAME:VALUE."),
    Json => ObjectBuilder::new()
        .schema_type(SchemaType::AnyValue)
        .description(Some("Any JSON value.")),
    ModuleScope => OneOfBuilder::new()
        .item(ObjectBuilder::new().schema_type(Type::String).enum_values(Some(["*"])))
        .item(
            ArrayBuilder::new()
                .items(build_string(
                    &format!("^([^*{NON_MODULE_CHARACTERS}]|[^{NON_MODULE_CHARACTERS}]{{2,255}})$"),
                    "A module code.",
                ))
                .min_items(Some(1)),
        )
        .description(Some(r#""*" for all modules, or their codes."#)),
}
