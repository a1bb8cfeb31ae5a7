//! Request extractors that reject with an [`ApiError`].

use axum::{
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::request::Parts,
};
use serde::{Deserialize, de::DeserializeOwned};
use yyjob_core::{BulkId, JobId};

use crate::{
    error::{ApiError, Result},
    query_params::Params,
};

/// Path parameters, matched by name so that parameters in the application's prefix are ignored.
pub struct PathParams<T>(pub T);

#[derive(Deserialize)]
pub struct IdPath {
    pub id: JobId,
}

#[derive(Deserialize)]
pub struct NamePath {
    pub name: String,
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for PathParams<T> {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self> {
        Ok(Self(Path::from_request_parts(head, state).await?.0))
    }
}

/// The id of a bulk action, from the path parameter `name`.
pub struct BulkPath(pub BulkId);

impl<S: Send + Sync> FromRequestParts<S> for BulkPath {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self> {
        let PathParams(NamePath { name }) = PathParams::from_request_parts(head, state).await?;
        let not_found = |_| yyjob_core::Error::NotFound(format!("bulk action {name:?}"));
        Ok(Self(name.parse().map_err(not_found)?))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Params {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self> {
        Ok(Query::try_from_uri(&head.uri)?.0)
    }
}

/// The fields of a submitted form.
pub struct FormFields(pub Params);

impl<S: Send + Sync> FromRequest<S> for FormFields {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        Ok(Self(axum::Form::from_request(request, state).await?.0))
    }
}
