//! Stores an encoded payload apart from its schedule's definition, so that a process without the
//! key can still list, pause and tick the schedule.

use std::{borrow::Cow, collections::BTreeMap};

use super::definitions::StoredSchedule;
use crate::{
    codec::ColumnCodec,
    model::{Json, encode},
};

/// The values of the columns `content` and `payload`, before encoding.
pub(super) struct DefinitionColumns<'a> {
    pub content: Cow<'a, str>,
    pub payload: Option<Json>,
}

/// Moves the payload out of `schedule.content` if it is, or must be, encoded.
pub(super) fn split_definition<'a>(
    codec: &ColumnCodec,
    schedule: &'a StoredSchedule,
) -> DefinitionColumns<'a> {
    let payload = schedule.payload.clone();
    if codec.encoding_key_id().is_some()
        && let Ok(mut fields) = serde_json::from_str::<BTreeMap<String, Json>>(&schedule.content)
    {
        let inline_payload = fields.insert("payload".into(), Json::default());
        return DefinitionColumns {
            content: encode(&fields).into(),
            payload: payload.or(inline_payload),
        };
    }
    DefinitionColumns { content: schedule.content.as_str().into(), payload }
}
