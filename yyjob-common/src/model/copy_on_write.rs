//! A pointer that makes a job record cheap to clone and to move.

use std::{
    fmt,
    ops::{Deref, DerefMut},
    sync::Arc,
};

/// A type with one shared instance of its default value.
pub trait SharedDefault: Clone + Default + PartialEq + 'static {
    /// Returns the shared instance.
    fn get_shared_default() -> &'static Self;
}

/// Holds a `T` that is shared between clones, and is not allocated while it has its default value.
///
/// Any assignment through `DerefMut` allocates. Code that every job runs must test the value
/// first, or use [`CopyOnWrite::get_mut_if_allocated`].
#[derive(Clone, Default)]
pub struct CopyOnWrite<T>(Option<Arc<T>>);

impl<T: SharedDefault> CopyOnWrite<T> {
    /// Returns the value for resetting its fields, or `None` if all are known to be defaults.
    pub fn get_mut_if_allocated(&mut self) -> Option<&mut T> {
        self.0.as_mut().map(Arc::make_mut)
    }
}

impl<T: SharedDefault> From<T> for CopyOnWrite<T> {
    fn from(value: T) -> Self {
        Self((value != *T::get_shared_default()).then(|| Arc::new(value)))
    }
}

impl<T: SharedDefault> Deref for CopyOnWrite<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::get_shared_default())
    }
}

impl<T: SharedDefault> DerefMut for CopyOnWrite<T> {
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl<T: SharedDefault> PartialEq for CopyOnWrite<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq::<T>(&**self, &**other) || **self == **other
    }
}

impl<T: SharedDefault + Eq> Eq for CopyOnWrite<T> {}

impl<T: SharedDefault + fmt::Debug> fmt::Debug for CopyOnWrite<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: SharedDefault + serde::Serialize> serde::Serialize for CopyOnWrite<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de, T: SharedDefault + serde::Deserialize<'de>> serde::Deserialize<'de> for CopyOnWrite<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::CopyOnWrite;
    use crate::model::ExecutionState;

    fn build_retried_state() -> CopyOnWrite<ExecutionState> {
        ExecutionState { retry_count: 1, ..ExecutionState::default() }.into()
    }

    #[test]
    fn write_does_not_change_a_clone() {
        let original = build_retried_state();
        let mut clone = original.clone();
        clone.retry_count = 2;
        assert_eq!(original.retry_count, 1);
        assert_eq!(clone.retry_count, 2);
    }

    #[test]
    fn value_that_was_reset_equals_the_default() {
        let mut execution = build_retried_state();
        assert_ne!(execution, CopyOnWrite::default());
        execution.retry_count = 0;
        assert_eq!(execution, CopyOnWrite::default());
    }
}
