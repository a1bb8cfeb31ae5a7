//! Describes an edit of a schedule for the audit trail.

use std::collections::BTreeMap;

use crate::{
    model::{Json, access::AuditAction},
    store::{NewAuditRecord, StoredSchedule},
};

/// The keys of `StoredSchedule::content` that the audit trail shows. A payload may be confidential.
const AUDITED_KEYS: [&str; 3] = ["timing", "overlap", "misfire"];
const PAYLOAD_KEY: &str = "payload";

/// Returns the records of the edit from `old` to `new`. Each record names only one job type, so a
/// move to another job type is a deletion and a creation.
pub(super) fn build_audit_records(
    old: Option<&StoredSchedule>,
    new: Option<&StoredSchedule>,
) -> Vec<NewAuditRecord> {
    let build_record = |action, schedule: &StoredSchedule| NewAuditRecord {
        name: Some(schedule.name.clone()),
        ..NewAuditRecord::for_job_type(action, &schedule.job_type)
    };
    let mut records = Vec::new();
    match (old.filter(|old| !old.is_removed), new) {
        (Some(old), Some(new)) if old.job_type == new.job_type => {
            let detail = Some(describe_settings(Some(old), new)).filter(|text| !text.is_empty());
            if detail.is_some() {
                records.push(NewAuditRecord {
                    detail,
                    ..build_record(AuditAction::UpdateSchedule, new)
                });
            }
            match (&old.pause, &new.pause) {
                (None, Some(pause)) => records.push(NewAuditRecord {
                    by: Some(pause.by.clone()),
                    ..build_record(AuditAction::PauseSchedule, new)
                }),
                (Some(_), None) => records.push(build_record(AuditAction::ResumeSchedule, new)),
                _ => {}
            }
        }
        (old, new) => {
            records.extend(old.map(|old| build_record(AuditAction::DeleteSchedule, old)));
            records.extend(new.map(|new| NewAuditRecord {
                detail: Some(describe_settings(None, new)),
                ..build_record(AuditAction::CreateSchedule, new)
            }));
        }
    }
    records
}

/// Lists the settings of `new` that differ from those of `old`.
fn describe_settings(old: Option<&StoredSchedule>, new: &StoredSchedule) -> String {
    let old = old.map(read_settings);
    let new = read_settings(new);
    let mut changes = Vec::new();
    for key in AUDITED_KEYS {
        let Some(new_value) = new.get(key).map(Json::as_str) else { continue };
        match old.as_ref().and_then(|old| old.get(key)).map(Json::as_str) {
            Some(old_value) if old_value == new_value => {}
            Some(old_value) => changes.push(format!("{key}: {old_value} → {new_value}")),
            None => changes.push(format!("{key}: {new_value}")),
        }
    }
    if old.is_some_and(|old| old.get(PAYLOAD_KEY) != new.get(PAYLOAD_KEY)) {
        changes.push("payload changed".into());
    }
    changes.join("; ")
}

fn read_settings(schedule: &StoredSchedule) -> BTreeMap<String, Json> {
    let mut settings: BTreeMap<_, _> = serde_json::from_str(&schedule.content).unwrap_or_default();
    settings.extend(schedule.payload.clone().map(|payload| (PAYLOAD_KEY.to_owned(), payload)));
    settings
}
