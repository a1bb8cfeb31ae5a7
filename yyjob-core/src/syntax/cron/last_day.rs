//! Quartz's `L-n` and `L-nW` in the day field, which croner does not support.

use jiff::civil::{Date, Weekday};

const MAX_OFFSET_DAYS: i8 = 30;

/// A day that is counted back from the last day of each month.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct LastDayOffset {
    day_count: i8,
    /// Whether a Saturday or Sunday moves to the nearest weekday of the same month.
    is_nearest_weekday: bool,
}

impl LastDayOffset {
    /// Returns `None` if `text` is not `L-n` or `L-nW`, with `n` from 0 to 30.
    pub fn parse(text: &str) -> Option<Self> {
        let offset = text.strip_prefix("L-")?;
        let digits = offset.strip_suffix('W').unwrap_or(offset);
        let day_count =
            digits.parse().ok().filter(|count| (0..=MAX_OFFSET_DAYS).contains(count))?;
        Some(Self { day_count, is_nearest_weekday: offset.ends_with('W') })
    }

    /// Returns the first matching date that is not before `start`.
    pub fn find_next_date(self, start: Date) -> Option<Date> {
        let mut date = start;
        loop {
            if let Some(found) = self.find_date_in_month(date).filter(|found| *found >= start) {
                return Some(found);
            }
            date = date.last_of_month().tomorrow().ok()?;
        }
    }

    /// Returns `None` if the month of `date` is too short for the offset.
    fn find_date_in_month(self, date: Date) -> Option<Date> {
        let build_date = |day| Date::new(date.year(), date.month(), day).ok();
        let day = date.days_in_month() - self.day_count;
        let shift = match build_date(day)?.weekday() {
            _ if !self.is_nearest_weekday => 0,
            Weekday::Saturday if day == 1 => 2,
            Weekday::Saturday => -1,
            Weekday::Sunday if self.day_count == 0 => -2,
            Weekday::Sunday => 1,
            _ => 0,
        };
        build_date(day + shift)
    }
}
