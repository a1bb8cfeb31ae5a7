//! Prints lists, reports and the results of submits and bulk actions.

use std::collections::BTreeMap;

use anyhow::Result;
use yyjob_core::{
    BulkProgress, ExecutorInfo, Failures, GroupBacklog, Page, State, StepState, Submitted,
};

use super::{Printer, format_table, format_time, get_undo_suffix, print_notice};

impl Printer {
    /// Prints `existing_job_notice` too if the submit created no job.
    pub fn print_submitted(self, job: &Submitted, existing_job_notice: &str) -> Result<()> {
        self.print_value(job, || {
            if !job.created {
                print_notice(existing_job_notice);
            }
            Ok(format!("{}\n", job.id))
        })
    }

    pub fn print_stats(self, stats: &BTreeMap<State, u64>) -> Result<()> {
        let rows = stats.iter().map(|(state, count)| [state.to_string(), count.to_string()]);
        self.print_value(stats, || Ok(format_table(["STATE", "JOBS"], rows)))
    }

    pub fn print_progress(self, progress: &BulkProgress) -> Result<()> {
        self.print_value(progress, || {
            Ok(format!("{} applied, {} refused\n", progress.applied, progress.refused))
        })
    }

    pub fn print_failures(self, failures: &Failures) -> Result<()> {
        let rows = failures.groups.iter().map(|group| {
            [
                group.id.to_string(),
                group.count.to_string(),
                format!("{}/{}", group.module, group.job),
                format!("{}{}", group.step, get_undo_suffix(group.direction)),
                format_time(group.newest_at),
                group.pattern.clone(),
            ]
        });
        let header = ["FAILURE", "JOBS", "JOB", "STEP", "LATEST", "ERROR"];
        self.print_value(failures, || Ok(format_table(header, rows)))?;
        if failures.others > 0 && self == Self::Text {
            print_notice(&format!("{} more jobs have failed with other errors.", failures.others));
        }
        Ok(())
    }

    pub fn print_groups(self, groups: &[GroupBacklog]) -> Result<()> {
        let rows = groups.iter().map(|row| {
            [
                row.group.clone(),
                row.module.clone(),
                row.due.to_string(),
                format_time(row.oldest_due_at),
            ]
        });
        self.print_value(&groups, || Ok(format_table(["GROUP", "MODULE", "DUE", "OLDEST"], rows)))
    }

    pub fn print_executors(self, executors: &[ExecutorInfo]) -> Result<()> {
        let rows = executors.iter().map(|executor| {
            [
                executor.app_name.clone(),
                executor.address.clone(),
                executor.status.to_string(),
                executor.run_count.to_string(),
                format_time(executor.seen_at),
            ]
        });
        let header = ["APP NAME", "ADDRESS", "STATUS", "RUNS", "RENEWED"];
        self.print_value(&executors, || Ok(format_table(header, rows)))
    }

    pub fn print_page(self, page: &Page) -> Result<()> {
        let rows = page.jobs.iter().map(|job| {
            let is_done = |state| matches!(state, StepState::Succeeded | StepState::Skipped);
            let done_count = job.steps.iter().filter(|step| is_done(step.state)).count();
            [
                job.id.to_string(),
                job.state.to_string(),
                format!("{}/{}", job.module, job.job),
                job.key.clone().unwrap_or_default(),
                format!("{done_count}/{}", job.steps.len()),
                format_time(job.created_at),
                job.error.clone().unwrap_or_default(),
            ]
        });
        let header = ["ID", "STATE", "JOB", "KEY", "DONE", "SUBMITTED", "ERROR"];
        self.print_value(page, || Ok(format_table(header, rows)))?;
        if let Some(next) = page.next
            && self == Self::Text
        {
            print_notice(&format!("More jobs may match: add --after {next}"));
        }
        Ok(())
    }
}
