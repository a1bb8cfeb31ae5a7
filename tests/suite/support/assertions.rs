//! Assertions on errors, attempts and call logs.

use std::collections::HashMap;

use yyjob_core::{EventKind, Job};

/// Returns the outcome of each finished attempt of a step.
pub fn get_outcomes(job: &Job, step_index: usize) -> Vec<EventKind> {
    job.steps[step_index].attempts.iter().filter_map(|attempt| attempt.outcome).collect()
}

/// Asserts that the `HANDLER KEY ...` entries show `job_count` keys, each of which ran every one
/// of `steps` once and in order. Entries of other handlers are ignored.
#[track_caller]
pub fn assert_each_ran(entries: &[String], job_count: usize, steps: &[&str]) {
    let mut steps_by_key = HashMap::<_, Vec<_>>::new();
    for entry in entries {
        let mut fields = entry.split(' ');
        if let Some(step) = fields.next()
            && steps.contains(&step)
        {
            steps_by_key.entry(fields.next()).or_default().push(step);
        }
    }
    assert_eq!(steps_by_key.len(), job_count, "number of distinct job keys");
    for (key, actual) in steps_by_key {
        assert_eq!(actual, steps, "steps of the job with key {key:?}");
    }
}

#[track_caller]
pub fn assert_contains(text: impl ToString, substrings: &[&str]) {
    let text = text.to_string();
    for substring in substrings {
        assert!(text.contains(substring), "{text:?} does not contain {substring:?}");
    }
}
