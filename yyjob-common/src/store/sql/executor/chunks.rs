//! Divides lists and inserted rows into statements that fit the server's limits.

use std::ops::RangeInclusive;

use super::{ExecutionTarget, Executor};
use crate::{
    driver::Value,
    store::sql::template::{Arg, MAX_LIST},
};

/// Applies unless the server's packet limit is lower.
const MAX_BATCH_BYTES: usize = 4 << 20;
/// The most that MySQL's protocol adds to a statement, and to each of its parameters.
pub(super) const PACKET_HEADER_BYTES: usize = 16;
const PARAMETER_HEADER_BYTES: usize = 12;
const MAX_INSERT_ROWS: usize = 256;
/// Below this length, separate parameters are faster than an array.
const MIN_ARRAY_LENGTH: usize = 4;
/// A shorter range saves less than its statement costs.
const MIN_RANGE_LENGTH: usize = 32;

impl Executor<'_> {
    /// The most that the parameters of one batch may measure.
    fn get_max_batch_bytes(&self) -> usize {
        let packet_limit = self.store.driver.get_max_packet_bytes().unwrap_or(usize::MAX);
        packet_limit.saturating_sub(PACKET_HEADER_BYTES).min(MAX_BATCH_BYTES)
    }

    /// Divides `list` into one chunk for each statement, in order.
    pub(super) fn split_list<'v, 'l, T: Copy + Into<Value<'v>>>(
        &self,
        args: &[Arg<'v>],
        list: &'l [T],
    ) -> Vec<&'l [T]> {
        let max_length = self.get_chunk_length(args, list);
        // Without round trips, each range is worth a statement of its own.
        if self.store.is_in_process() {
            split_at_ranges(list, max_length)
        } else {
            list.chunks(max_length).collect()
        }
    }

    /// The number of values from `list` that fit in one statement beside `args`.
    fn get_chunk_length<'v, T: Copy + Into<Value<'v>>>(
        &self,
        args: &[Arg<'v>],
        list: &[T],
    ) -> usize {
        let measure_arg = |arg: &Arg<'_>| match arg {
            Arg::One(value) => measure_value(value),
            // Padding at most doubles a list.
            Arg::List(values) | Arg::Array(values) | Arg::ById(values) => {
                2 * measure_values(values)
            }
            Arg::Range(_) => 2 * PARAMETER_HEADER_BYTES,
            Arg::Absent => 0,
        };
        let free_bytes =
            self.get_max_batch_bytes().saturating_sub(args.iter().map(measure_arg).sum());
        let value_bytes = list.iter().map(|value| measure_value(&(*value).into())).max();
        // A power of two, because the renderer pads a list to at most the next one.
        1 << (free_bytes / value_bytes.unwrap_or(1)).clamp(1, MAX_LIST).ilog2()
    }

    pub(super) fn append_list<'v, T: Copy + Into<Value<'v>>>(
        &self,
        args: &[Arg<'v>],
        list: &[T],
    ) -> Vec<Arg<'v>> {
        let is_array = self.should_bind_array(list.len());
        let values = list.iter().map(|value| (*value).into());
        // On MySQL and SQL Server, a range scan also locks the next row, which another job owns.
        let allows_range = is_array || self.store.is_in_process();
        let list = match allows_range.then(|| find_range(list)).flatten() {
            Some(range) => Arg::Range(range),
            None if is_array => Arg::Array(values.collect()),
            None => Arg::List(values.collect()),
        };
        args.iter().cloned().chain([list]).collect()
    }

    /// An array saves the server a plan for each length and an expression for each value.
    fn should_bind_array(&self, length: usize) -> bool {
        length >= MIN_ARRAY_LENGTH
            && self.store.renderer.dialect.has_arrays
            && matches!(self.target, ExecutionTarget::Owned(_))
    }

    /// Removes the `rows` that fit in one insert, and returns them as its arguments.
    pub(super) fn take_insert_args<'v, const N: usize>(
        &self,
        rows: &mut std::vec::IntoIter<[Value<'v>; N]>,
    ) -> Vec<Arg<'v>> {
        let max_bytes = self.get_max_batch_bytes();
        if self.should_bind_array(rows.len()) {
            let length = count_fitting_rows(rows.as_slice(), usize::MAX, max_bytes);
            let mut columns: [_; N] = std::array::from_fn(|_| Vec::with_capacity(length));
            for row in rows.take(length) {
                for (column, value) in columns.iter_mut().zip(row) {
                    column.push(value);
                }
            }
            return columns.map(Arg::Array).into();
        }
        let max_rows = MAX_INSERT_ROWS.min(self.store.renderer.dialect.max_parameters / N);
        let length =
            self.round_down_row_count(count_fitting_rows(rows.as_slice(), max_rows, max_bytes));
        let mut values = Vec::with_capacity(length * N);
        values.extend(rows.take(length).flatten());
        vec![Arg::List(values)]
    }

    /// Rounds down to one of a few lengths, to bound the number of prepared statements.
    pub(super) fn round_down_row_count(&self, length: usize) -> usize {
        match length {
            ..=16 => length,
            // The prepared statements take this process's memory, and another costs no round trip.
            _ if self.store.is_in_process() => 1 << length.ilog2(),
            17..=64 => length / 8 * 8,
            _ => length / 64 * 64,
        }
    }
}

