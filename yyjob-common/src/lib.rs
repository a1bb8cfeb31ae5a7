//! The data model and store behind yyjob. Applications depend on `yyjob-core` instead: apart from
//! what that crate re-exports, nothing here is a stable interface.
//!
//! [`model`] defines the data, [`transition`] computes job state changes, and [`store`] persists
//! them through a [`dialect`] and a [`driver`].

pub mod clock;
pub mod codec;
pub mod dialect;
pub mod driver;
mod error;
pub mod model;
mod policy;
pub mod store;
pub mod time_zone;
pub mod transition;

pub use error::{Error, Fault, Result, SharedError};
pub use sea_orm;
pub use sqlx;
#[cfg(feature = "mssql")]
pub use tiberius;
