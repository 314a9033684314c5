//! The stylesheet, the script and the icon, which are part of the binary.

use crate::http::ASSETS;
use axum::{
    Router,
    http::{StatusCode, header},
    routing::{any, get},
};
use std::sync::LazyLock;

pub struct Asset {
    /// It changes with the content, so browsers may keep what they have for good.
    pub path: String,
    content_type: &'static str,
    content: String,
}

pub static STYLE: LazyLock<Asset> = LazyLock::new(|| {
    let sheets = [include_str!("assets/frame.css"), include_str!("assets/parts.css"), crate::draw::STYLE];
    Asset::new("console.css", "text/css; charset=utf-8", sheets.concat())
});
pub static SCRIPT: LazyLock<Asset> = LazyLock::new(|| {
    Asset::new("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js").into())
});
pub static ICON: LazyLock<Asset> =
    LazyLock::new(|| Asset::new("icon.svg", "image/svg+xml", include_str!("assets/icon.svg").into()));

impl Asset {
    fn new(name: &str, content_type: &'static str, content: String) -> Self {
        let digest = xxhash_rust::xxh3::xxh3_64(content.as_bytes());
        Self { path: format!("{ASSETS}{digest:x}/{name}"), content_type, content }
    }
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    // These paths take no token, so none may fall through to the page for bad addresses, which shows the server's state.
    let missing = any(async || StatusCode::NOT_FOUND);
    let router = Router::new().route(ASSETS, missing.clone()).route(&format!("{ASSETS}{{*rest}}"), missing);
    [&*STYLE, &*SCRIPT, &*ICON].into_iter().fold(router, |router, asset| {
        let headers =
            [(header::CONTENT_TYPE, asset.content_type), (header::CACHE_CONTROL, "max-age=31536000, immutable")];
        let answer = (headers, asset.content.as_str());
        router.route(&asset.path, get(move || std::future::ready(answer.clone())))
    })
}
