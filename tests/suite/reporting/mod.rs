//! Reports, job listing and telemetry.

mod broadcasts;
mod failure_groups;
mod reports;
mod scale;
mod telemetry;
