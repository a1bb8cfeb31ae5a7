//! The faults, their targets and their relative frequencies.

use crate::{clock::DatabaseClock, server::DatabaseKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Fault {
    #[strum(to_string = "SIGKILL")]
    Kill,
    #[strum(to_string = "SIGSTOP")]
    Freeze,
    #[strum(to_string = "SIGTERM")]
    Terminate,
    #[strum(to_string = "connections closed")]
    Disconnect,
    #[strum(to_string = "connections blackholed")]
    Blackhole,
    #[strum(to_string = "COMMIT lost")]
    LoseCommit,
    #[strum(to_string = "reply to COMMIT lost")]
    LoseReply,
    #[strum(to_string = "reply to a step's COMMIT lost")]
    LoseStepReply,
    #[strum(to_string = "slow link")]
    SlowLink,
    #[strum(to_string = "table locked")]
    LockTable,
    #[strum(to_string = "clock jump")]
    JumpClock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FaultTarget {
    Node,
    Producer,
    Operator,
    Executor,
    /// SQLite is embedded, so there a SIGKILL hits every node and the producer at once.
    Database,
}

#[derive(Clone, Copy)]
pub struct PlannedFault {
    pub target: FaultTarget,
    pub fault: Fault,
}

impl PlannedFault {
    fn applies_to(self, database: DatabaseKind) -> bool {
        let has_private_server = database != DatabaseKind::Mssql;
        match self.fault {
            Fault::Kill => has_private_server || self.target != FaultTarget::Database,
            Fault::Freeze | Fault::Terminate | Fault::LockTable => true,
            Fault::JumpClock => has_private_server && DatabaseClock::is_available(),
            _ => database != DatabaseKind::Sqlite,
        }
    }
}

/// The result of an attempt to inject a fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Injection {
    Applied,
    /// The target was idle or sent no matching COMMIT in time.
    Missed,
}

const WEIGHTS: [(FaultTarget, Fault, usize); 18] = [
    (FaultTarget::Node, Fault::Kill, 6),
    (FaultTarget::Node, Fault::Freeze, 6),
    (FaultTarget::Node, Fault::Terminate, 4),
    (FaultTarget::Producer, Fault::Kill, 2),
    (FaultTarget::Database, Fault::Kill, 2),
    (FaultTarget::Node, Fault::Disconnect, 3),
    (FaultTarget::Node, Fault::Blackhole, 3),
    (FaultTarget::Node, Fault::LoseCommit, 2),
    (FaultTarget::Node, Fault::LoseReply, 3),
    (FaultTarget::Node, Fault::LoseStepReply, 3),
    (FaultTarget::Producer, Fault::Disconnect, 1),
    (FaultTarget::Producer, Fault::LoseCommit, 1),
    (FaultTarget::Producer, Fault::LoseReply, 3),
    (FaultTarget::Operator, Fault::LoseReply, 1),
    (FaultTarget::Node, Fault::SlowLink, 2),
    (FaultTarget::Database, Fault::LockTable, 2),
    (FaultTarget::Database, Fault::JumpClock, 1),
    (FaultTarget::Executor, Fault::Kill, 2),
];

/// Plans each fault that applies to `database` once, and samples the rest by weight.
pub fn plan_faults(
    database: DatabaseKind,
    fault_count: usize,
    random: &mut fastrand::Rng,
) -> Vec<PlannedFault> {
    let mut plan = Vec::new();
    let mut weighted_faults = Vec::new();
    for (target, fault, weight) in WEIGHTS {
        let planned = PlannedFault { target, fault };
        if planned.applies_to(database) {
            plan.push(planned);
            weighted_faults.extend(std::iter::repeat_n(planned, weight));
        }
    }
    plan.extend(
        std::iter::from_fn(|| random.choice(&weighted_faults).copied())
            .take(fault_count.saturating_sub(plan.len())),
    );
    plan.truncate(fault_count);
    random.shuffle(&mut plan);
    // The executor is idle until an upgrade has ended, so its faults are in the second half.
    let (executor_faults, mut plan): (Vec<_>, Vec<_>) =
        plan.into_iter().partition(|planned| planned.target == FaultTarget::Executor);
    for planned in executor_faults {
        plan.insert(random.usize(plan.len() / 2..=plan.len()), planned);
    }
    plan
}
