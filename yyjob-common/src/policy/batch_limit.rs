//! Adapts the size of a batch to what the database completes within its response timeout.

use std::{ops::RangeInclusive, time::Duration};

/// A batch size that shrinks after a failure, and grows again while full batches are fast.
#[derive(Clone, Debug)]
pub struct BatchLimit {
    size: usize,
    bounds: RangeInclusive<usize>,
    timeout: Duration,
}

impl BatchLimit {
    /// Starts at the end of `bounds`. `timeout` is the time within which a batch must complete.
    pub fn new(bounds: RangeInclusive<usize>, timeout: Duration) -> Self {
        Self { size: *bounds.end(), bounds, timeout }
    }

    /// The maximum size of the next batch.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether [`BatchLimit::shrink`] has no further effect.
    pub fn is_at_minimum(&self) -> bool {
        self.size == *self.bounds.start()
    }

    /// Reduces the limit to a quarter, because each further timeout would be another long wait.
    pub fn shrink(&mut self) {
        self.size = (self.size / 4).max(*self.bounds.start());
    }

    /// Records that a batch of `batch_size` took `elapsed`. A small batch says nothing about the
    /// duration of a full one, so it does not raise the limit.
    pub fn record_success(&mut self, batch_size: usize, elapsed: Duration) {
        if batch_size * 2 >= self.size && elapsed < self.timeout / 4 {
            self.size = (self.size * 2).min(*self.bounds.end());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(8);

    #[test]
    fn limit_shrinks_to_its_minimum() {
        let mut limit = BatchLimit::new(2..=16, TIMEOUT);
        limit.shrink();
        assert_eq!((limit.size(), limit.is_at_minimum()), (4, false));
        limit.shrink();
        assert_eq!((limit.size(), limit.is_at_minimum()), (2, true));
    }

    #[test]
    fn only_fast_and_full_batches_raise_the_limit() {
        let mut limit = BatchLimit::new(1..=16, TIMEOUT);
        limit.shrink();
        limit.record_success(1, Duration::ZERO);
        limit.record_success(4, TIMEOUT / 2);
        assert_eq!(limit.size(), 4);
        for expected_size in [8, 16, 16] {
            limit.record_success(limit.size(), Duration::ZERO);
            assert_eq!(limit.size(), expected_size);
        }
    }
}
