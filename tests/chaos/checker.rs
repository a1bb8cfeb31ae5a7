//! Checks the invariants against the application's tables and the event log, never yyjob's.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use yyjob_core::{ActionKind, JobId};

use crate::bank::{
    accounts::{Accounts, Entry, INITIAL_BALANCE},
    event_log::{Attempt, Event, RunResult},
    transfer::{
        Kind, MAX_CONCURRENCY_PER_GROUP,
        Operation::{self, Do, Undo},
        Step::{self, *},
        Transfer,
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Violation {
    #[strum(to_string = "wrong balance")]
    WrongBalance,
    Lost,
    Duplicated,
    /// An effect of a transfer that was rolled back or never submitted.
    Phantom,
    #[strum(to_string = "out of order")]
    OutOfOrder,
    #[strum(to_string = "run again after its commit")]
    Rerun,
    #[strum(to_string = "run triggered twice")]
    TriggeredTwice,
    #[strum(to_string = "wrong idempotency key")]
    WrongIdempotencyKey,
    #[strum(to_string = "group limit exceeded")]
    GroupLimitExceeded,
    #[strum(to_string = "stored as plain text")]
    PlainText,
    #[strum(to_string = "not erased")]
    NotErased,
}

#[derive(Debug, Default)]
pub struct Findings {
    pub violations: BTreeMap<Violation, Vec<String>>,
    /// The numbers of the transfers that have violations.
    pub transfers: Vec<u32>,
}

/// The events and entries of one transfer. Each `usize` is an index into the event log.
#[derive(Default)]
struct TransferHistory<'a> {
    transfer: Option<Transfer>,
    job_ids: HashSet<JobId>,
    attempts: Vec<(usize, &'a Attempt)>,
    /// The index of each `Event::AttemptEnding`, by operation and attempt number.
    ending_indexes: HashMap<(Operation, u32), usize>,
    approval_index: Option<usize>,
    /// The index and the run id of each `Event::RunStarted`.
    triggers: Vec<(usize, i64)>,
    first_successful_run_index: Option<usize>,
    actions: Vec<ActionKind>,
    entries: Vec<Entry>,
    /// Whether the transfer's debounced submit was the last one that its job received.
    is_last_debounced: bool,
}

const CREDIT_STEPS: [Step; 3] = [Credit, FirstHalf, SecondHalf];

pub fn check_invariants(accounts: &Accounts, events: &[Event]) -> Findings {
    let histories = group_by_transfer(accounts, events);
    let mut findings = Findings::default();
    let mut expected_balances = vec![INITIAL_BALANCE; accounts.balances.len()];
    let mut key_owners = HashMap::new();
    let mut run_ids = HashSet::new();
    let mut last_by_serial_key = HashMap::new();
    for (number, history) in &histories {
        let mut report = |violation, message: String| {
            findings.add_violation(violation, format!("transfer {number}: {message}"));
            findings.transfers.push(*number);
        };
        let Some(transfer) = history.transfer else {
            report(Violation::Phantom, "the submit was never acknowledged".into());
            continue;
        };
        history.check_effects(transfer.kind, &mut report);
        history.check_attempts(transfer.kind, &mut report);
        if transfer.kind == Kind::Remote {
            history.check_runs(&mut run_ids, &mut report);
        }
        for (_, Attempt { operation, idempotency_key: key, .. }) in &history.attempts {
            if *key_owners.entry(key).or_insert((number, operation)) != (number, operation) {
                report(
                    Violation::WrongIdempotencyKey,
                    format!("{operation:?} shares {key} with another step"),
                );
            }
        }
        if let Kind::Serial(key) = transfer.kind
            && let Some(previous) = last_by_serial_key.insert(key, history)
            && let Some(start_index) = history.find_first_attempt(Debit)
            && previous.find_first_attempt(Notify).is_none_or(|end_index| end_index > start_index)
        {
            report(
                Violation::OutOfOrder,
                format!("started before its predecessor on serial key {key} finished"),
            );
        }
        if transfer.kind != Kind::Withdrawn && !history.is_undone(transfer.kind) {
            expected_balances[transfer.from as usize] -= transfer.amount;
            expected_balances[transfer.to as usize] += transfer.amount;
        }
    }
    check_group_limits(&histories, &mut findings);

    let difference: i64 = accounts.balances.iter().map(|balance| balance - INITIAL_BALANCE).sum();
    if difference != 0 {
        findings.add_violation(
            Violation::WrongBalance,
            format!("the total balance differs from the initial total by {difference}"),
        );
    }
    for (account, (actual, expected)) in accounts.balances.iter().zip(expected_balances).enumerate()
    {
        if *actual != expected {
            findings.add_violation(
                Violation::WrongBalance,
                format!("account {account} has balance {actual}, expected {expected}"),
            );
        }
    }
    findings.transfers.dedup();
    findings
}

/// Counts only the attempts that committed, which held their claim throughout. The others may be
/// those of a lost node, which can overlap with their successors.
fn check_group_limits(histories: &BTreeMap<u32, TransferHistory<'_>>, findings: &mut Findings) {
    let mut changes = BTreeMap::new();
    for history in histories.values() {
        let Some(Transfer { number, kind: Kind::Limited(group), .. }) = history.transfer else {
            continue;
        };
        for indexes in history.entries.iter().filter_map(|entry| history.find_attempt_span(entry)) {
            changes
                .extend([(indexes.start, (number, group, 1)), (indexes.end, (number, group, -1))]);
        }
    }
    let mut running_counts = HashMap::<_, i64>::new();
    for (number, group, change) in changes.into_values() {
        let running_count = running_counts.entry(group).or_default();
        *running_count += change;
        if change > 0 && *running_count > i64::from(MAX_CONCURRENCY_PER_GROUP) {
            let message =
                format!("transfer {number}: {running_count} attempts ran in group {group}");
            findings.add_violation(Violation::GroupLimitExceeded, message);
            findings.transfers.push(number);
        }
    }
}

impl Findings {
    pub fn add_violation(&mut self, violation: Violation, message: String) {
        self.violations.entry(violation).or_default().push(message);
    }
}

fn group_by_transfer<'a>(
    accounts: &Accounts,
    events: &'a [Event],
) -> BTreeMap<u32, TransferHistory<'a>> {
    let mut histories = BTreeMap::<_, TransferHistory>::new();
    for (index, event) in events.iter().enumerate() {
        let Some(number) = event.transfer_number() else { continue };
        let history = histories.entry(number).or_default();
        match event {
            Event::Acknowledged(transfer, id) => {
                history.transfer = Some(*transfer);
                history.job_ids.extend(id);
            }
            Event::AttemptStarted(attempt) => history.attempts.push((index, attempt)),
            Event::Approving(_) => _ = history.approval_index.get_or_insert(index),
            Event::ApplyingAction(_, action) => history.actions.push(*action),
            Event::AttemptEnding { operation, number, .. } => {
                history.ending_indexes.insert((*operation, *number), index);
            }
            Event::RunStarted { run_id, .. } => history.triggers.push((index, *run_id)),
            Event::RunEnded { result: RunResult::Succeeded, .. } => {
                history.first_successful_run_index.get_or_insert(index);
            }
            Event::BatchAcknowledged(_) | Event::Deleted(..) | Event::RunEnded { .. } => {}
        }
    }
    for entry in &accounts.entries {
        histories.entry(entry.transfer).or_default().entries.push(*entry);
    }
    // The transfers with one debounce key are submitted in the order of their numbers.
    let mut last_by_job = HashMap::<_, u32>::new();
    for submit in &accounts.debounced_submits {
        let last = last_by_job.entry(submit.job_id).or_default();
        *last = submit.transfer.max(*last);
    }
    for number in last_by_job.into_values() {
        histories.entry(number).or_default().is_last_debounced = true;
    }
    histories
}

