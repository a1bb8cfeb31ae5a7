//! Starts, finds and ends the sessions of browsers.
//!
//! A cookie holds a random token. The session's row holds a verifier, which binds that token to the
//! shared secret or to the user's password hash, so that changing either revokes the session.
//!
//! Browsers share cookies between the ports of a host. Each session's cookie therefore has its own
//! name, and a console ignores the cookies that are not in its database.

use std::{collections::BTreeMap, time::Duration};

use axum::http::{HeaderMap, header, request::Parts};
use yyjob_core::{
    Client,
    access_store::{
        SessionCreation, SessionId, SessionKind, SignInLink, StoredAccount, StoredSession,
    },
};

use super::{
    Access, User, list_cookies,
    password::{hash_token, verify_password},
    random_token,
    secret::TICKET_TTL,
    throttle::ClientKey,
};
use crate::error::Result;

const COOKIE_PREFIX: &str = "yyjob_session_";
/// The number of characters that make the name of a cookie unique.
const COOKIE_SUFFIX_CHARS: usize = 8;
/// The maximum number of session cookies that are looked up for one request.
const MAX_COOKIES: usize = 64;
const SESSION_TTL: Duration = Duration::from_hours(12);
/// The audit trail name of a user who signs in with the shared secret and without a name.
const DEFAULT_USER_NAME: &str = "operator";

/// A credential that has been verified.
pub enum Credential<'a> {
    /// The shared secret, with the unverified name that was entered beside it.
    SharedSecret {
        name: Option<&'a str>,
    },
    /// A sign-in link, identified by the signed part of its ticket.
    Link {
        id: &'a str,
    },
    User(StoredAccount),
}

/// The `Set-Cookie` headers of a response.
pub type SetCookies = axum::response::AppendHeaders<Vec<(header::HeaderName, String)>>;

struct Session<'a> {
    id: SessionId,
    cookie_name: &'a str,
    user: User,
}

/// The sessions of one console.
#[derive(Clone, Copy)]
pub struct Sessions<'a> {
    pub(super) access: &'a Access,
    pub(super) client: &'a Client,
}

