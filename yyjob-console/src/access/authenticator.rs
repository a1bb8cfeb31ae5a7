//! Identifies the user of a request, and gives handlers a client that is restricted to that user.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{StatusCode, header, request::Parts},
    middleware::{Next, from_fn, from_fn_with_state},
    response::Response,
};
use yyjob_core::{Client, access::Role};

use super::{
    Access, Policy, User,
    accounts::TOKEN_PREFIX,
    origin::check_origin,
    password::hash_token,
    secret::{EMPTY_SECRET_MESSAGE, Secret},
    sessions::Sessions,
    throttle::ClientKey,
};
use crate::error::{ApiError, Result};

/// The audit trail name of a client that sends the shared secret as a bearer token.
const SHARED_TOKEN_NAME: &str = "token";

pub struct Authenticator {
    access: Access,
    /// The console's only unrestricted client. `None` in `Access::guard`, which has no database.
    client: Option<Client>,
}

impl Authenticator {
    pub fn new(access: Access, client: Option<Client>) -> Arc<Self> {
        Arc::new(Self { access, client })
    }

    /// Returns the client with which handlers serve `user`.
    pub fn build_client(&self, user: &User) -> Option<Client> {
        Some(self.client.as_ref()?.restrict_to(&user.modules).audit_as(&user.name))
    }

    /// Returns `None` if the console has no sessions of its own.
    pub fn get_sessions(&self) -> Option<Sessions<'_>> {
        let client = self.client.as_ref().filter(|_| self.access.has_sessions())?;
        Some(Sessions { access: &self.access, client })
    }

    /// Rejects an unauthenticated request to `routes` before its body is read. Otherwise adds the
    /// [`User`] to the request extensions.
    pub fn guard_routes<S: Clone + Send + Sync + 'static>(
        self: &Arc<Self>,
        routes: Router<S>,
    ) -> Router<S> {
        routes.route_layer(from_fn_with_state(self.clone(), authenticate_request))
    }

    /// Like `guard_routes`, for handlers that know neither roles nor modules.
    pub fn guard_application_routes<S: Clone + Send + Sync + 'static>(
        self: &Arc<Self>,
        routes: Router<S>,
    ) -> Router<S> {
        self.guard_routes(routes.route_layer(from_fn(authorize_application_request)))
    }

    async fn authenticate(&self, request: &Parts) -> Result<User> {
        let unauthorized = |message| ApiError::new(StatusCode::UNAUTHORIZED, message);
        if let Policy::Custom(check) = &self.access.policy {
            let user = check(request.clone()).await;
            return user.ok_or_else(|| unauthorized("authentication rejected by the application"));
        }
        if self.access.get_secret().is_some_and(Secret::is_empty) {
            return Err(unauthorized(EMPTY_SECRET_MESSAGE));
        }
        // The session comes first, because a proxy may add a bearer token of its own.
        if let Some(sessions) = self.get_sessions()
            && let Some(user) = sessions.find_user(&request.headers).await?
        {
            return Ok(user);
        }
        let Some(token) = get_bearer_token(request) else {
            return Err(unauthorized("sign in, or send a token as `Authorization: Bearer TOKEN`"));
        };
        let user = self.verify_token(request, token).await?;
        user.ok_or_else(|| unauthorized("the token in `Authorization` is wrong or revoked"))
    }

    /// A token that cannot be guessed is accepted without the throttle, so that no other client can
    /// delay it.
    async fn verify_token(&self, request: &Parts, token: &str) -> Result<Option<User>> {
        let secret = self.access.get_secret().filter(|secret| secret.matches(token));
        let admin = secret.map(|_| User::admin(SHARED_TOKEN_NAME));
        if secret.is_some_and(|secret| !secret.is_guessable) {
            return Ok(admin);
        }
        if token.starts_with(TOKEN_PREFIX)
            && let Some(client) = &self.client
            && let Some(account) = client.access_store().find_token(&hash_token(token)).await?
        {
            return Ok(Some(User::from_stored_token(account)));
        }
        self.access.throttle.run_attempt(ClientKey::of(request), async { Ok(admin) }).await
    }
}

fn get_bearer_token(request: &Parts) -> Option<&str> {
    let value = str::from_utf8(request.headers.get(header::AUTHORIZATION)?.as_bytes()).ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

async fn authenticate_request(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let user = authenticator.authenticate(&head).await?;
    if !head.method.is_safe() {
        check_origin(&head.headers)?;
    }
    head.extensions.insert(user);
    Ok(next.run(Request::from_parts(head, body)).await)
}

async fn authorize_application_request(
    Extension(user): Extension<User>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if !user.modules.is_all() {
        let message = "permission denied: this path requires access to all modules";
        return Err(ApiError::new(StatusCode::FORBIDDEN, message));
    }
    if !request.method().is_safe() {
        user.require_role(Role::Operator)?;
    }
    Ok(next.run(request).await)
}