impl TransferHistory<'_> {
    /// Returns the indexes of the events that start and end the attempt that wrote `entry`, unless
    /// several attempts had its number.
    fn find_attempt_span(&self, entry: &Entry) -> Option<Range<usize>> {
        let key = (entry.operation, entry.attempt);
        let mut starts =
            self.attempts.iter().filter(|(_, attempt)| (attempt.operation, attempt.number) == key);
        let (Some((start, _)), None) = (starts.next(), starts.next()) else { return None };
        Some(*start..*self.ending_indexes.get(&key)?)
    }

    fn count_entries(&self, operation: Operation) -> usize {
        self.entries.iter().filter(|entry| entry.operation == operation).count()
    }

    fn find_first_attempt(&self, step: Step) -> Option<usize> {
        self.attempts
            .iter()
            .find(|(_, attempt)| attempt.operation == Do(step))
            .map(|(index, _)| *index)
    }

    fn is_undone(&self, kind: Kind) -> bool {
        matches!(kind, Kind::Declined | Kind::ParallelDeclined) || self.is_interrupted(kind)
    }

    /// Whether an operator or a deadline has compensated the transfer, at an unknown step.
    fn is_interrupted(&self, kind: Kind) -> bool {
        match kind {
            Kind::Expired => true,
            Kind::Timed => self.count_entries(Do(Debit)) == self.count_entries(Undo(Debit)),
            _ => self.actions.contains(&ActionKind::Compensate),
        }
    }

    /// Checks that each effect was applied exactly once, and that the job reached its last step.
    fn check_effects(&self, kind: Kind, report: &mut impl FnMut(Violation, String)) {
        let is_interrupted = self.is_interrupted(kind);
        let mut expect_entry = |operation, is_expected: bool| match self.count_entries(operation) {
            0 if is_expected => report(Violation::Lost, format!("{operation:?} has no entry")),
            count @ 1.. if !is_expected => {
                report(Violation::Phantom, format!("{operation:?} has {count} entries"))
            }
            count @ 2.. => {
                report(Violation::Duplicated, format!("{operation:?} has {count} entries"))
            }
            _ => {}
        };
        let has_entry = |step| self.count_entries(Do(step)) > 0;
        expect_entry(Do(Order), !matches!(kind, Kind::Direct | Kind::Withdrawn));
        expect_entry(
            Do(Receipt),
            matches!(kind, Kind::Receipted | Kind::Erased) && has_entry(Credit),
        );
        expect_entry(Do(Refresh), self.is_last_debounced);
        for step in [Debit, Credit, FirstHalf, Verify, SecondHalf] {
            let is_applicable = match kind {
                Kind::Withdrawn => false,
                Kind::Declined | Kind::Expired => step == Debit,
                Kind::Split => matches!(step, Debit | FirstHalf | SecondHalf),
                Kind::Parallel => step != Credit,
                Kind::ParallelDeclined => matches!(step, Debit | FirstHalf | Verify),
                _ => matches!(step, Debit | Credit),
            };
            // A member can abort the job before another member has started.
            let is_optional = is_interrupted || kind == Kind::ParallelDeclined && step == FirstHalf;
            expect_entry(Do(step), is_applicable && (has_entry(step) || !is_optional));
            expect_entry(Undo(step), self.is_undone(kind) && has_entry(step) && step != Verify);
        }
        if self.job_ids.len() > 1 {
            report(
                Violation::Duplicated,
                format!("submits with one key returned the job ids {:?}", self.job_ids),
            );
        }
        if kind == Kind::Withdrawn && !self.attempts.is_empty() {
            report(Violation::Phantom, "ran although its submit was rolled back".into());
        }
        if kind != Kind::Withdrawn
            && !self.is_undone(kind)
            && self.find_first_attempt(Notify).is_none()
        {
            report(Violation::Lost, "never reached its last step".into());
        }
    }

    /// Checks that the runs follow the debit, that one succeeds before the credit, and that none is
    /// in `run_ids` already. Several runs may succeed, because a late callback causes a retry.
    fn check_runs(&self, run_ids: &mut HashSet<i64>, report: &mut impl FnMut(Violation, String)) {
        let debit_entry = self.entries.iter().find(|entry| entry.operation == Do(Debit));
        let debit_start = self.attempts.iter().find(|(_, attempt)| {
            attempt.operation == Do(Debit)
                && debit_entry.is_some_and(|entry| entry.attempt == attempt.number)
        });
        for (index, run_id) in &self.triggers {
            if !run_ids.insert(*run_id) {
                report(Violation::TriggeredTwice, format!("run {run_id} was triggered again"));
            }
            if debit_start.is_none_or(|(debit_index, _)| debit_index > index) {
                report(
                    Violation::OutOfOrder,
                    format!("run {run_id} started before the debit's committed attempt"),
                );
            }
        }
        if let Some(credit_index) = self.find_first_attempt(Credit)
            && self.first_successful_run_index.is_none_or(|run_index| run_index > credit_index)
        {
            report(Violation::OutOfOrder, "the credit started before a run succeeded".into());
        }
    }

    /// Checks the order of attempts, and that all attempts of a step had one idempotency key.
    fn check_attempts(&self, kind: Kind, report: &mut impl FnMut(Violation, String)) {
        let mut keys = HashMap::new();
        for (
            index,
            Attempt { operation, number, idempotency_key: key, committed_operations, .. },
        ) in &self.attempts
        {
            for missing in get_prerequisites(kind, *operation, committed_operations)
                .iter()
                .filter(|required| !committed_operations.contains(required))
            {
                report(
                    Violation::OutOfOrder,
                    format!("{operation:?} started before {missing:?} committed"),
                );
            }
            let needs_approval = matches!(kind, Kind::Approved | Kind::Preapproved);
            if needs_approval
                && *operation == Do(Credit)
                && self.approval_index.is_none_or(|approval_index| approval_index > *index)
            {
                report(
                    Violation::OutOfOrder,
                    "the credit started before the approval signal was sent".into(),
                );
            }
            // A node that has lost its claim may still start an attempt, but with a lower number.
            if self
                .entries
                .iter()
                .any(|entry| entry.operation == *operation && entry.attempt < *number)
            {
                report(
                    Violation::Rerun,
                    format!("{operation:?} started attempt {number} after a commit"),
                );
            }
            let may_rerun = *operation == Do(Notify) && self.actions.contains(&ActionKind::Restart);
            if *keys.entry(operation).or_insert(key) != key && !may_rerun {
                report(
                    Violation::WrongIdempotencyKey,
                    format!("the idempotency key of {operation:?} changed to {key}"),
                );
            }
        }
    }
}

/// Returns the operations that must be committed before `operation` starts.
fn get_prerequisites(
    kind: Kind,
    operation: Operation,
    committed_operations: &[Operation],
) -> Vec<Operation> {
    match operation {
        Do(Debit) if kind == Kind::Direct => vec![],
        Do(Debit | Refresh) => vec![Do(Order)],
        Do(SecondHalf) if kind.is_parallel() => vec![Do(Debit), Do(Verify)],
        Do(Notify) if kind == Kind::Split || kind.is_parallel() => {
            vec![Do(FirstHalf), Do(SecondHalf)]
        }
        Do(Notify | Receipt | Archive) => vec![Do(Credit)],
        Do(_) => vec![Do(Debit)],
        Undo(Debit) => CREDIT_STEPS
            .into_iter()
            .filter(|step| committed_operations.contains(&Do(*step)))
            .map(Undo)
            .collect(),
        Undo(_) => vec![],
    }
}