impl Sessions<'_> {
    /// Verifies the password of the user `name`, or the shared secret if there is no such user.
    pub async fn verify_password<'n>(
        self,
        request: &Parts,
        name: Option<&'n str>,
        password: &str,
    ) -> Result<Option<Credential<'n>>> {
        let verification = async {
            let mut user = None;
            if let Some(name) = name {
                user = self.client.access_store().find_user(name).await?;
            }
            let is_shared_secret =
                self.access.get_secret().is_some_and(|secret| secret.matches(password));
            if user.is_none() && is_shared_secret {
                return Ok(Some(Credential::SharedSecret { name }));
            }
            let hash = user.as_ref().map(|user| user.secret_hash.as_str());
            let is_valid = name.is_some() && verify_password(password, hash).await;
            Ok(user.filter(|_| is_valid).map(Credential::User))
        };
        self.access.throttle.run_attempt(ClientKey::of(request), verification).await
    }

    /// Verifies the signature and the expiry of `ticket`, but not that it is unused.
    pub fn verify_ticket(self, ticket: &str) -> Option<Credential<'_>> {
        Some(Credential::Link { id: self.access.get_secret()?.verify_ticket(ticket)? })
    }

    /// Starts a session, which replaces those in `headers`. Returns `None` if `credential` is a
    /// link that has been used.
    pub async fn start_session(
        self,
        credential: Credential<'_>,
        headers: &HeaderMap,
    ) -> Result<Option<SetCookies>> {
        let token = random_token()?;
        let mut link = None;
        let (kind, name, verifier) = match &credential {
            Credential::User(user) => {
                let verifier = compute_user_verifier(user, &token);
                (SessionKind::User, Some(user.account.name.as_str()), Some(verifier))
            }
            Credential::SharedSecret { name } => {
                (SessionKind::SharedSecret, *name, self.compute_secret_verifier(&token))
            }
            Credential::Link { id } => {
                // A ticket expires by a node's clock, and its row by the database's.
                link = Some(SignInLink { id, retention: 2 * TICKET_TTL });
                (SessionKind::SharedSecret, None, self.compute_secret_verifier(&token))
            }
        };
        let Some(verifier) = verifier else { return Ok(None) };
        let name = name.unwrap_or(DEFAULT_USER_NAME).to_owned();
        let session = StoredSession { id: SessionId::of(&token), kind, name, verifier };
        let creation =
            self.client.access_store().create_session(&session, SESSION_TTL, link).await?;
        if creation == SessionCreation::LinkAlreadyUsed {
            return Ok(None);
        }
        let suffix: String = random_token()?.chars().take(COOKIE_SUFFIX_CHARS).collect();
        let cookie =
            build_cookie(&format!("{COOKIE_PREFIX}{suffix}"), &token, SESSION_TTL, headers);
        let mut cookies = self.end_sessions(headers).await?;
        cookies.0.insert(0, (header::SET_COOKIE, cookie));
        Ok(Some(cookies))
    }

    /// Revokes this console's sessions in `headers`, on every node.
    pub async fn end_sessions(self, headers: &HeaderMap) -> Result<SetCookies> {
        let mut cookies = Vec::new();
        for session in self.list_sessions(headers).await? {
            self.client.access_store().delete_session(session.id).await?;
            let cookie = build_cookie(session.cookie_name, "", Duration::ZERO, headers);
            cookies.push((header::SET_COOKIE, cookie));
        }
        Ok(axum::response::AppendHeaders(cookies))
    }

    /// Returns the user of a valid session in `headers`, with the current role and modules.
    pub async fn find_user(self, headers: &HeaderMap) -> Result<Option<User>> {
        Ok(self.list_sessions(headers).await?.pop().map(|session| session.user))
    }

    async fn list_sessions(self, headers: &HeaderMap) -> Result<Vec<Session<'_>>> {
        let mut cookies: Vec<_> =
            list_cookies(headers).filter(|(name, _)| name.starts_with(COOKIE_PREFIX)).collect();
        // Browsers send the newest cookie last.
        cookies.drain(..cookies.len().saturating_sub(MAX_COOKIES));
        let cookies: BTreeMap<_, _> = cookies
            .into_iter()
            .map(|(name, token)| (SessionId::of(token), (name, token)))
            .collect();
        let mut sessions = Vec::new();
        if cookies.is_empty() {
            return Ok(sessions);
        }
        let ids = Vec::from_iter(cookies.keys().copied());
        for stored in self.client.access_store().load_sessions(&ids).await? {
            if let Some(&(cookie_name, token)) = cookies.get(&stored.id)
                && let Some(user) = self.verify_session(&stored, token).await?
            {
                sessions.push(Session { id: stored.id, cookie_name, user });
            }
        }
        Ok(sessions)
    }

    async fn verify_session(self, session: &StoredSession, token: &str) -> Result<Option<User>> {
        Ok(match session.kind {
            SessionKind::SharedSecret => self
                .compute_secret_verifier(token)
                .filter(|verifier| *verifier == session.verifier)
                .map(|_| User::admin(&session.name)),
            SessionKind::User => (self.client.access_store().find_user(&session.name).await?)
                .filter(|user| compute_user_verifier(user, token) == session.verifier)
                .map(|user| User::from_stored_user(user.account)),
        })
    }

    fn compute_secret_verifier(self, token: &str) -> Option<String> {
        self.access.get_secret()?.sign("session verifier", token)
    }
}

fn compute_user_verifier(user: &StoredAccount, token: &str) -> String {
    hash_token(&format!("{} {token}", user.secret_hash))
}

/// The cookie has no `Path`, because only the browser knows the console's external prefix. The
/// browser defaults to the directory of the request URL.
fn build_cookie(name: &str, token: &str, ttl: Duration, headers: &HeaderMap) -> String {
    let is_https = ["origin", "x-forwarded-proto"]
        .into_iter()
        .any(|name| headers.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https")));
    let secure = if is_https { "; Secure" } else { "" };
    format!("{name}={token}; Max-Age={}; HttpOnly; SameSite=Lax{secure}", ttl.as_secs())
}
