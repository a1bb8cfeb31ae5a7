//! The workloads and their names on the command line.

use std::str::FromStr;

/// What a run measures. The unit is jobs per second, except [`Workload::Latency`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    /// Draining a backlog of three-step jobs.
    Chain,
    /// Draining a backlog of one-step jobs.
    Backlog,
    /// Single submits from 64 tasks, with no worker running.
    Submit,
    /// Single submits from one task, with no worker running.
    SubmitOne,
    /// Submits in batches of 1,000 from one task, with no worker running.
    SubmitBatch,
    /// Draining one-step jobs that each insert a row in the transaction that records their success.
    Transactional,
    /// The median milliseconds from the call of submit to the handler's start, on idle workers.
    Latency,
    /// Three-step jobs from 1,024 tasks, which each submit the next when the last step has started.
    Live,
}

const NAMES: [(&str, Workload); 8] = [
    ("chain", Workload::Chain),
    ("backlog", Workload::Backlog),
    ("submit", Workload::Submit),
    ("submit-one", Workload::SubmitOne),
    ("submit-batch", Workload::SubmitBatch),
    ("transactional", Workload::Transactional),
    ("latency", Workload::Latency),
    ("live", Workload::Live),
];

impl Workload {
    /// The number of steps in each job.
    pub fn step_count(self) -> usize {
        if matches!(self, Self::Chain | Self::Live) { 3 } else { 1 }
    }
}

impl FromStr for Workload {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = NAMES.iter().find(|(name, _)| *name == text);
        known.map(|&(_, workload)| workload).ok_or_else(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            format!("{text} is not a workload; choose one of {names}")
        })
    }
}
