//! Who may ask, how often, and how many at a time.

use super::{
    Failure, Token,
    rate::{GUESSES_A_SECOND, Guess, Rate},
    session,
    token::Trust,
};
use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use std::{net::IpAddr, num::NonZeroU32, sync::Arc, time::Instant};
use tokio::sync::Semaphore;
use tracing::{Level, debug};

/// Requests that are being answered, long polls among them.
const MOST_REQUESTS: usize = 2048;
/// Orchestrators ask these with no token and under any host name, and they tell nothing of the state.
pub(super) const OPEN_PATHS: [&str; 2] = ["/healthz", "/readyz"];
const PUBLISHING_PATHS: [&str; 2] = ["/messages", "/requests"];

/// Tells the guard how many messages a request has published.
#[derive(Clone, Copy)]
pub(super) struct BatchSize(pub u32);

pub(super) struct Guard {
    /// Only a server on loopback may have none.
    token: Option<Token>,
    /// Taken only after the token is judged, so that strangers cannot fill them.
    places: Semaphore,
    /// Two, so that a flood of messages cannot keep operators and jobs' workers out.
    messages: Rate,
    other_requests: Rate,
}

impl Guard {
    pub fn new(token: Option<Token>, rate: NonZeroU32) -> Self {
        let (messages, other_requests) = (Rate::new(rate), Rate::new(rate));
        Self { token, places: Semaphore::new(MOST_REQUESTS), messages, other_requests }
    }

    pub async fn admit(State(guard): State<Arc<Self>>, request: Request, next: Next) -> Response {
        let logged = tracing::enabled!(Level::DEBUG).then(|| {
            let traceparent = text(request.headers(), "traceparent").map(String::from);
            (request.method().clone(), request.uri().path().to_owned(), traceparent, Instant::now())
        });
        let mut response = guard.answer(request, next).await;
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some((method, path, traceparent, began)) = logged {
            let (status, micros) = (response.status().as_u16(), began.elapsed().as_micros() as u64);
            debug!(%method, path, status, micros, traceparent, "answered");
        }
        response
    }

    async fn answer(&self, mut request: Request, next: Next) -> Response {
        if OPEN_PATHS.contains(&request.uri().path()) {
            return next.run(request).await;
        } else if let Some(why) = self.forbids(request.method(), request.headers()) {
            return Failure::new(StatusCode::FORBIDDEN, "forbidden", why).into_response();
        }
        let Some(token) = &self.token else { return self.within_limits(request, next).await };
        if request.uri().path().starts_with(session::PAGES) {
            request.extensions_mut().insert(token.clone());
        }
        // Those who lack the token must not use up what is there for those who have it.
        if session::is_for_anyone(request.uri().path()) {
            return next.run(request).await;
        }
        let trust = request.extensions().get::<Trust>().cloned().unwrap_or_default();
        let judged = token.judge(request.uri().path(), request.headers(), &trust);
        let (status, more) = match judged.await {
            Guess::Right => return self.within_limits(request, next).await,
            Guess::Wrong => (StatusCode::UNAUTHORIZED, String::new()),
            Guess::TooMany => {
                (StatusCode::TOO_MANY_REQUESTS, format!(". More than {GUESSES_A_SECOND} wrong ones come in a second"))
            }
        };
        let why = match request.headers().contains_key(header::AUTHORIZATION) {
            true => "that is not this server's token; commands take it from CORRELAY_TOKEN",
            false => {
                "this server needs its token, as `Authorization: Bearer TOKEN`; commands take it from CORRELAY_TOKEN"
            }
        };
        let refusal = || Failure::new(status, "unauthorized", format!("{why}{more}")).into_response();
        session::way_to_sign_in(&request).map_or_else(refusal, IntoResponse::into_response)
    }

    fn forbids(&self, method: &Method, headers: &HeaderMap) -> Option<&'static str> {
        let host = headers.get(header::HOST).map(|host| host.to_str().unwrap_or_default());
        if is_from_another_site(method, headers, host) {
            return Some("a page from another site may not use this server");
        }
        // Another site can make a name of its own lead to loopback, and its pages then count as ours.
        (self.token.is_none() && host.is_some_and(|host| !is_loopback(host)))
            .then_some("without a token this server answers only as localhost; set CORRELAY_TOKEN to use another name")
    }

    async fn within_limits(&self, request: Request, next: Next) -> Response {
        let publishes = request.method() == Method::POST && PUBLISHING_PATHS.contains(&request.uri().path());
        let (rate, what) = if publishes { (&self.messages, "messages") } else { (&self.other_requests, "requests") };
        if let Err(wait) = rate.take(Instant::now()) {
            let why = format!("more {what} come in a second than the --rate-limit of {}", rate.per_second);
            let seconds = wait.as_secs_f64().ceil().to_string();
            return ([(header::RETRY_AFTER, seconds)], Failure::overloaded(why)).into_response();
        }
        let Ok(_place) = self.places.try_acquire() else {
            return Failure::overloaded(format!("{MOST_REQUESTS} requests are under way")).into_response();
        };
        let response = next.run(request).await;
        // A batch is charged afterwards, so that one of any size can pass. Those that follow it wait the longer.
        if let Some(BatchSize(count)) = response.extensions().get() {
            rate.spend(count.saturating_sub(1), Instant::now());
        }
        response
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
