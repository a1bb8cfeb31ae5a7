//! Credentials that the application supplies for each new connection.

use std::{fmt, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};

use crate::{Fault, Result};

/// The login for one new connection. See [`Database::credentials`](super::Database::credentials).
#[derive(Clone)]
pub struct Credentials {
    /// `None` for an access token.
    pub(super) user: Option<String>,
    #[allow(dead_code, reason = "only network drivers read it, and a build may have none")]
    pub(super) secret: String,
}

impl Credentials {
    /// A user and a password, which replace those of the address.
    pub fn password(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: Some(user.into()), secret: password.into() }
    }

    /// An access token. SQL Server receives it as a Microsoft Entra ID token, and MySQL and
    /// PostgreSQL as the password of the address's user.
    pub fn access_token(token: impl Into<String>) -> Self {
        Self { user: None, secret: token.into() }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}

pub(crate) type CredentialCallback =
    Arc<dyn Fn() -> BoxFuture<'static, Result<Credentials>> + Send + Sync>;

/// An error from `callback` is `Fault::Unreachable`, so that it is retried like an outage.
pub(super) fn box_callback<F, E>(
    callback: impl Fn() -> F + Send + Sync + 'static,
) -> CredentialCallback
where
    F: Future<Output = Result<Credentials, E>> + Send + 'static,
    E: fmt::Display + 'static,
{
    Arc::new(move || {
        let credentials = callback();
        async move {
            credentials.await.map_err(|error| {
                Fault::Unreachable.error(format!("the credentials callback failed: {error:#}"))
            })
        }
        .boxed()
    })
}
