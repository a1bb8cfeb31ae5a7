//! An authenticated user, with a role and a module scope.

use axum::http::StatusCode;
use yyjob_core::access::{Account, ModuleScope, Role};

use crate::error::{ApiError, Result};

/// An authenticated user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub(crate) name: String,
    pub(crate) role: Role,
    pub(crate) modules: ModuleScope,
    /// Whether the user signed in with a stored password, and so can change it.
    pub(crate) has_password: bool,
}

impl User {
    /// Creates a user who has `role` in all modules. The audit trail records `name`.
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, modules: ModuleScope::All, has_password: false }
    }

    /// Creates a user with [`Role::Viewer`].
    pub fn viewer(name: impl Into<String>) -> Self {
        Self::new(name, Role::Viewer)
    }

    /// Creates a user with [`Role::Submitter`].
    pub fn submitter(name: impl Into<String>) -> Self {
        Self::new(name, Role::Submitter)
    }

    /// Creates a user with [`Role::Operator`].
    pub fn operator(name: impl Into<String>) -> Self {
        Self::new(name, Role::Operator)
    }

    /// Creates a user with [`Role::Admin`].
    pub fn admin(name: impl Into<String>) -> Self {
        Self::new(name, Role::Admin)
    }

    /// Restricts the user to the modules with these `codes`. Without any, the user sees no job.
    #[must_use]
    pub fn modules(mut self, codes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.modules = ModuleScope::only(codes);
        self
    }

    pub(super) fn from_stored_user(account: Account) -> Self {
        let Account { name, role, modules, .. } = account;
        Self { name, role, modules, has_password: true }
    }

    /// The prefix distinguishes a token from a user, whose name cannot contain a colon.
    pub(super) fn from_stored_token(account: Account) -> Self {
        let Account { name, role, modules, .. } = account;
        Self { name: format!("token:{name}"), role, modules, has_password: false }
    }

    pub(crate) fn require_role(&self, required_role: Role) -> Result<()> {
        if self.role >= required_role {
            return Ok(());
        }
        let message = format!(
            "permission denied: this request requires the role {required_role}, and {:?} has the \
             role {}",
            self.name, self.role
        );
        Err(ApiError::new(StatusCode::FORBIDDEN, message))
    }
}
