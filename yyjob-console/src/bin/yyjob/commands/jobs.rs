//! `submit`, `list`, `show` and `signal`.

use std::{collections::HashSet, time::Duration};

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use clap::Args;
use yyjob_core::{
    Client, Deadline, Debounce, HistoryCursor, JobId, Json, NewJob, Signal, Tag, Target,
    config::parse_duration,
};

use crate::{
    args::{self, FilterArgs},
    output::Printer,
};

#[derive(Args)]
pub struct PayloadArgs {
    /// The payload: JSON, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", value_parser = args::parse_json, default_value = "null")]
    #[arg(allow_negative_numbers = true)]
    payload: Json,
}

#[derive(Args)]
pub struct SubmitArgs {
    /// The module's code
    module: String,
    /// The job type's code
    job: String,
    /// An idempotency key. A second submit with it changes nothing, and prints the first job's id
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    input: PayloadArgs,
    /// Start the job after this delay, such as 90s or 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    delay: Option<Duration>,
    /// Start the job at this time (RFC 3339)
    #[arg(long, value_name = "TIME", value_parser = args::parse_time, conflicts_with = "delay")]
    run_at: Option<DateTime<Utc>>,
    /// Start no step after this: a duration from the due time, such as 15m, or a time (RFC 3339)
    #[arg(long, value_name = "DURATION|TIME")]
    deadline: Option<Deadline>,
    /// The priority within the module; higher runs first
    #[arg(long, default_value_t = 0, allow_negative_numbers = true)]
    priority: i32,
    /// Run the job after the module's earlier jobs with this serial key
    #[arg(long, value_name = "KEY")]
    serial_key: Option<String>,
    /// A tag, by which the job can be searched. Repeat it for up to 16
    #[arg(long = "tag", value_name = "NAME:VALUE")]
    tags: Vec<Tag>,
    /// Replace the payload of the unstarted job with this debounce key, and postpone that job
    #[arg(long, value_name = "KEY", requires = "debounce_delay")]
    debounce_key: Option<String>,
    /// Start the job this long after the latest submit with the debounce key
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "debounce_key")]
    debounce_delay: Option<Duration>,
    /// Start the job no later than this after its first submit
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "debounce_key")]
    debounce_max_delay: Option<Duration>,
    /// The job's group, such as its tenant: the unit of fairness and of per-group limits
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Wait until the job has ended or failed, show it, and exit with 1 unless it succeeded
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, and exit with 1. The job is not cancelled
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, requires = "wait")]
    timeout: Option<Duration>,
}

impl SubmitArgs {
    pub async fn run(self, client: &Client, printer: Printer) -> Result<()> {
        let mut job =
            NewJob::new(self.module, self.job).payload(&self.input.payload).priority(self.priority);
        if let Some(key) = self.key {
            job = job.key(key);
        }
        if let Some(delay) = self.delay {
            job = job.delay(delay);
        }
        if let Some(run_at) = self.run_at {
            job = job.run_at(run_at);
        }
        if let Some(deadline) = self.deadline {
            job = job.deadline(deadline);
        }
        if let Some(group) = self.group {
            job = job.group(group);
        }
        if let Some(serial_key) = self.serial_key {
            job = job.serial_key(serial_key);
        }
        let mut tag_names = HashSet::new();
        for tag in self.tags {
            if !tag_names.insert(tag.name.clone()) {
                bail!("--tag repeats the name {:?}; a job has one value for each name", tag.name);
            }
            job = job.tag(tag.name, tag.value);
        }
        let existing_job_notice = match self.debounce_key {
            Some(_) => "Replaced the payload of the unstarted job with this debounce key.",
            None => "A job with this key already exists.",
        };
        if let Some((key, delay)) = self.debounce_key.zip(self.debounce_delay) {
            job = job.debounce(Debounce::new(key, delay).max_delay(self.debounce_max_delay));
        }
        let submitted = client.submit(job).await?;
        if !self.wait {
            return printer.print_submitted(&submitted, existing_job_notice);
        }
        super::wait::wait_for_job(client, submitted.id, self.timeout, printer).await
    }
}

#[derive(Args)]
pub struct ListArgs {
    /// The maximum number of jobs to print, up to 1000
    #[arg(long, default_value_t = 50)]
    limit: usize,
    /// Continue after this job, the last of the previous page
    #[arg(long, value_name = "ID")]
    after: Option<JobId>,
    #[command(flatten)]
    filter: FilterArgs,
}

impl ListArgs {
    pub async fn run(self, client: &Client, printer: Printer) -> Result<()> {
        let filter = client.resolve_filter(self.filter.into()).await?;
        printer.print_page(&client.list(&filter, self.after, self.limit).await?)
    }
}

#[derive(Args)]
pub struct TargetArgs {
    /// The job: its id, or MODULE/JOB/KEY
    #[arg(value_parser = args::parse_target)]
    job: Target,
}

#[derive(Args)]
pub struct ShowArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// Show the older attempts, signals and actions at this cursor, which the previous page prints
    #[arg(long, value_name = "CURSOR")]
    before: Option<HistoryCursor>,
}

impl ShowArgs {
    pub async fn run(self, client: &Client, printer: Printer) -> Result<()> {
        let cursor = self.before.unwrap_or(HistoryCursor::LATEST);
        printer.print_job(&client.get_page(self.target.job, cursor).await?)
    }
}

#[derive(Args)]
pub struct SignalArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// The signal's name
    name: String,
    #[command(flatten)]
    input: PayloadArgs,
    /// An idempotency key. Signals with the same id are delivered once
    #[arg(long)]
    id: Option<String>,
}

impl SignalArgs {
    pub async fn run(self, client: &Client, printer: Printer) -> Result<()> {
        let mut signal = Signal::new(self.name.trim()).payload(&self.input.payload);
        if let Some(signal_id) = self.id {
            signal = signal.id(signal_id);
        }
        let job_id = client.signal(self.target.job, signal).await?;
        printer.print_status(&client.get(job_id).await?)
    }
}
