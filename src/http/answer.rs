//! From the manager's results to responses.

use crate::{
    manager::{Error, Page},
    runtime::SubmitError,
};
use axum::{
    Json,
    http::{HeaderValue, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

/// What to give as `after` for the next page; absent on the last.
pub const NEXT_HEADER: &str = "correlay-next";
/// Where to read on in the log of sent messages, now or later.
pub const POSITION_HEADER: &str = "correlay-position";
/// How many sent messages had given way to newer ones before they were read.
pub const MISSED_HEADER: &str = "correlay-missed";

pub(super) type Answer<T = Response> = Result<T, Failure>;

/// Why a request was not done.
#[derive(Debug, Serialize, ToSchema)]
pub struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    /// For programs: `invalid`, `unauthorized`, `forbidden`, `not-found`, `refused`, `too-large`, `overloaded`,
    /// `paused`, `standby`, `unavailable`, `in-doubt` or `bug`.
    pub code: &'static str,
    /// For people: the cause, and the way out.
    pub error: String,
}

impl Failure {
    pub(super) fn new(status: StatusCode, code: &'static str, error: impl Into<String>) -> Self {
        Self { status, code, error: error.into() }
    }

    pub(super) fn invalid(error: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", error)
    }

    pub(super) fn not_found(error: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", error)
    }

    pub(super) fn too_large(error: String) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", error)
    }

    pub(super) fn overloaded(why: String) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "overloaded", format!("{why}; try again shortly"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, code) = match &error {
            Error::Invalid(_) => (StatusCode::BAD_REQUEST, "invalid"),
            Error::NotFound(_) => (StatusCode::NOT_FOUND, "not-found"),
            Error::Refused(_) => (StatusCode::CONFLICT, "refused"),
            Error::Submit(SubmitError::Overloaded) => (StatusCode::TOO_MANY_REQUESTS, "overloaded"),
            // Senders back off and try again, and no load balancer takes the worker for broken.
            Error::Submit(SubmitError::Paused) => (StatusCode::TOO_MANY_REQUESTS, "paused"),
            Error::Submit(SubmitError::Standby { .. }) => (StatusCode::SERVICE_UNAVAILABLE, "standby"),
            Error::Submit(SubmitError::InDoubt) => (StatusCode::SERVICE_UNAVAILABLE, "in-doubt"),
            Error::Submit(_) | Error::Store(_) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Error::Bug(_) => (StatusCode::INTERNAL_SERVER_ERROR, "bug"),
        };
        Self::new(status, code, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let hint = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some([(header::RETRY_AFTER, "1")]),
            // It makes a browser ask for the token.
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, r#"Basic realm="Correlay""#)]),
            _ => None,
        };
        (self.status, hint, Json(self)).into_response()
    }
}

/// A JSON array, with the way to the next page in its headers.
pub(super) fn listed<T: Serialize>(uri: &Uri, page: Page<T>) -> Response {
    linked(uri, page.items, page.next.map(String::from))
}

pub(super) fn linked<T: Serialize>(uri: &Uri, items: Vec<T>, next: Option<String>) -> Response {
    let mut response = Json(items).into_response();
    if let Some(next) = next {
        let mut query: Vec<(String, String)> =
            serde_urlencoded::from_str(uri.query().unwrap_or("")).unwrap_or_default();
        query.retain(|(name, _)| name != "after");
        query.push(("after".into(), next.clone()));
        let link = format!("<{}?{}>; rel=\"next\"", uri.path(), serde_urlencoded::to_string(query).unwrap_or_default());
        set(&mut response, "link", link);
        set(&mut response, NEXT_HEADER, next);
    }
    response
}

pub(super) fn set(response: &mut Response, name: &'static str, value: String) {
    if let Ok(value) = HeaderValue::try_from(value) {
        response.headers_mut().insert(name, value);
    }
}
