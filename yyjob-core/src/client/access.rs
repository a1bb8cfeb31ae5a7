//! Restricts a client to some modules, and reads and writes the audit trail.

use std::sync::Arc;

use yyjob_common::store::{AccessStore, NewAuditRecord, Store};

use super::{Client, NewJob, jobs::check_page_limit};
use crate::{
    Result, Submitted,
    access::{AuditAction, AuditFilter, AuditId, AuditPage, ModuleScope},
};

impl Client {
    /// Returns a client for which only `modules` exist: the jobs, job types, schedules, alarms and
    /// audit records of other modules are in no list, count or error, and cannot be changed.
    ///
    /// A restriction cannot be removed. Restricting a client again keeps the modules that are in
    /// both scopes.
    #[must_use]
    pub fn restrict_to(&self, modules: &ModuleScope) -> Self {
        self.with_store(self.store().restrict_to(modules))
    }

    /// Returns a client that records its signals, actions, pauses and schedule changes in the audit
    /// trail, in the same transaction. A record has `name`, unless the call takes a name of its own.
    #[must_use]
    pub fn audit_as(&self, name: &str) -> Self {
        self.with_store(self.store().audit_as(name))
    }

    fn with_store(&self, store: Store) -> Self {
        Self { caller_store: Some(Arc::new(store)), ..self.clone() }
    }

    /// The modules that this client may access.
    pub fn modules(&self) -> &ModuleScope {
        self.store().modules()
    }

    /// Like [`Client::submit`], and then records the change in the audit trail, under the name
    /// passed to [`Client::audit_as`].
    pub async fn submit_audited(&self, job: NewJob) -> Result<Submitted> {
        let job_type = job.job_type().clone();
        // A debounced submit that creates no job replaces a payload.
        let is_debounced = job.debounce.is_some();
        let submitted = self.submit(job).await?;
        if submitted.created || is_debounced {
            let record = NewAuditRecord::for_job(AuditAction::SubmitJob, &job_type, submitted.id);
            // An error here would make the caller submit the stored job again.
            if let Err(error) = self.store().access().record_change(record).await {
                tracing::error!(%error, job_id = %submitted.id, "failed to audit a submit");
            }
        }
        Ok(submitted)
    }

    /// Up to `limit` matching audit records, newest first. For the next page, pass
    /// [`AuditPage::next`] as `after`.
    pub async fn list_audit_records(
        &self,
        filter: &AuditFilter,
        after: Option<AuditId>,
        limit: usize,
    ) -> Result<AuditPage> {
        check_page_limit(limit, "records")?;
        self.store().access().list_audit_records(filter, after, limit).await
    }

    /// The storage of accounts and sessions, for `yyjob-console`, which owns their cryptography.
    #[doc(hidden)]
    pub fn access_store(&self) -> AccessStore<'_> {
        self.store().access()
    }
}
