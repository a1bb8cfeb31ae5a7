//! The subqueues that a per-group limit blocks, indexed by the event that releases them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::{
    model::{GroupId, JobTypeId, Timestamp},
    policy::subqueue::Subqueue,
};

/// What a throttled subqueue waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Throttle {
    /// The time at which the rate limit allows a start.
    Rate(Timestamp),
    /// The end of an attempt of this job type and group.
    Concurrency(JobTypeId, Option<GroupId>),
}

#[derive(Debug, Default)]
pub(super) struct Throttles {
    all: HashSet<Subqueue>,
    by_expiry: BTreeSet<(Timestamp, Subqueue)>,
    by_group: HashMap<(JobTypeId, Option<GroupId>), Vec<Subqueue>>,
}

impl Throttles {
    pub fn contains(&self, subqueue: Subqueue) -> bool {
        self.all.contains(&subqueue)
    }

    pub fn insert(&mut self, subqueue: Subqueue, throttle: Throttle) {
        if !self.all.insert(subqueue) {
            return;
        }
        match throttle {
            Throttle::Rate(until) => _ = self.by_expiry.insert((until, subqueue)),
            Throttle::Concurrency(type_id, group) => {
                self.by_group.entry((type_id, group)).or_default().push(subqueue);
            }
        }
    }

    pub fn remove_if(&mut self, should_remove: impl Fn(&Subqueue) -> bool) {
        self.all.retain(|subqueue| !should_remove(subqueue));
        self.by_expiry.retain(|(_, subqueue)| !should_remove(subqueue));
        for subqueues in self.by_group.values_mut() {
            subqueues.retain(|subqueue| !should_remove(subqueue));
        }
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.by_expiry.first().map(|(until, _)| *until)
    }

    pub fn take_expired(&mut self, now: Timestamp) -> Vec<Subqueue> {
        let mut expired = Vec::new();
        while self.next_expiry().is_some_and(|until| until <= now) {
            expired.extend(self.by_expiry.pop_first().map(|(_, subqueue)| subqueue));
        }
        self.unregister(expired)
    }

    pub fn take_for_group(&mut self, type_id: JobTypeId, group: Option<GroupId>) -> Vec<Subqueue> {
        let subqueues = self.by_group.remove(&(type_id, group)).unwrap_or_default();
        self.unregister(subqueues)
    }

    pub fn take_concurrency_limited(&mut self) -> Vec<Subqueue> {
        let subqueues = self.by_group.drain().flat_map(|(_, subqueues)| subqueues).collect();
        self.unregister(subqueues)
    }

    fn unregister(&mut self, subqueues: Vec<Subqueue>) -> Vec<Subqueue> {
        for subqueue in &subqueues {
            self.all.remove(subqueue);
        }
        subqueues
    }
}
