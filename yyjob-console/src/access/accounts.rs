//! Manages the stored users and API tokens.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use yyjob_core::{
    Client, Error, Result,
    access::{Account, AccountKind, ModuleScope, Role},
    access_store::{NewAccount, UserUpdate},
};

use super::{
    password::{hash_password, hash_token},
    random_token,
};

/// Begins every API token, so that a secret scanner can recognize one.
pub const TOKEN_PREFIX: &str = "yyjob_";

/// Manages the users and API tokens in a client's database. Each change applies to every node at
/// once, and is audited if the client comes from [`Client::audit_as`].
///
/// A restricted client manages only the accounts whose modules are a subset of its own.
#[derive(Clone, Copy, Debug)]
pub struct Accounts<'a>(&'a Client);

/// Changes to a user. A field that is `None` keeps its value.
#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct UserChanges {
    /// The new role.
    pub role: Option<Role>,
    /// The new modules.
    pub modules: Option<ModuleScope>,
    /// The new password. Changing it ends all of the user's sessions.
    #[schema(min_length = 10, max_length = 256)]
    pub password: Option<String>,
    /// The version that the user must have.
    pub version: Option<i64>,
}

/// A token that has just been created.
#[derive(Clone, Serialize, ToSchema)]
#[non_exhaustive]
pub struct NewToken {
    /// The stored fields.
    #[serde(flatten)]
    pub account: Account,
    /// The value for `Authorization: Bearer`. Only its hash is stored, so it cannot be read again.
    pub token: String,
}

impl<'a> Accounts<'a> {
    /// Creates a handle for the accounts in the database of `client`.
    pub fn new(client: &'a Client) -> Self {
        Self(client)
    }

    /// The users, by name.
    pub async fn list_users(self) -> Result<Vec<Account>> {
        self.0.access_store().list_accounts(AccountKind::User).await
    }

    /// Creates a user, whose `password` must have 10 to 256 characters. Returns
    /// [`Error::Conflict`] if `name` is in use.
    pub async fn create_user(
        self,
        name: &str,
        password: &str,
        role: Role,
        modules: &ModuleScope,
    ) -> Result<Account> {
        let secret_hash = &hash_password(password).await?;
        let user = NewAccount { kind: AccountKind::User, name, role, modules, secret_hash };
        self.0.access_store().create_account(user).await
    }

    /// Changes the user `name`. Returns [`Error::Conflict`] if `changes.version` is stale.
    pub async fn update_user(self, name: &str, changes: UserChanges) -> Result<Account> {
        let UserChanges { role, modules, password, version } = changes;
        let mut update = UserUpdate { role, modules, secret_hash: None, expected_version: version };
        if let Some(password) = password {
            update.secret_hash = Some(hash_password(&password).await?);
        }
        self.0.access_store().update_user(name, &update).await
    }

    /// Deletes the user `name`, which ends all of the user's sessions.
    pub async fn delete_user(self, name: &str) -> Result<()> {
        self.0.access_store().delete_account(AccountKind::User, name).await
    }

    /// The tokens, by name.
    pub async fn list_tokens(self) -> Result<Vec<Account>> {
        self.0.access_store().list_accounts(AccountKind::Token).await
    }

    /// Generates a token. Returns [`Error::Conflict`] if `name` is in use.
    pub async fn create_token(
        self,
        name: &str,
        role: Role,
        modules: &ModuleScope,
    ) -> Result<NewToken> {
        let secret = random_token()
            .map_err(|error| Error::Config(format!("cannot generate a token: {error}")))?;
        let token = format!("{TOKEN_PREFIX}{secret}");
        let secret_hash = &hash_token(&token);
        let account = NewAccount { kind: AccountKind::Token, name, role, modules, secret_hash };
        Ok(NewToken { account: self.0.access_store().create_account(account).await?, token })
    }

    /// Revokes the token `name`.
    pub async fn delete_token(self, name: &str) -> Result<()> {
        self.0.access_store().delete_account(AccountKind::Token, name).await
    }
}
