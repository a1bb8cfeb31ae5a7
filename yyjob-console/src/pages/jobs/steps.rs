//! The steps section of the job page: its stages, and the timing of parallel members.

use chrono::{DateTime, Utc};
use yyjob_core::{
    Attempt, Direction, EventKind, Job, JobStep, Reason, Stage, StepState, list_stages,
};

use crate::render::RenderContext;

/// The width of a member's SVG `viewBox`.
const CHART_WIDTH: f64 = 1000.0;
/// Keeps the bar of a short attempt visible.
const MIN_BAR_WIDTH: f64 = 4.0;

/// A sequential step, which is shown as one member with one step, or a parallel group.
pub struct StageView<'a> {
    pub is_parallel: bool,
    pub members: Vec<MemberView<'a>>,
    /// The time from the start of the stage's first attempt to the end of its last.
    pub duration: Option<String>,
}

pub struct MemberView<'a> {
    pub steps: Vec<StepView<'a>>,
    pub title: String,
    pub bars: Vec<AttemptBar>,
    pub duration: Option<String>,
}

pub struct StepView<'a> {
    /// The step's 1-based position in the job.
    pub number: usize,
    pub step: &'a JobStep,
    /// What an unfinished member is doing or waiting for at this step.
    pub status: Option<String>,
    /// Whether the job ended with no attempt of this step on this or an earlier history page.
    pub is_never_started: bool,
}

/// One attempt on the time axis of its group.
pub struct AttemptBar {
    pub x: f64,
    pub width: f64,
    pub outcome: Option<EventKind>,
    pub tooltip: String,
}

/// The interval that some attempts cover.
#[derive(Clone, Copy)]
struct TimeSpan {
    start: DateTime<Utc>,
    end: DateTime<Utc>,
}

impl TimeSpan {
    fn of_attempt(attempt: &Attempt, now: DateTime<Utc>) -> Self {
        Self { start: attempt.started_at, end: attempt.ended_at.unwrap_or(now) }
    }

    fn of_steps(steps: &[JobStep], now: DateTime<Utc>) -> Option<Self> {
        let spans = steps.iter().flat_map(iter_forward_attempts);
        let spans = spans.map(|attempt| Self::of_attempt(attempt, now));
        spans.reduce(|a, b| Self { start: a.start.min(b.start), end: a.end.max(b.end) })
    }

    fn format_duration(self, context: &RenderContext) -> String {
        context.format_duration(&self.start, &self.end)
    }

    /// Labels the duration as elapsed time, because it includes the waits between attempts.
    fn format_elapsed_time(self, context: &RenderContext) -> String {
        context.translate_with(
            "timeline-elapsed",
            &[("duration", self.format_duration(context).into())],
        )
    }

    /// Maps `time` to `0..=CHART_WIDTH`.
    fn get_position(self, time: DateTime<Utc>) -> f64 {
        let length = (self.end - self.start).num_milliseconds().max(1);
        (time - self.start).num_milliseconds() as f64 / length as f64 * CHART_WIDTH
    }
}

/// An undo may run long after its step, and would compress the time axis.
fn iter_forward_attempts(step: &JobStep) -> impl Iterator<Item = &Attempt> {
    step.attempts.iter().filter(|attempt| attempt.direction == Direction::Do)
}

pub fn build_stages<'a>(job: &'a Job, context: &RenderContext) -> Vec<StageView<'a>> {
    let mut views = Vec::new();
    for stage in list_stages(job.steps.iter().map(|step| step.parallel)) {
        let is_parallel = matches!(stage, Stage::Parallel(_));
        let branches = stage.into_branches();
        let start = branches.first().map_or(0, |branch| branch.start);
        let end = branches.last().map_or(0, |branch| branch.end);
        let axis = TimeSpan::of_steps(&job.steps[start..end], context.now);
        let build_member = |branch: std::ops::Range<usize>| {
            let steps = &job.steps[branch.clone()];
            let build_step = |(index, step): (usize, &'a JobStep)| StepView {
                number: index + 1,
                step,
                is_never_started: job.state.is_ended()
                    && job.earlier.is_none()
                    && step.state == StepState::Pending
                    && step.attempts.is_empty(),
                status: find_member_reason(job, step)
                    .map(|reason| context.describe_step_reason(job, &step.code, reason)),
            };
            MemberView {
                steps: branch.zip(steps).map(build_step).collect(),
                title: Vec::from_iter(steps.iter().map(|step| step.title.as_str())).join(" → "),
                bars: axis
                    .filter(|_| is_parallel)
                    .map(|axis| build_bars(steps, axis, context))
                    .unwrap_or_default(),
                duration: TimeSpan::of_steps(steps, context.now)
                    .map(|span| span.format_elapsed_time(context)),
            }
        };
        views.push(StageView {
            is_parallel,
            members: branches.into_iter().map(build_member).collect(),
            duration: axis.map(|axis| axis.format_elapsed_time(context)),
        });
    }
    views
}

fn find_member_reason<'a>(job: &'a Job, step: &JobStep) -> Option<&'a Reason> {
    let Some(Reason::Members { members }) = &job.reason else { return None };
    members.iter().find(|member| member.step == step.code).map(|member| &member.reason)
}

fn build_bars(steps: &[JobStep], axis: TimeSpan, context: &RenderContext) -> Vec<AttemptBar> {
    let mut bars = Vec::new();
    for step in steps {
        for attempt in iter_forward_attempts(step) {
            let span = TimeSpan::of_attempt(attempt, context.now);
            let x = axis.get_position(span.start).min(CHART_WIDTH - MIN_BAR_WIDTH);
            bars.push(AttemptBar {
                x: x.round(),
                width: (axis.get_position(span.end) - x).max(MIN_BAR_WIDTH).round(),
                outcome: attempt.outcome,
                tooltip: format!("{}: {}", step.title, span.format_duration(context)),
            });
        }
    }
    bars
}
