//! Roles, module scopes, accounts and the audit trail.

mod account;
mod audit;
mod module_scope;

pub use self::{account::*, audit::*, module_scope::*};
