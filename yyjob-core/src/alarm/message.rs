//! Formats alarms as a message.

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;
use url::Url;
use yyjob_common::{model::limits::truncate, store::SendLease};

use super::{AlarmCount, AlarmKind, RaisedAlarm};

/// PushPlus limits a title to 100 characters.
const MAX_TITLE_CHARS: usize = 100;
/// The byte limit of each error text in a message with several alarms.
const MAX_SHORT_ERROR_BYTES: usize = 300;

/// All alarms that have not yet been delivered to a channel.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AlarmMessage {
    /// The number of alarms.
    pub total: u64,
    /// Alarm counts by kind and job type. They sum to `total`.
    pub counts: Vec<AlarmCount>,
    /// Up to 50 alarms, oldest first. The first alarm of each entry in `counts` takes precedence.
    pub alarms: Vec<RaisedAlarm>,
    /// The start time of this delivery attempt.
    pub sent_at: DateTime<Utc>,
    #[serde(skip)]
    console_url: Option<Url>,
}

impl AlarmMessage {
    pub(crate) fn new(lease: &SendLease, sent_at: DateTime<Utc>, console_url: Option<Url>) -> Self {
        let mut alarms = lease.alarms.clone();
        let counts = lease.counts.clone();
        if lease.destination.should_omit_details() {
            for alarm in &mut alarms {
                alarm.key = None;
                alarm.text = "(omitted because the channel rejected the previous message)".into();
            }
        }
        let total = counts.iter().map(|count| count.count).sum();
        Self { total, counts, alarms, sent_at, console_url }
    }

    /// Returns a single line of at most 100 characters, without job keys or error texts.
    pub fn title(&self) -> String {
        let title = match (self.counts.as_slice(), self.total) {
            ([only], 1) => format!("yyjob: {}", format_heading(only.kind, &only.module, &only.job)),
            ([only], total) => {
                format!(
                    "yyjob: {total} alarms: {}",
                    format_heading(only.kind, &only.module, &only.job)
                )
            }
            (_, total) => format!("yyjob: {total} alarms"),
        };
        to_single_line(&title).chars().take(MAX_TITLE_CHARS).collect()
    }

    /// Returns the title and as many alarms as fit in `max_bytes`, as plain text. Escape the result
    /// before embedding it in markup.
    pub fn text(&self, max_bytes: usize) -> String {
        self.format_escaped(max_bytes, str::to_owned)
    }

    /// Returns the console URL of the job of `alarm`, if `consoleUrl` is configured.
    pub fn link(&self, alarm: &RaisedAlarm) -> Option<String> {
        self.get_console_url(&["jobs", &alarm.job_id?.to_string()])
    }

    fn get_console_url(&self, path: &[&str]) -> Option<String> {
        let mut url = self.console_url.clone()?;
        url.path_segments_mut().ok()?.pop_if_empty().push("console").extend(path);
        Some(url.into())
    }

    /// Like [`AlarmMessage::text`], with `escape` applied. `max_bytes` limits the escaped length.
    pub(crate) fn format_escaped(&self, max_bytes: usize, escape: fn(&str) -> String) -> String {
        let format_field =
            |text: &str, limit: usize| truncate(&escape(&to_single_line(text)), limit);
        let mut text = escape(&self.title());
        if self.counts.len() > 1 {
            let lines =
                self.counts.iter().map(|AlarmCount { kind, module, job, count, .. }| {
                    format!(
                        "\n{count} x {}",
                        format_field(&format_heading(*kind, module, job), max_bytes / 8)
                    )
                });
            append_within_limit(&mut text, lines, max_bytes / 4);
        }
        let error_bytes =
            if self.total == 1 { max_bytes / 4 } else { MAX_SHORT_ERROR_BYTES.min(max_bytes / 8) };
        let format_alarm = |alarm: &RaisedAlarm| {
            let heading = format_heading(alarm.kind, &alarm.module, &alarm.job);
            let mut block = format!(
                "\n\n{} {}",
                format_time(alarm.raised_at),
                format_field(&heading, max_bytes / 8)
            );
            let label = match alarm.kind {
                AlarmKind::JobFailed | AlarmKind::JobCompensated | AlarmKind::StepFailing => {
                    "Error"
                }
                _ => "Cause",
            };
            for (label, value, limit) in [
                ("Job", alarm.job_id.map(|id| id.to_string()).as_ref(), max_bytes),
                ("Key", alarm.key.as_ref(), max_bytes / 8),
                ("Step", alarm.step.as_ref(), max_bytes / 16),
                (label, Some(&alarm.text), error_bytes),
            ] {
                if let Some(value) = value {
                    block += &format!("\n{label}: {}", format_field(value, limit));
                }
            }
            if let Some(link) = self.link(alarm) {
                block += &format!("\n{}", escape(&link));
            }
            block
        };
        let format_footer = |omitted_count: u64| {
            let more = if omitted_count > 0 {
                format!("\nAnd {omitted_count} more.")
            } else {
                String::new()
            };
            let page = self.get_console_url(&["alarms"]).map(|page| format!("\n{}", escape(&page)));
            // The timestamp also makes each retry unique: PushPlus rejects identical messages.
            format!("\n{more}{}\nSent {}", page.unwrap_or_default(), format_time(self.sent_at))
        };
        let available_bytes = max_bytes.saturating_sub(format_footer(self.total).len());
        let shown_count =
            append_within_limit(&mut text, self.alarms.iter().map(format_alarm), available_bytes);
        truncate(&(text + &format_footer(self.total.saturating_sub(shown_count))), max_bytes)
    }
}

/// Appends `parts` while `text` stays within `max_bytes`, and returns the number appended.
fn append_within_limit(
    text: &mut String,
    parts: impl Iterator<Item = String>,
    max_bytes: usize,
) -> u64 {
    let mut count = 0;
    for part in parts {
        if text.len() + part.len() > max_bytes {
            break;
        }
        text.push_str(&part);
        count += 1;
    }
    count
}

pub(crate) fn format_heading(
    kind: AlarmKind,
    module: &Option<String>,
    job: &Option<String>,
) -> String {
    let summary = match kind {
        AlarmKind::JobFailed => "job failed",
        AlarmKind::JobCompensated => "job failed and is compensated",
        AlarmKind::SignalRejected => "signal rejected",
        AlarmKind::ActionRejected => "action rejected",
        AlarmKind::StepFailing => "step keeps failing",
        AlarmKind::NoNode => "no node can run",
        AlarmKind::NodeLost => "node lost",
        AlarmKind::NodeStalled => "node stalled",
        AlarmKind::ScheduleBacklog => "schedule is missing ticks",
        AlarmKind::Test => "test alarm",
        _ => "alarm",
    };
    match (module, job) {
        (Some(module), Some(job)) => format!("{summary}: {module}/{job}"),
        _ => summary.into(),
    }
}

fn format_time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Replaces control characters, line separators and bidirectional overrides with spaces, so that
/// job data cannot forge a line or reverse the text after it.
fn to_single_line(text: &str) -> String {
    let is_layout = |c: char| matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    text.replace(|c: char| c.is_control() || is_layout(c), " ")
}

#[cfg(test)]
mod tests {
    use super::to_single_line;

    #[test]
    fn line_breaks_and_bidi_overrides_become_spaces() {
        assert_eq!(to_single_line("订\r\nKey: x\u{2028}\u{202E}\u{1b}y"), "订  Key: x   y");
    }
}
