//! Workflow features: children, compensation, flow control, serial keys and signals.

mod child_keys;
mod children;
mod compensation;
mod deadlines;
mod failure_follow_ups;
mod flow_control;
mod kills;
mod rejected_signals;
mod running_attempts;
mod serial_admission;
mod serial_keys;
mod signals;
mod test_kit;

use yyjob_core::{Outcome, StepContext, StepResult};

/// A handler stub that waits for the signal `van`.
fn wait_for_van(ctx: &StepContext) -> StepResult {
    Outcome::output(&ctx.wait_for::<()>("van")?)
}
