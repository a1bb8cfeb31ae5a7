//! Pages for users, tokens and the audit trail.

pub mod accounts;
pub mod audit;
