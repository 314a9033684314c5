//! The console: pages for people, rendered from the manager's queries. `docs/console.md` is its manual.
//!
//! A page is a plain function from a `Visit` to a `View`, which `frame` surrounds with navigation. `parts` holds what
//! several pages show. Every change is one of the `orders`. All text goes through `maud`, which escapes it, and every
//! page works without the script.

mod assets;
mod frame;
mod links;
mod orders;
mod pages;
mod parts;
mod sign_in;
mod traffic;
mod visit;

pub use parts::counted;

use crate::{draw::Drawing, engine::Version, lock, manager::Manager};
use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, header},
    middleware,
    response::{Redirect, Response},
    routing::get,
};
use std::sync::{Arc, Mutex};
use visit::{order, page};

/// Room for the largest message, of which a form spells some bytes with three.
const MOST_FORM_BYTES: usize = 16 << 20;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What all visits share.
struct Console {
    manager: Manager,
    traffic: Mutex<traffic::Traffic>,
    notices: Mutex<orders::Notices>,
    /// By the position of their version.
    drawings: Mutex<foldhash::HashMap<usize, Arc<Drawing>>>,
}

/// Every route of the console, to be served behind the API's guard.
pub fn router(manager: Manager) -> Router {
    let console =
        Arc::new(Console { manager, traffic: Mutex::default(), notices: Mutex::default(), drawings: Mutex::default() });
    traffic::watch(Arc::downgrade(&console));
    let home = get(async || Redirect::temporary(links::HOME));
    Router::new()
        .route("/", home.clone())
        .route("/ui", home)
        .route("/ui/", page(pages::overview::show))
        .route("/ui/search", page(pages::search::show))
        .route("/ui/processes", page(pages::processes::list))
        .route("/ui/processes/{process}", page(pages::processes::show))
        .route("/ui/instances", page(pages::instances::list))
        .route("/ui/instances/{id}", page(pages::instances::show))
        .route("/ui/messages", page(pages::messages::journal))
        .route("/ui/messages/{id}", page(pages::messages::show))
        .route("/ui/buffer", page(pages::messages::buffer))
        .route("/ui/dead", page(pages::dead::list))
        .route("/ui/holds", page(pages::schedule::holds))
        .route("/ui/schedule", page(pages::schedule::timers))
        .route("/ui/try", page(pages::trial::message))
        .route("/ui/feel", page(pages::trial::expression))
        .route("/ui/orders", order(orders::obey))
        .route("/ui/{*rest}", page(pages::missing))
        .merge(sign_in::routes())
        .merge(assets::routes())
        .layer(DefaultBodyLimit::max(MOST_FORM_BYTES))
        .layer(middleware::map_response(protect))
        .with_state(console)
}

async fn protect(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    // With `no-referrer`, browsers would also hide the origin of our own forms, which the guard checks.
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

impl Console {
    fn drawing(&self, version: &Version) -> Arc<Drawing> {
        let known = lock(&self.drawings).get(&version.position).cloned();
        known.unwrap_or_else(|| {
            let drawing = Arc::new(Drawing::of(&version.process));
            lock(&self.drawings).insert(version.position, drawing.clone());
            drawing
        })
    }
}
