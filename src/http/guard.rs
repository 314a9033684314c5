//! Who may ask, and how many at a time.

use super::{Failure, session};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{net::IpAddr, sync::Arc, time::Instant};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tracing::{Level, debug};

/// Requests that are being answered, long polls among them.
const MOST_REQUESTS: usize = 2048;
/// Orchestrators ask these with no token and under any host name, and they tell nothing of the state.
pub(super) const OPEN_PATHS: [&str; 2] = ["/healthz", "/readyz"];

/// The secret that every request has to bring.
#[derive(Clone)]
pub struct Token(pub(super) Arc<str>);

impl Token {
    /// White space around it, which a file or a shell may have added, is no part of it.
    pub fn new(secret: &str) -> Result<Self, &'static str> {
        match secret.trim() {
            "" => Err("the token is empty"),
            secret if !secret.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err("a token travels in a header, so it may hold only ASCII letters, digits and punctuation")
            }
            secret => Ok(Self(secret.into())),
        }
    }

    pub(super) fn is(&self, secret: &[u8]) -> bool {
        secret.ct_eq(self.0.as_bytes()).into()
    }

    /// Programs send it as a bearer token. Browsers send it as the password, with any user name.
    fn is_in(&self, headers: &HeaderMap) -> bool {
        let given = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let matches = |secret: &[u8]| self.is(secret);
        match given {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => matches(secret.trim().as_bytes()),
            Some((scheme, pair)) if scheme.eq_ignore_ascii_case("basic") => {
                let pair = BASE64_STANDARD.decode(pair.trim()).unwrap_or_default();
                pair.splitn(2, |byte| *byte == b':').nth(1).is_some_and(matches)
            }
            _ => false,
        }
    }
}

pub(super) struct Guard {
    token: Option<Token>,
    places: Semaphore,
}

impl Guard {
    pub fn new(token: Option<Token>) -> Self {
        Self { token, places: Semaphore::new(MOST_REQUESTS) }
    }

    pub async fn admit(State(guard): State<Arc<Self>>, mut request: Request, next: Next) -> Response {
        let logged = tracing::enabled!(Level::DEBUG).then(|| {
            let traceparent = text(request.headers(), "traceparent").map(String::from);
            (request.method().clone(), request.uri().path().to_owned(), traceparent, Instant::now())
        });
        let mut response = if OPEN_PATHS.contains(&request.uri().path()) {
            next.run(request).await
        } else if let Err(refusal) = guard.check(&request) {
            let way_in = session::way_to_sign_in(&request).filter(|_| refusal.status == StatusCode::UNAUTHORIZED);
            way_in.map_or_else(|| refusal.into_response(), IntoResponse::into_response)
        } else if let Ok(_place) = guard.places.try_acquire() {
            if let Some(token) = guard.token.as_ref().filter(|_| request.uri().path().starts_with(session::PAGES)) {
                request.extensions_mut().insert(token.clone());
            }
            next.run(request).await
        } else {
            Failure::overloaded(format!("{MOST_REQUESTS} requests are under way")).into_response()
        };
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some((method, path, traceparent, began)) = logged {
            let (status, micros) = (response.status().as_u16(), began.elapsed().as_micros() as u64);
            debug!(%method, path, status, micros, traceparent, "answered");
        }
        response
    }

    fn check(&self, request: &Request) -> Result<(), Failure> {
        let (method, headers) = (request.method(), request.headers());
        let forbidden = |why| Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", why));
        let host = headers.get(header::HOST).map(|host| host.to_str().unwrap_or_default());
        if is_from_another_site(method, headers, host) {
            return forbidden("a page from another site may not use this server");
        }
        match &self.token {
            Some(token) if !token.is_in(headers) && !token.lets_browser_in(request) => Err(Failure::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                "this server needs its token, as `Authorization: Bearer TOKEN`; commands take it from CORRELAY_TOKEN",
            )),
            // Another site can make a name of its own lead to loopback, and its pages then count as ours.
            None if host.is_some_and(|host| !is_loopback(host)) => forbidden(
                "without a token this server answers only as localhost; set CORRELAY_TOKEN to use another name",
            ),
            _ => Ok(()),
        }
    }
}

/// What a browser says of the page that made the request. Following a link is harmless, since a GET changes nothing.
fn is_from_another_site(method: &Method, headers: &HeaderMap, host: Option<&str>) -> bool {
    match (text(headers, "sec-fetch-site"), headers.get(header::ORIGIN)) {
        // This holds even behind a proxy that rewrites `Host`.
        (Some("same-origin"), _) | (Some("none") | None, None) => false,
        (Some(_), _) => !(method == Method::GET && text(headers, "sec-fetch-dest") == Some("document")),
        (None, Some(origin)) => {
            let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            authority.zip(host).is_none_or(|((_, origin), host)| !origin.eq_ignore_ascii_case(host))
        }
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
    })
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
