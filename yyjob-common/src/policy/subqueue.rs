//! Divides the ready queue of grouped jobs into subqueues, within the existing queue index.
//!
//! The column `live.place` of such a job holds its priority, its group and whether its chain has
//! started, in that order of significance. So groups need no index of their own.

use crate::model::{GroupId, JobRecord, QueueId};

/// Priorities in `-COMMON_LIMIT + 1..=COMMON_LIMIT` have `COMMON_WIDTH` keys each.
const COMMON_LIMIT: i64 = 512;
/// Leaves 51 bits for the group.
const COMMON_WIDTH: i64 = 1 << 52;
/// Leaves 30 bits for the group. Two groups with equal bits share their turns, but not their limits.
const OTHER_WIDTH: i64 = 1 << 31;

/// The ready jobs of one queue that have the same priority and group, and are either all mid-chain
/// or all not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subqueue {
    /// The queue that contains the subqueue.
    pub queue_id: QueueId,
    pub(crate) key: SubqueueKey,
}

impl Subqueue {
    /// The subqueue of `job`, or `None` if the job has no group.
    pub fn of(job: &JobRecord) -> Option<Self> {
        Some(Self { key: SubqueueKey::of(job)?, queue_id: job.queue() })
    }
}

/// The stored sort key of a subqueue's jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SubqueueKey(pub i64);

/// Identifies a group at one priority, in every queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKey(i64);

/// Computes a [`SubqueueKey`] as `base + group % modulus * 2`. One `UPDATE` evaluates it for the
/// jobs of any number of groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KeyFormula {
    pub base: i64,
    pub modulus: i64,
}

impl KeyFormula {
    pub fn of(job: &JobRecord) -> Self {
        let mut formula = Self::for_priority(job.attributes.priority);
        formula.base += i64::from(!job.is_mid_chain());
        formula
    }

    fn for_priority(priority: i32) -> Self {
        let index = -i64::from(priority);
        let common_index = index.clamp(-COMMON_LIMIT, COMMON_LIMIT);
        let is_common = (-COMMON_LIMIT..COMMON_LIMIT).contains(&index);
        Self {
            base: common_index * COMMON_WIDTH + (index - common_index) * OTHER_WIDTH,
            modulus: if is_common { COMMON_WIDTH } else { OTHER_WIDTH } / 2,
        }
    }

    fn apply(self, group: GroupId) -> SubqueueKey {
        SubqueueKey(self.base + group.0 % self.modulus * 2)
    }
}

impl SubqueueKey {
    /// The key of `job`, or `None` if the job has no group.
    pub fn of(job: &JobRecord) -> Option<Self> {
        job.attributes.group.map(|group| KeyFormula::of(job).apply(group))
    }

    pub fn is_mid_chain(self) -> bool {
        self.0 & 1 == 0
    }

    pub fn to_group_key(self) -> GroupKey {
        GroupKey(self.0 & !1)
    }
}

impl GroupKey {
    pub(crate) const MIN: Self = Self(i64::MIN);

    /// The key of `job`, or `None` if the job has no group.
    pub fn of(job: &JobRecord) -> Option<Self> {
        SubqueueKey::of(job).map(SubqueueKey::to_group_key)
    }

    pub(crate) fn priority(self) -> i64 {
        let bound = COMMON_LIMIT * COMMON_WIDTH;
        let common_part = self.0.clamp(-bound, bound);
        -(common_part.div_euclid(COMMON_WIDTH) + (self.0 - common_part).div_euclid(OTHER_WIDTH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_sort_by_descending_priority_and_decode_to_it() {
        let priorities = [i32::MAX, 514, 513, 512, 511, 1, 0, -1, -511, -512, -513, i32::MIN];
        let mut previous_key = i64::MIN;
        for priority in priorities {
            for group in [0, 1, i64::MAX] {
                let key = KeyFormula::for_priority(priority).apply(GroupId(group));
                assert!(key.0 > previous_key, "priority {priority}, group {group}");
                previous_key = key.0 + 1;
                assert_eq!(SubqueueKey(key.0 + 1).to_group_key(), key.to_group_key());
                assert_eq!(key.to_group_key().priority(), i64::from(priority));
            }
        }
    }

    #[test]
    fn stored_keys_are_stable() {
        let group = GroupId((1 << 51) + (1 << 30) + 5);
        assert_eq!(KeyFormula::for_priority(0).apply(group).0, (1 << 31) + 10);
        assert_eq!(KeyFormula::for_priority(-513).apply(group).0, (1 << 61) + (1 << 31) + 10);
    }
}
