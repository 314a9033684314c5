//! The HTTP API: a thin layer over the manager. `docs/http.md` is its manual.
//!
//! `server` accepts connections, `guard` decides who may ask, `extract` and `answer` translate, and each file of
//! `routes` has the handlers of one topic, with the annotations from which `document` makes the OpenAPI document.

mod answer;
mod document;
mod events;
mod extract;
mod guard;
mod rate;
mod routes;
mod server;
mod session;
mod token;

pub use answer::{Failure, MISSED_HEADER, NEXT_HEADER, POSITION_HEADER};
pub use rate::DEFAULT_RATE;
pub use server::{DEFAULT_ADDRESS, Listener};
pub use session::{ASSETS, PAGES, SIGN_IN};
pub use token::Token;

use crate::manager::Manager;
use axum::{Router, extract::FromRef, http::StatusCode, middleware, routing::get};
use std::sync::Arc;

/// What handlers share.
#[derive(Clone)]
struct Api {
    manager: Manager,
    bodies: extract::Budget,
}

impl FromRef<Api> for Manager {
    fn from_ref(api: &Api) -> Self {
        api.manager.clone()
    }
}

/// Every route of the API. [`Listener::serve`] puts the guard before it, and before whatever is merged with it.
pub fn router(manager: Manager) -> Router {
    let (router, document) = routes::all().split_for_parts();
    let document = Arc::new(document::complete(document));
    let text = bytes::Bytes::from(document.to_pretty_json().unwrap_or_default());
    router
        .route_layer(middleware::from_fn_with_state(document.clone(), document::refuse_unknown_parameters))
        .route_layer(middleware::from_fn_with_state(document, document::skip_needless_body))
        .route("/openapi.json", get(async || ([("content-type", "application/json")], text)))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "invalid", "this path takes other methods; see `Allow`")
        })
        .fallback(async || Failure::not_found("there is no such path; /openapi.json lists them"))
        .with_state(Api { manager, bodies: extract::Budget::default() })
}
