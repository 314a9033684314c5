//! Lets a browser that has once shown the token go on using the console's pages, and nothing else.
//!
//! The cookie holds its own expiry, signed with the token. So it does not give the token away, holds at every worker
//! that has the same token, and ends when the token is changed.

use super::{Token, guard::text, rate::Guess};
use axum::{
    extract::Request,
    http::{HeaderMap, Method, header},
    response::Redirect,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;
use subtle::ConstantTimeEq;

/// Where the console's pages are.
pub const PAGES: &str = "/ui/";
/// The form that asks for the token, and what that form needs. These take no token.
pub const SIGN_IN: &str = "/ui/sign-in";
pub const ASSETS: &str = "/ui/assets/";

const LIFE_SECONDS: i64 = 12 * 3600;
const COOKIE: &str = "correlay-";
/// A browser has one for each server on the host. Each could be a guess at the token, so few are looked at.
const MOST_PASSES: usize = 8;

impl Token {
    /// The `Set-Cookie` that begins a session, if `secret` is this token.
    pub async fn open_session(&self, secret: &str, headers: &HeaderMap) -> Option<String> {
        // TLS ends at a proxy, so only the browser knows whether there is any.
        let is_secure = text(headers, "origin").is_some_and(|origin| origin.starts_with("https://"));
        let cookie = self.cookie(&self.pass(now() + LIFE_SECONDS), LIFE_SECONDS);
        let guess = self.guesses.pace(self.is(secret.trim().as_bytes())).await;
        (guess == Guess::Right).then(|| cookie + if is_secure { "; Secure" } else { "" })
    }

    /// The `Set-Cookie` that ends it.
    pub fn close_session(&self) -> String {
        self.cookie("", 0)
    }

    pub(super) fn honours(&self, pass: &str, now: i64) -> bool {
        let expiry = pass.split_once('.').and_then(|(expiry, _)| expiry.parse().ok()).filter(|expiry| now < *expiry);
        expiry.is_some_and(|expiry| self.pass(expiry).as_bytes().ct_eq(pass.as_bytes()).into())
    }

    fn pass(&self, expiry: i64) -> String {
        format!("{expiry}.{}", self.sign(&format!("session until {expiry}")))
    }

    fn cookie(&self, value: &str, seconds: i64) -> String {
        // Servers on one host share their cookies, whatever their ports, so each token has a name of its own.
        let name = &self.sign("cookie name")[..3];
        format!("{COOKIE}{name}={value}; Path={PAGES}; Max-Age={seconds}; HttpOnly; SameSite=Lax")
    }

    fn sign(&self, text: &str) -> String {
        BASE64_URL_SAFE_NO_PAD
            .encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes()), text.as_bytes()))
    }
}

pub(super) fn is_for_anyone(path: &str) -> bool {
    path == SIGN_IN || path.starts_with(ASSETS)
}

/// What a request for a page has in cookies such as ours.
pub(super) fn passes<'a>(path: &str, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let ours = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().strip_prefix(COOKIE));
    ours.filter_map(|pair| Some(pair.split_once('=')?.1)).take(if path.starts_with(PAGES) { MOST_PASSES } else { 0 })
}

/// Where to send a request without the token, if it is a browser's for a page.
pub(super) fn way_to_sign_in(request: &Request) -> Option<Redirect> {
    let uri = request.uri();
    let is_page = matches!(uri.path(), "/" | "/ui") || uri.path().starts_with(PAGES);
    let wants_html = text(request.headers(), "accept").is_some_and(|accept| accept.contains("text/html"));
    (is_page && wants_html).then(|| {
        let next = uri.path_and_query().filter(|_| request.method() == Method::GET).map_or(PAGES, |all| all.as_str());
        Redirect::to(&format!("{SIGN_IN}?{}", serde_urlencoded::to_string([("next", next)]).unwrap_or_default()))
    })
}

pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_holds_until_its_expiry_and_for_its_token_alone() {
        let token = Token::new("secret").unwrap();
        let pass = token.pass(1000);
        assert!(token.honours(&pass, 999));
        assert!(!token.honours(&pass, 1000));
        assert!(!token.honours(&pass.replacen("1000", "2000", 1), 999));
        assert!(!Token::new("another").unwrap().honours(&pass, 999));
    }
}
