//! The forms in which messages come over HTTP: a `message` step or a CloudEvent, alone or in a batch.

use super::{Failure, answer::Answer, extract::decode, guard::text};
use crate::{
    feel::{Json, Text, Value},
    message::{KEY_HEADER, Message, TRACE_HEADER, TTL_HEADER, charset_of},
    partition::Input,
    scenario::message_step,
};
use axum::http::HeaderMap;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::sync::Arc;

const MOST_IN_A_BATCH: usize = 100_000;

/// The messages of one request.
pub(super) struct Posted {
    pub inputs: Vec<Input>,
    /// Whether the sender expects an array of records, however many there are.
    pub is_batch: bool,
}

impl Posted {
    pub fn read(headers: &HeaderMap, body: &Bytes) -> Answer<Self> {
        let content_type = text(headers, "content-type").unwrap_or_default();
        let mut posted = if headers.contains_key("ce-type") {
            Self { inputs: vec![binary_event(headers, body, charset_of(content_type))], is_batch: false }
        } else {
            let is_lines = ["ndjson", "jsonl"].iter().any(|name| content_type.contains(name));
            Self::of_json(decode(body, charset_of(content_type))?.trim(), is_lines)?
        };
        if let Some(traceparent) = text(headers, TRACE_HEADER) {
            for input in &mut posted.inputs {
                if let Input::Message { message, .. } | Input::Rejected { message, .. } = input {
                    Arc::make_mut(message).traceparent.get_or_insert_with(|| traceparent.into());
                }
            }
        }
        Ok(posted)
    }

    pub fn only(mut self) -> Answer<Input> {
        let is_one = self.inputs.len() == 1;
        self.inputs.pop().filter(|_| is_one).ok_or_else(|| Failure::invalid("this takes one message, not a batch"))
    }

    fn of_json(text: &str, is_lines: bool) -> Answer<Self> {
        let not_json = |error| Failure::invalid(format!("the body is not JSON: {error}"));
        let items: Vec<&RawValue> = if text.starts_with('[') {
            serde_json::from_str(text).map_err(not_json)?
        } else {
            let alone = (!is_lines).then(|| one(text));
            if let Some(Ok(input)) = alone {
                return Ok(Self { inputs: vec![input], is_batch: false });
            }
            let values = serde_json::Deserializer::from_str(text).into_iter().take(MOST_IN_A_BATCH + 1);
            match (values.collect::<Result<Vec<_>, _>>().map_err(not_json)?, alone) {
                (values, Some(Err(problem))) if values.len() < 2 => return Err(Failure::invalid(problem)),
                (values, _) => values,
            }
        };
        if items.len() > MOST_IN_A_BATCH {
            return Err(Failure::too_large(format!("a batch may have {MOST_IN_A_BATCH} messages; send it in parts")));
        }
        let read = |(item, place): (&RawValue, usize)| {
            one(item.get())
                .map_err(|why| Failure::invalid(format!("message {place} of the batch: {why}; none was taken")))
        };
        Ok(Self { inputs: items.into_iter().zip(1..).map(read).collect::<Answer<_>>()?, is_batch: true })
    }
}

/// A `message` step, or a CloudEvent in structured mode.
fn one(text: &str) -> Result<Input, String> {
    #[derive(Deserialize)]
    struct Attributes {
        specversion: Option<Text>,
        r#type: Option<Text>,
        source: Option<Text>,
        id: Option<Box<RawValue>>,
    }

    message_step(text).or_else(|problem| match serde_json::from_str(text) {
        Ok(Attributes { specversion: Some(_), r#type: Some(name), source: Some(_), id: Some(_) })
            if text.starts_with('{') =>
        {
            let mut message = Message::new(name, Json::null());
            let read = message.read(Bytes::copy_from_slice(text.as_bytes()), None);
            Ok(Input::arrived(message, read))
        }
        Ok(Attributes { specversion: Some(_), .. }) => Err("a CloudEvent needs `type`, `source` and `id`".into()),
        _ => Err(problem),
    })
}

/// Only the headers that describe the event are kept: others may hold secrets.
fn binary_event(headers: &HeaderMap, body: &Bytes, charset: Option<&str>) -> Input {
    let is_kept = |name: &str| name.starts_with("ce-") || [KEY_HEADER, TTL_HEADER, TRACE_HEADER].contains(&name);
    let kept = headers.iter().filter(|(name, _)| is_kept(name.as_str())).map(|(name, value)| {
        let value = percent_encoding::percent_decode(value.as_bytes()).decode_utf8_lossy();
        (Text::from(name.as_str()), Json::from_value(&Value::text(&value)))
    });
    let mut message = Message { headers: Some(Json::object(kept)), ..Message::new("", Json::null()) };
    let read = message.read(body.clone(), charset);
    Input::arrived(message, read)
}
