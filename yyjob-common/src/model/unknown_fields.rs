//! Preserves the JSON fields that a later release added to a stored record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The top-level fields of a stored record that this release does not know.
///
/// A record includes this type with `#[serde(flatten)]`, so that a node that rewrites the record
/// during a rolling deploy keeps what a newer node wrote. An empty value encodes to nothing and
/// does not allocate. Integers are exact up to 64 bits; other numbers pass through `f64`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UnknownFields(BTreeMap<String, Value>);

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;
    use crate::model::{
        DestinationState, ExecutionState, JobAttributes, JobMetadata, encode, encode_unless_default,
    };

    #[track_caller]
    fn assert_preserves_unknown_fields<T: Serialize + DeserializeOwned>(mut expected: Value) {
        expected["future_id"] = json!(i64::MAX);
        expected["future_object"] = json!({ "tags": ["订单", null, -1, 0.5], "enabled": true });
        expected["future_null"] = Value::Null;
        let record: T = serde_json::from_str(&expected.to_string()).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&encode(&record)).unwrap(), expected);
    }

    #[test]
    fn records_round_trip_known_and_unknown_fields() {
        assert_preserves_unknown_fields::<ExecutionState>(json!({ "retries": 2 }));
        assert_preserves_unknown_fields::<JobAttributes>(json!({ "priority": -3 }));
        assert_preserves_unknown_fields::<JobMetadata>(json!({ "schedule": "nightly" }));
        assert_preserves_unknown_fields::<DestinationState>(json!(DestinationState::default()));
    }

    #[test]
    fn record_with_only_unknown_fields_is_stored() {
        let text = r#"{"future":1}"#;
        let attributes: JobAttributes = serde_json::from_str(text).unwrap();
        assert_eq!(encode_unless_default(&attributes).as_deref(), Some(text));
    }

    #[test]
    fn empty_unknown_fields_encode_to_nothing() {
        let execution: ExecutionState = serde_json::from_str("{}").unwrap();
        assert_eq!(encode(&execution), "{}");
        assert_eq!(encode_unless_default(&execution), None);
    }

    #[test]
    fn known_field_of_wrong_type_is_rejected() {
        assert!(serde_json::from_str::<ExecutionState>(r#"{"retries":"two"}"#).is_err());
    }
}