fn are_consecutive<'v, T: Copy + Into<Value<'v>>>(first: &T, second: &T) -> bool {
    let next = (*first).into().as_integer().and_then(|integer| integer.checked_add(1));
    next.is_some() && next == (*second).into().as_integer()
}

/// Returns the range that `list` enumerates, as the ids of one submit batch do. An index is searched
/// once for a range, but once for each element of a list.
fn find_range<'v, T: Copy + Into<Value<'v>>>(list: &[T]) -> Option<RangeInclusive<i64>> {
    if list.len() < MIN_RANGE_LENGTH || !list.is_sorted_by(are_consecutive) {
        return None;
    }
    Some((*list.first()?).into().as_integer()?..=(*list.last()?).into().as_integer()?)
}

/// Divides `list` into its ranges, and chunks of at most `max_length` values between them.
fn split_at_ranges<'v, T: Copy + Into<Value<'v>>>(list: &[T], max_length: usize) -> Vec<&[T]> {
    let mut chunks = Vec::new();
    let (mut chunk_start, mut run_start) = (0, 0);
    for run in list.chunk_by(are_consecutive) {
        if run.len() >= MIN_RANGE_LENGTH {
            chunks.extend(list[chunk_start..run_start].chunks(max_length));
            chunks.push(run);
            chunk_start = run_start + run.len();
        }
        run_start += run.len();
    }
    chunks.extend(list[chunk_start..].chunks(max_length));
    chunks
}

fn measure_value(value: &Value<'_>) -> usize {
    PARAMETER_HEADER_BYTES
        + match value {
            Value::Integer(_) | Value::Text(None) => 0,
            Value::Text(Some(text)) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::Array(values) => measure_values(values),
        }
}

pub(super) fn measure_values(values: &[Value<'_>]) -> usize {
    values.iter().map(measure_value).sum()
}

/// The number of `rows` that fit in the next statement, at least 1.
fn count_fitting_rows<const N: usize>(
    rows: &[[Value<'_>; N]],
    max_rows: usize,
    max_bytes: usize,
) -> usize {
    let mut bytes = 0;
    let fitting_rows = rows.iter().take(max_rows).take_while(|row| {
        bytes += measure_values(row.as_slice());
        bytes <= max_bytes
    });
    fitting_rows.count().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_run_of_consecutive_integers_is_a_range() {
        let find = |last: i64| find_range(&Vec::from_iter((0..40).chain([last])));
        assert_eq!([find(40), find(41), find(39)], [Some(0..=40), None, None]);
        assert_eq!(find_range(&[1_i64, 2, 3]), None);
        assert_eq!(find_range(&["text"; 40]), None);
    }

    #[test]
    fn split_keeps_every_value_in_order_and_only_ranges_exceed_the_limit() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut list = vec![i64::MAX, i64::MIN];
        for _ in 0..200 {
            let start = random.i64(-1000..1000);
            list.extend(start..start + random.i64(0..64));
        }
        let chunks = split_at_ranges(&list, 8);
        assert_eq!(chunks.concat(), list);
        assert!(chunks.iter().all(|chunk| chunk.len() <= 8 || find_range(chunk).is_some()));
        assert!(chunks.iter().any(|chunk| chunk.len() > 8));
    }
}
