//! Binds a statement's parameters, and collects its rows.

use std::time::{Duration, Instant};

use futures_util::{FutureExt, TryStreamExt, stream::BoxStream};
use sqlx::{Arguments, AssertSqlSafe, query::Query};

use super::Backend;
use crate::{
    Fault, Result,
    driver::{Columns, Row, Sql, Value},
};

pub(super) fn build_query<'q, DB: Backend>(sql: Sql<'_>) -> Result<Query<'q, DB, DB::Arguments>>
where
    DB::Arguments: sqlx::IntoArguments<DB>,
    for<'t> Option<i64>: sqlx::Encode<'t, DB> + sqlx::Type<DB>,
    for<'t> Option<&'t str>: sqlx::Encode<'t, DB> + sqlx::Type<DB>,
    for<'t> &'t [u8]: sqlx::Encode<'t, DB> + sqlx::Type<DB>,
{
    let mut arguments = DB::Arguments::default();
    arguments.reserve(sql.values.len(), sql.values.len() * 12);
    for value in &sql.values {
        let added = match value {
            Value::Integer(integer) => arguments.add(*integer),
            Value::Text(text) => arguments.add(text.as_deref()),
            Value::Bytes(bytes) => arguments.add(*bytes),
            Value::Array(values) => DB::add_array(&mut arguments, values),
        };
        added.map_err(|error| Fault::Refused.error(error))?;
    }
    // Statements are built from constants and the checked prefix; all else is a parameter.
    Ok(sqlx::query_with(AssertSqlSafe(sql.text), arguments))
}

/// Collects rows. After each row it polls for up to `spin_time` before it registers a waker.
pub(super) async fn collect_rows<R: Columns + 'static>(
    mut stream: BoxStream<'_, sqlx::Result<R>>,
    spin_time: Duration,
) -> sqlx::Result<Vec<Row>> {
    let (mut rows, mut spin_started_at) = (Vec::<Row>::new(), None);
    loop {
        let next = match stream.try_next().now_or_never() {
            Some(next) => next,
            None if !rows.is_empty()
                && spin_started_at.get_or_insert_with(Instant::now).elapsed() < spin_time =>
            {
                tokio::task::yield_now().await;
                continue;
            }
            None => stream.try_next().await,
        };
        let Some(row) = next? else { return Ok(rows) };
        rows.push(Box::new(row));
        spin_started_at = None;
    }
}
