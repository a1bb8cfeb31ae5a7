//! The position of a page in a job's history.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// An opaque position in the attempts, signals and audit trail of one job. It converts to and from
/// a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HistoryCursor {
    /// The exclusive upper bound of the attempts' versions. In each field, 0 excludes everything.
    pub(crate) attempts_end: i64,
    /// The exclusive upper bound of the signals' sequence ids.
    pub(crate) signals_end: i64,
    /// The exclusive upper bound of the audit entries' versions.
    pub(crate) audit_end: i64,
}

impl HistoryCursor {
    /// The position of the latest page.
    pub const LATEST: Self =
        Self { attempts_end: i64::MAX, signals_end: i64::MAX, audit_end: i64::MAX };
    pub(crate) const EXHAUSTED: Self = Self { attempts_end: 0, signals_end: 0, audit_end: 0 };
}

impl fmt::Display for HistoryCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.attempts_end, self.signals_end, self.audit_end)
    }
}

impl FromStr for HistoryCursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bounds: Result<Vec<i64>, _> = text.splitn(3, '.').map(str::parse).collect();
        let Ok(&[attempts_end, signals_end, audit_end]) = bounds.as_deref() else {
            return Err(Error::Invalid(format!(
                "{text:?} is not a history cursor: expected the value of a job's `earlier` field"
            )));
        };
        Ok(Self { attempts_end, signals_end, audit_end })
    }
}

impl serde::Serialize for HistoryCursor {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
