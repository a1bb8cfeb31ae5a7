//! Code that is compiled twice: here against release 0.1, and in `tests/suite/upgrade` against the
//! workspace. Only the API of release 0.1 is available, so check a change with `../build`.

pub mod digests;
pub mod finish;
pub mod load;
pub mod steps;
pub mod views;

use std::time::Duration;

/// Polls until `is_reached` returns true. The caller enforces the timeout.
pub async fn wait_until(
    mut is_reached: impl AsyncFnMut() -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let mut interval = tokio::time::interval(Duration::from_millis(50));
    interval.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while !is_reached().await? {
        interval.tick().await;
    }
    Ok(())
}
