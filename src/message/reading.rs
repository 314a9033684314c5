//! What a body and its headers mean, whichever transport brought them.

use super::{Answer, MAX_BODY_BYTES, Message, Reason, Rejection};
use crate::{
    feel::{Json, Text},
    files::parse_duration,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use compact_str::format_compact;
use encoding_rs::{Encoding, UTF_8};

pub const KEY_HEADER: &str = "correlay-key";
pub const TTL_HEADER: &str = "correlay-ttl";
pub const TRACE_HEADER: &str = "traceparent";

/// How the attributes of a CloudEvent in binary mode begin, in lower case.
const ATTRIBUTE_PREFIXES: [&str; 3] = ["cloudevents_", "cloudevents:", "ce-"];

impl Message {
    /// Completes a message whose envelope and headers are filled in. `charset` is what the sender says of the body.
    /// Even after an error, [`Self::body`] gives the body.
    pub fn read(&mut self, body: Bytes, charset: Option<&str>) -> Result<(), Rejection> {
        let headers = self.read_headers();
        let payload = parse_body(&body, charset).and_then(|document| self.unwrap_event(document));
        let result = payload.map(|payload| self.payload = payload);
        self.original.body = (self.payload.as_str().as_bytes() != body).then_some(body);
        headers.and(result)
    }

    fn read_headers(&mut self) -> Result<(), Rejection> {
        let (mut event, mut ttl) = (CloudEvent::default(), None);
        for (name, value) in self.headers.iter().flat_map(Json::fields) {
            let (name, text) = (name.to_ascii_lowercase(), || value.value().to_tag());
            match name.as_str() {
                KEY_HEADER => self.key = self.key.take().or_else(text),
                TTL_HEADER => ttl = text(),
                TRACE_HEADER => self.traceparent = text(),
                name => {
                    if let Some(attribute) = ATTRIBUTE_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
                        event.set(attribute, text());
                    }
                }
            }
        }
        event.describe(self);
        let unreadable = |error| Rejection::new(Reason::Unreadable, format!("the header `{TTL_HEADER}`: {error}"));
        self.ttl = self.ttl.or(ttl.map(|ttl| parse_duration(&ttl)).transpose().map_err(unreadable)?);
        Ok(())
    }

    /// The data of a CloudEvent in structured mode, or else the whole document. Few publishers set a content type, so
    /// an event is known by the four attributes that it must have. Its attributes become the headers `ce-*`.
    fn unwrap_event(&mut self, document: Json) -> Result<Json, Rejection> {
        if ["specversion", "type", "source", "id"].iter().any(|name| document.field(name).is_none()) {
            return Ok(document);
        }
        let (mut event, mut data) = (CloudEvent::default(), Ok(Json::empty_object()));
        let mut headers = self.headers.as_ref().map(Json::fields).unwrap_or_default();
        for (name, value) in document.fields() {
            match name.as_str() {
                _ if value.value().is_null() => {}
                "data" => data = Ok(value),
                "data_base64" => {
                    let bytes = BASE64_STANDARD.decode(value.value().as_str().unwrap_or_default());
                    let bytes = bytes.map_err(|error| Rejection::new(Reason::Unreadable, format!("`{name}`: {error}")));
                    data = bytes.and_then(|bytes| parse_body(&bytes.into(), None));
                }
                attribute => {
                    event.set(attribute, value.value().to_tag());
                    headers.push((format_compact!("ce-{attribute}"), value));
                }
            }
        }
        event.describe(self);
        self.headers = Some(Json::object(headers));
        data
    }
}

/// The attributes that mean something to us.
#[derive(Default)]
struct CloudEvent {
    kind: Option<Text>,
    id: Option<Text>,
    source: Option<Text>,
    time: Option<Text>,
    traceparent: Option<Text>,
}

impl CloudEvent {
    fn set(&mut self, attribute: &str, value: Option<Text>) {
        match attribute {
            "type" => self.kind = value,
            "id" => self.id = value,
            "source" => self.source = value,
            "time" => self.time = value,
            TRACE_HEADER => self.traceparent = value,
            _ => {}
        }
    }

    fn describe(self, message: &mut Message) {
        if let Some(kind) = self.kind {
            message.name = kind;
        }
        if self.id.is_some() {
            (message.id, message.id_source) = (self.id, self.source);
        }
        let time = self.time.and_then(|time| time.parse::<jiff::Timestamp>().ok());
        message.timestamp = time.map(jiff::Timestamp::as_millisecond).or(message.timestamp);
        message.traceparent = message.traceparent.take().or(self.traceparent);
    }
}

/// An empty body is `{}`. A byte order mark goes before `charset`.
pub fn parse_body(body: &Bytes, charset: Option<&str>) -> Result<Json, Rejection> {
    if body.len() > MAX_BODY_BYTES {
        let detail = format!("the body has {} bytes, and the limit is {MAX_BODY_BYTES}", body.len());
        return Err(Rejection::new(Reason::TooLarge, detail));
    }
    let declared = || charset.and_then(|label| Encoding::for_label(label.as_bytes()));
    let text = match Encoding::for_bom(body).map(|(encoding, _)| encoding).or_else(declared) {
        Some(encoding) if encoding != UTF_8 => match encoding.decode(body) {
            (text, _, false) => text.into_owned().into(),
            _ => return Err(Rejection::new(Reason::Unreadable, format!("the body is not {} text", encoding.name()))),
        },
        _ => body.clone(),
    };
    if text.trim_ascii().is_empty() {
        return Ok(Json::empty_object());
    }
    Json::parse(text).map_err(|error| match error.is_limit() {
        true => Rejection::new(Reason::TooLarge, error.to_string()),
        false => Rejection::new(Reason::Unreadable, format!("the body is not JSON: {error}")),
    })
}

/// The `charset` parameter of a content type.
pub fn charset_of(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset")).map(|(_, label)| label.trim_matches('"'))
}

impl Answer {
    /// What a worker means by an answer of this `type` and body.
    pub fn read(kind: Option<&str>, body: &Json) -> Result<Self, Rejection> {
        let unreadable = |detail: String| Err(Rejection::new(Reason::Unreadable, detail));
        let field = |name| body.field(name).filter(|value| !value.is_null());
        let reason = || field("reason").map(|reason| reason.to_plain_text().to_string()).unwrap_or_default();
        match kind.unwrap_or("complete") {
            "complete" if body.is_object() => Ok(Self::Complete(body.clone())),
            "complete" if body.value().is_null() => Ok(Self::Complete(Json::empty_object())),
            "complete" => unreadable("the answer that completes a job must be an object of variables".into()),
            "fail" => Ok(Self::Fail { reason: reason() }),
            "unavailable" => Ok(Self::Unavailable { reason: reason() }),
            "error" => Ok(Self::Error {
                code: field("code").and_then(|code| code.to_tag()).unwrap_or_default(),
                variables: field("variables").map(|variables| Json::from_value(&variables)).filter(Json::is_object),
            }),
            other => unreadable(format!("an answer's type is complete, fail, error or unavailable, not `{other}`")),
        }
    }
}
