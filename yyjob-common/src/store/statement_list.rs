//! Lists every statement of the store, for checks of their grammar.

use super::{
    access, alarms, bulk, catalog, encryption, executors, jobs, nodes, plans, query, reports,
    runtime_types, schedules, schema,
    sql::{renderer::SqlRenderer, template::Statement, write_lock},
    workflow,
};
use crate::{Result, dialect::Dialect};

/// Every statement that the store can produce in a dialect, the migration's included.
pub fn all_statements(dialect: &'static Dialect) -> Result<Vec<String>> {
    const STATEMENT_LISTS: &[&[&Statement]] = &[
        access::accounts::STATEMENTS,
        access::audit::STATEMENTS,
        access::sessions::STATEMENTS,
        alarms::delivery::STATEMENTS,
        alarms::records::STATEMENTS,
        bulk::erasure::STATEMENTS,
        bulk::rows::STATEMENTS,
        catalog::STATEMENTS,
        catalog::flow_control::STATEMENTS,
        catalog::publish::STATEMENTS,
        encryption::STATEMENTS,
        executors::logs::STATEMENTS,
        executors::registry::STATEMENTS,
        executors::runs::STATEMENTS,
        jobs::action_requests::STATEMENTS,
        jobs::attempt::STATEMENTS,
        jobs::change_set::STATEMENTS,
        jobs::claim::STATEMENTS,
        jobs::deadlines::STATEMENTS,
        jobs::debounce::STATEMENTS,
        jobs::deletion::STATEMENTS,
        jobs::detail_purge::STATEMENTS,
        jobs::history::STATEMENTS,
        jobs::inputs::STATEMENTS,
        jobs::limit_usage::STATEMENTS,
        jobs::member_rows::STATEMENTS,
        jobs::payloads::STATEMENTS,
        jobs::poll::STATEMENTS,
        jobs::retention::STATEMENTS,
        jobs::rows::STATEMENTS,
        jobs::submit::STATEMENTS,
        jobs::subqueue_scan::STATEMENTS,
        jobs::tags::STATEMENTS,
        nodes::STATEMENTS,
        nodes::claims::STATEMENTS,
        plans::STATEMENTS,
        plans::purge::STATEMENTS,
        query::detail_rows::STATEMENTS,
        query::failed_descendant::STATEMENTS,
        query::history_page::STATEMENTS,
        query::id_page::STATEMENTS,
        query::list::STATEMENTS,
        query::metadata::STATEMENTS,
        query::search::STATEMENTS,
        query::status_reason::STATEMENTS,
        reports::counters::STATEMENTS,
        reports::counters::day_zone::STATEMENTS,
        reports::counters::rollup::STATEMENTS,
        reports::counters::totals::STATEMENTS,
        reports::group_backlog::STATEMENTS,
        reports::module_counts::STATEMENTS,
        reports::queue_counts::STATEMENTS,
        reports::summary::STATEMENTS,
        runtime_types::purge::STATEMENTS,
        runtime_types::read::STATEMENTS,
        runtime_types::write::STATEMENTS,
        schedules::definitions::STATEMENTS,
        schedules::history::STATEMENTS,
        schedules::lock_repair::STATEMENTS,
        schedules::misses::STATEMENTS,
        schedules::ticks::STATEMENTS,
        schema::migrate::STATEMENTS,
        schema::sqlite_statistics::STATEMENTS,
        schema::versions::STATEMENTS,
        super::STATEMENTS,
        workflow::children::STATEMENTS,
        workflow::compensation::STATEMENTS,
        workflow::serial_locks::STATEMENTS,
        workflow::signals::STATEMENTS,
        write_lock::STATEMENTS,
    ];
    let renderer = SqlRenderer { dialect, prefix: "yy_job".into() };
    let mut statements = schema::script::list_ddl_samples(&renderer);
    let cursor_statements = dialect.has_queue_cursors.then_some(jobs::cursors::STATEMENTS);
    let statistics_statements =
        dialect.has_lagging_statistics.then_some(schema::postgres_statistics::STATEMENTS);
    let optional_lists = cursor_statements.into_iter().chain(statistics_statements);
    for statement in STATEMENT_LISTS.iter().copied().chain(optional_lists).flatten() {
        statements.extend(renderer.render_samples(statement)?);
    }
    Ok(statements)
}
