//! The parts of a request, read within limits, with errors in the API's own form.

use super::{Api, Failure, answer::Answer};
use crate::manager::{Cursor, Paging};
use axum::{
    body::HttpBody,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{StatusCode, request::Parts},
};
use bytes::Bytes;
use encoding_rs::UTF_8;
use futures_util::StreamExt;
use serde::{Deserialize, de::DeserializeOwned};
use std::{borrow::Cow, sync::Arc, time::Duration};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use utoipa::IntoParams;

const MOST_BODY_BYTES: usize = 64 << 20;
/// The bodies of all requests that are under way.
const BUDGET_BYTES: usize = 4 * MOST_BODY_BYTES;
pub(super) const BODY_PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_WAIT_SECONDS: u32 = 60;

/// The fields of `T` in the query.
pub(super) struct Asked<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Api> for Asked<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Answer<Self> {
        let cause = |rejection| Failure::invalid(format!("in the query: {}", root_cause(&rejection)));
        Query::try_from_uri(&parts.uri).map(|Query(asked)| Self(asked)).map_err(cause)
    }
}

/// axum wraps what serde said in words of its own.
fn root_cause(rejection: &axum::extract::rejection::QueryRejection) -> String {
    let text = rejection.body_text();
    text.split_once(": ").map_or(text.clone(), |(_, cause)| cause.into())
}

/// The variable parts of the path.
pub(super) struct Named<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Api> for Named<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Answer<Self> {
        let path = Path::from_request_parts(parts, api).await;
        path.map(|Path(named)| Self(named)).map_err(|rejection| Failure::not_found(rejection.body_text()))
    }
}

/// Which page is wanted.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    /// The `Correlay-Next` header of the page before.
    #[param(value_type = Option<String>, pattern = "^[0-9]{1,15}(-[0-9]{1,15}-[0-9]{1,15})?$")]
    after: Option<Cursor>,
    /// The most items; 100 by default.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

impl PageQuery {
    pub fn paging(&self) -> Paging {
        Paging { after: self.after, limit: self.limit }
    }
}

/// Where an order for many goes on.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct BulkQuery {
    /// Must be true if there is no filter, so that a slip cannot reach everything.
    all: Option<bool>,
    /// The `next` of the answer before.
    #[param(value_type = Option<String>, pattern = "^[0-9]{1,15}(-[0-9]{1,15}-[0-9]{1,15})?$")]
    after: Option<Cursor>,
}

impl BulkQuery {
    pub fn after<F: Default + PartialEq>(&self, filter: &F) -> Answer<Option<Cursor>> {
        if *filter == F::default() && self.all != Some(true) {
            return Err(Failure::invalid("give a filter, or all=true"));
        }
        Ok(self.after)
    }
}

/// How long a long poll waits.
pub(super) fn waiting_time(seconds: Option<u32>, default: u32) -> Answer<Duration> {
    match seconds.unwrap_or(default) {
        seconds @ ..=LONGEST_WAIT_SECONDS => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Failure::invalid(format!("`wait` may be {LONGEST_WAIT_SECONDS} seconds at most"))),
    }
}

/// Bounds the memory that bodies take.
#[derive(Clone)]
pub(super) struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET_BYTES)))
    }
}

/// A whole body, whatever its content type says. It counts against the budget for as long as it lives.
pub(super) struct Body {
    pub bytes: Bytes,
    /// Never read: dropping it gives the bytes back to the budget.
    _room: OwnedSemaphorePermit,
}

impl FromRequest<Api> for Body {
    type Rejection = Failure;

    async fn from_request(request: Request, api: &Api) -> Answer<Self> {
        let too_large =
            || Failure::too_large(format!("a body may have {} MiB; send it in parts", MOST_BODY_BYTES >> 20));
        let reserve = |bytes: usize| {
            let room = api.bodies.0.clone().try_acquire_many_owned(bytes as u32);
            room.map_err(|_| Failure::overloaded(format!("{} MiB of bodies are under way", BUDGET_BYTES >> 20)))
        };
        if request.body().size_hint().lower() > MOST_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let read = async {
            let (mut stream, mut bytes, mut room) = (request.into_body().into_data_stream(), Vec::new(), reserve(0)?);
            while let Some(chunk) = stream.next().await {
                let chunk = chunk.map_err(|error| Failure::invalid(format!("the body cannot be read: {error}")))?;
                if bytes.len() + chunk.len() > MOST_BODY_BYTES {
                    return Err(too_large());
                }
                room.merge(reserve(chunk.len())?);
                bytes.extend_from_slice(&chunk);
            }
            Ok(Self { bytes: bytes.into(), _room: room })
        };
        let late = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "invalid", "the body did not come within two minutes");
        tokio::time::timeout(BODY_PATIENCE, read).await.map_err(late)?
    }
}

impl Body {
    /// An empty body is `{}`.
    pub fn json<T: DeserializeOwned>(&self) -> Answer<T> {
        let text = decode(&self.bytes, None)?;
        match if text.trim().is_empty() { "{}" } else { text.trim() } {
            // serde would also take an array of the fields' values.
            text if text.starts_with('{') => {
                serde_json::from_str(text).map_err(|error| Failure::invalid(format!("in the body: {error}")))
            }
            _ => Err(Failure::invalid("the body must be a JSON object")),
        }
    }
}

/// By its byte order mark, else by `charset`, else as UTF-8.
pub(super) fn decode<'a>(bytes: &'a [u8], charset: Option<&str>) -> Answer<Cow<'a, str>> {
    let declared = charset.and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
    match declared.unwrap_or(UTF_8).decode(bytes) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => Err(Failure::invalid(format!(
            "the body is not {} text: name its encoding, as in `Content-Type: application/json; charset=iso-8859-1`",
            encoding.name()
        ))),
    }
}
