//! Report pages: daily totals, failure groups and alarms.

pub mod alarms;
pub mod daily;
pub mod failures;
