//! A message's AMQP properties, within what the protocol and the broker allow.

use super::headers;
use crate::{
    feel::Text,
    message::{KEY_HEADER, Message, TRACE_HEADER, TTL_HEADER},
};
use lapin::{
    BasicProperties,
    protocol::basic::gen_properties,
    types::{FieldTable, ShortString, is_sendable_short_string},
};

pub(super) const PERSISTENT: u8 = 2;
/// The properties have to fit in one frame of 128 KiB.
pub(super) const MOST_PROPERTY_BYTES: usize = 120 << 10;

/// The properties of a message that did not come by AMQP.
pub(super) fn describe(properties: BasicProperties, message: &Message) -> BasicProperties {
    let mut table = message.headers.as_ref().map(headers::from_json).unwrap_or_default();
    let ttl = message.ttl.map(|ttl| jiff::SignedDuration::from_millis(ttl).to_string().into());
    for (name, value) in [(KEY_HEADER, &message.key), (TTL_HEADER, &ttl), (TRACE_HEADER, &message.traceparent)] {
        if let Some(value) = value {
            table.insert(name.into(), headers::text(value));
        }
    }
    let text = |text: &Option<Text>| text.as_deref().map(sendable);
    let properties = properties.with_type(sendable(&message.name));
    let properties = set(properties, text(&message.id), BasicProperties::with_message_id);
    let properties = set(properties, text(&message.reply_to), BasicProperties::with_reply_to);
    let properties = set(properties, text(&message.correlation_id), BasicProperties::with_correlation_id);
    set(properties, Some(table).filter(|table| !table.inner().is_empty()), BasicProperties::with_headers)
}

/// A dead message's own properties with `notes` added, and with what the broker would act on moved into headers.
pub(super) fn defuse(own: &BasicProperties, notes: FieldTable) -> BasicProperties {
    let mut table = FieldTable::default();
    for (name, value) in own.headers().iter().flat_map(headers::senders_own) {
        table.insert(inert(name.clone()), value.clone());
    }
    for (name, value) in [("correlay-expiration", own.expiration()), ("correlay-user-id", own.user_id())] {
        if let Some(value) = value {
            table.insert(name.into(), headers::text(value.as_str()));
        }
    }
    for (name, value) in &notes {
        table.insert(name.clone(), value.clone());
    }
    type Setter = fn(BasicProperties, ShortString) -> BasicProperties;
    let texts: [(_, Setter); 8] = [
        (own.content_type(), BasicProperties::with_content_type),
        (own.content_encoding(), BasicProperties::with_content_encoding),
        (own.correlation_id(), BasicProperties::with_correlation_id),
        (own.reply_to(), BasicProperties::with_reply_to),
        (own.message_id(), BasicProperties::with_message_id),
        (own.kind(), BasicProperties::with_type),
        (own.app_id(), BasicProperties::with_app_id),
        (own.cluster_id(), BasicProperties::with_cluster_id),
    ];
    let kept = BasicProperties::default().with_delivery_mode(PERSISTENT).with_headers(table);
    let kept = set(kept, *own.priority(), BasicProperties::with_priority);
    let kept = set(kept, *own.timestamp(), BasicProperties::with_timestamp);
    texts.into_iter().fold(kept, |kept, (value, setter)| set(kept, value.clone(), setter))
}

/// The broker routes by these headers, and refuses a message in which they are no lists.
pub(super) fn inert(header: ShortString) -> ShortString {
    match header.as_str() {
        "CC" => "correlay-cc".into(),
        "BCC" => "correlay-bcc".into(),
        _ => header,
    }
}

pub(super) fn set<T>(
    properties: BasicProperties,
    value: Option<T>,
    setter: fn(BasicProperties, T) -> BasicProperties,
) -> BasicProperties {
    match value {
        Some(value) => setter(properties, value),
        None => properties,
    }
}

pub(super) fn fits(properties: &BasicProperties) -> bool {
    gen_properties(properties)(Vec::new().into()).is_ok_and(|written| written.write.len() <= MOST_PROPERTY_BYTES)
}

pub(super) fn short(what: &str, text: &str) -> Result<ShortString, String> {
    match is_sendable_short_string(text) {
        true => Ok(text.into()),
        false => Err(format!("AMQP takes a {what} of at most 255 bytes, none of them zero")),
    }
}

/// As much of the text as AMQP can carry.
pub(super) fn sendable(text: &str) -> ShortString {
    ShortString::truncated(text.replace('\0', "\u{fffd}"))
}
