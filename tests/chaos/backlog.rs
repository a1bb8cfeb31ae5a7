//! Bounds the transfers that await their first attempt, so that all of them run under faults.

use std::collections::HashSet;

use anyhow::Result;
use tokio::sync::watch;

use crate::bank::{
    event_log::{Event, EventLog, wait_for_event},
    transfer::Kind,
};

/// Enough for every node to have work when its fault is injected.
const MAX_UNSTARTED_COUNT: usize = 500;

pub struct Backlog {
    event_log: watch::Receiver<EventLog>,
    next_index: usize,
    transfers: TransferNumbers,
}

#[derive(Default)]
struct TransferNumbers {
    /// Only plain and direct transfers, because some other kinds may end without an attempt.
    unstarted: HashSet<u32>,
    /// An attempt can precede the acknowledgement of its transfer.
    started: HashSet<u32>,
}

impl Backlog {
    pub fn new(event_log: watch::Receiver<EventLog>) -> Self {
        Self { event_log, next_index: 0, transfers: TransferNumbers::default() }
    }

    /// Resolves once at most `MAX_UNSTARTED_COUNT` transfers await their first attempt.
    pub async fn wait_until_bounded(&mut self) -> Result<()> {
        let Self { event_log, next_index, transfers } = self;
        for event in &event_log.borrow().events[*next_index..] {
            transfers.record_event(event);
            *next_index += 1;
        }
        if transfers.is_bounded() {
            return Ok(());
        }
        wait_for_event(event_log, next_index, |event| {
            transfers.record_event(event);
            transfers.is_bounded().then_some(())
        })
        .await
    }
}

impl TransferNumbers {
    fn is_bounded(&self) -> bool {
        self.unstarted.len() <= MAX_UNSTARTED_COUNT
    }

    fn record_event(&mut self, event: &Event) {
        match event {
            Event::Acknowledged(transfer, _)
                if matches!(transfer.kind, Kind::Plain | Kind::Direct)
                    && !self.started.contains(&transfer.number) =>
            {
                self.unstarted.insert(transfer.number);
            }
            Event::AttemptStarted(attempt) => {
                self.started.insert(attempt.transfer.number);
                self.unstarted.remove(&attempt.transfer.number);
            }
            _ => {}
        }
    }
}
