//! Declares authenticated routes, each with the role that it requires.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::{Next, from_fn_with_state},
    response::Response,
    routing::MethodRouter,
};
use yyjob_core::access::Role;

use crate::{
    User,
    body_limits::buffer_body,
    error::{ApiError, Result},
    state::AppState,
};

/// A router to which a route cannot be added without a role.
pub struct GuardedRoutes<'a> {
    app: &'a Arc<AppState>,
    router: Router<Arc<AppState>>,
}

impl<'a> GuardedRoutes<'a> {
    pub fn new(app: &'a Arc<AppState>) -> Self {
        Self { app, router: Router::new() }
    }

    /// Adds `handlers` for users who have at least `role`. A path may be added once for each method.
    pub fn route(mut self, role: Role, path: &str, handlers: MethodRouter<Arc<AppState>>) -> Self {
        let handlers = handlers
            .route_layer(from_fn_with_state(self.app.clone(), buffer_body))
            .route_layer(from_fn_with_state(role, authorize_request));
        self.router = self.router.route(path, handlers);
        self
    }

    pub fn into_router(self) -> Router<Arc<AppState>> {
        self.app.authenticator.guard_routes(self.router.method_not_allowed_fallback(reject_method))
    }
}

async fn authorize_request(
    State(role): State<Role>,
    Extension(user): Extension<User>,
    request: Request,
    next: Next,
) -> Result<Response> {
    user.require_role(role)?;
    Ok(next.run(request).await)
}

async fn reject_method(method: Method) -> ApiError {
    ApiError::new(
        StatusCode::METHOD_NOT_ALLOWED,
        format!("method {method} is not allowed on this path"),
    )
}
