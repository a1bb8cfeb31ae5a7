//! The deadline of one submitted job.

use std::{str::FromStr, time::Duration};

use chrono::{DateTime, Utc};
use yyjob_common::model::Timestamp;

use crate::{
    Error, Result,
    syntax::{parse_duration, quote, validate_duration},
};

/// When a job stops starting forward attempts. See [`NewJob::deadline`](crate::NewJob::deadline).
///
/// It converts from a `Duration` or a `DateTime<Utc>`, and parses from a duration such as `15m` or
/// from an RFC 3339 time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deadline {
    /// This long after the job's due time.
    After(Duration),
    /// At this time, according to the database's clock.
    At(DateTime<Utc>),
}

impl Deadline {
    /// Returns the deadline of a job that is due at `run_at`. A time in the past is valid, so that
    /// a repeated submit with the same key still returns the existing job.
    pub(super) fn resolve(self, run_at: Timestamp) -> Result<Timestamp> {
        match self {
            Self::After(duration) => {
                validate_duration("the deadline", duration, Duration::from_millis(1))
                    .map_err(Error::Invalid)?;
                Ok(run_at + duration)
            }
            Self::At(time) => Ok(time.into()),
        }
    }
}

impl From<Duration> for Deadline {
    fn from(duration: Duration) -> Self {
        Self::After(duration)
    }
}

impl From<DateTime<Utc>> for Deadline {
    fn from(time: DateTime<Utc>) -> Self {
        Self::At(time)
    }
}

impl FromStr for Deadline {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Ok(time) = text.parse() {
            return Ok(Self::At(time));
        }
        parse_duration(text).map(Self::After).map_err(|_| {
            Error::Invalid(format!(
                "{} is not a deadline; expected a duration of up to 100 years, such as 15m, or a \
                 time with a UTC offset, such as 2030-01-31T08:00:00Z",
                quote(text)
            ))
        })
    }
}

impl<'de> serde::Deserialize<'de> for Deadline {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
