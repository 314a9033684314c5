//! Trades the API's token for a session.

use super::{frame, links};
use crate::http::{SIGN_IN, Token};
use axum::{
    Extension, Form, Router,
    extract::{DefaultBodyLimit, Query},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use maud::{Html, html};
use serde::Deserialize;

/// Anyone may post here.
const MOST_BYTES: usize = 32 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attempt {
    token: String,
    /// The page that was asked for.
    next: String,
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route(SIGN_IN, get(ask).post(sign_in).layer(DefaultBodyLimit::max(MOST_BYTES)))
        .route("/ui/sign-out", post(sign_out))
}

async fn ask(token: Option<Extension<Token>>, Query(attempt): Query<Attempt>) -> Response {
    match token {
        Some(_) => form(&attempt, false).into_response(),
        None => Redirect::to(links::local(&attempt.next)).into_response(),
    }
}

async fn sign_in(token: Option<Extension<Token>>, headers: HeaderMap, Form(attempt): Form<Attempt>) -> Response {
    let onward = Redirect::to(links::local(&attempt.next));
    let Some(token) = token else { return onward.into_response() };
    match token.open_session(&attempt.token, &headers).await {
        Some(cookie) => ([(header::SET_COOKIE, cookie)], onward).into_response(),
        None => (StatusCode::FORBIDDEN, form(&attempt, true)).into_response(),
    }
}

async fn sign_out(token: Option<Extension<Token>>) -> impl IntoResponse {
    (token.map(|token| [(header::SET_COOKIE, token.close_session())]), Redirect::to(SIGN_IN))
}

fn form(attempt: &Attempt, was_wrong: bool) -> Html {
    let body = html! {
        main.gate {
            (frame::brand())
            form.card.fields method="post" action=(SIGN_IN) {
                h1 { "Sign in" }
                @if was_wrong { p.banner.bad role="alert" { "That is not this server’s token." } }
                input type="hidden" name="next" value=(attempt.next);
                label {
                    "Token"
                    input type="password" name="token" autocomplete="current-password" required autofocus;
                    small { "The server’s " code { "CORRELAY_TOKEN" } ", which the API takes too." }
                }
                button.primary { "Sign in" }
            }
        }
    };
    frame::document("Sign in", body)
}
