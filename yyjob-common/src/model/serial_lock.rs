//! The state of a job in the wait queue of a serial lock.

/// The state of one entry in a serial lock's wait queue.
///
/// The numbers are stored. Entries sort by them, so the holder is first and yielded entries last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i64)]
pub(crate) enum LockState {
    /// The job holds the lock.
    Held = 0,
    /// The job waits for the lock.
    Waiting = 1,
    /// The job neither holds the lock nor waits for it.
    Yielded = 2,
}
