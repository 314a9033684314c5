//! The secret that requests have to bring, and the ways to bring it.

use super::{
    guard::text,
    rate::{Guess, Guesses},
    session,
};
use axum::http::{HeaderMap, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};
use subtle::ConstantTimeEq;

/// Clones share the pace of guesses.
#[derive(Clone)]
pub struct Token {
    pub(super) secret: Arc<str>,
    pub(super) guesses: Arc<Guesses>,
}

/// Whether the last secret that a connection brought was right. Such a connection does not wait behind guessers.
#[derive(Clone, Default)]
pub(super) struct Trust(Arc<AtomicBool>);

impl Token {
    /// White space around it, which a file or a shell may have added, is no part of it.
    pub fn new(secret: &str) -> Result<Self, &'static str> {
        match secret.trim() {
            "" => Err("the token is empty"),
            secret if !secret.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err("a token travels in a header, so it may hold only ASCII letters, digits and punctuation")
            }
            secret => Ok(Self { secret: secret.into(), guesses: Arc::new(Guesses::new()) }),
        }
    }

    pub(super) fn is(&self, secret: &[u8]) -> bool {
        secret.ct_eq(self.secret.as_bytes()).into()
    }

    /// Whether a request brings the token, or a session if it is for a page.
    pub(super) async fn judge(&self, path: &str, headers: &HeaderMap, Trust(trust): &Trust) -> Guess {
        let passes = || session::passes(path, headers);
        if !headers.contains_key(header::AUTHORIZATION) && passes().next().is_none() {
            return Guess::Wrong;
        }
        let is_right = self.is_in(headers) || passes().any(|pass| self.honours(pass, session::now()));
        if trust.swap(is_right, Relaxed) && is_right { Guess::Right } else { self.guesses.pace(is_right).await }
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
