//! What a delivery means.

use super::{Delivered, Delivery, encode::MARKER, frames::RawDelivery, headers, panic_message, routes::Routes};
use crate::{
    Millis,
    feel::{Json, Text},
    message::{Answer, JobRef, Message, Reason, Rejection, charset_of},
    partition::{self, Input},
};
use lapin::{BasicProperties, protocol::basic::parse_properties, types::ShortString};
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Never fails: what cannot be read is a rejection.
pub(super) fn decode(routes: &Routes, queue: usize, raw: &RawDelivery, received: Instant, now: Millis) -> Delivery {
    let (fingerprint, content) =
        catch_unwind(AssertUnwindSafe(|| interpret(routes, queue, raw, now))).unwrap_or_else(|panic| {
            unreadable(raw, format!("reading it hit a bug in Correlay: {}", panic_message(&*panic)))
        });
    let size = raw.properties.len() + raw.body.len();
    Delivery { queue, tag: raw.tag, redelivered: raw.redelivered, fingerprint, size, received, content }
}

fn interpret(routes: &Routes, queue: usize, raw: &RawDelivery, now: Millis) -> (u64, Delivered) {
    let Ok((_, properties)) = parse_properties(&raw.properties[..]) else {
        let detail = "its AMQP properties cannot be read: one is not UTF-8 text, or the headers are nested too deeply";
        return unreadable(raw, detail.into());
    };
    if str::from_utf8(&raw.routing_key).is_err() {
        return unreadable(raw, "its routing key is not UTF-8 text".into());
    }
    let kind = given(properties.kind());
    let is_direct = raw.exchange.is_empty();
    if is_direct && kind == Some(MARKER) {
        return (0, Delivered::Marker(str::from_utf8(&raw.body).ok().and_then(|until| until.parse().ok())));
    }

    let is_ours = routes.queues[queue].ours;
    // A pack is trusted for the exchange that it came by, which the broker's permissions can close to applications.
    if is_ours && raw.exchange == routes.names.hop.as_str() {
        return match partition::unpack(&raw.body) {
            Ok(inputs) => (xxh3_64_with_seed(&raw.body, 0), Delivered::Pack(inputs)),
            Err(error) => unreadable(raw, format!("it came by `{}`, but from no partition: {error}", routes.names.hop)),
        };
    }

    let mut message = envelope(raw, &properties);
    message.foreign = !is_ours || !(is_direct || routes.names.is_incoming(&raw.exchange));
    let fingerprint = fingerprint(&message, &raw.body);
    // Spring AMQP names the charset as the content encoding.
    let charset = given(properties.content_type()).and_then(charset_of).or(given(properties.content_encoding()));
    let read = message.read(raw.body.clone(), charset);

    let job = message.correlation_id.as_deref().filter(|_| is_direct && is_ours).and_then(JobRef::parse);
    let input = match (read, job) {
        (Ok(()), None) => routes.map(queue, message, now),
        (Ok(()), Some(job)) => match Answer::read(kind, &message.payload) {
            Ok(answer) => Input::Answer { job, answer, message: Arc::new(message) },
            Err(rejection) => Input::arrived(message, Err(rejection)),
        },
        (rejection, _) => Input::arrived(message, rejection),
    };
    (fingerprint, Delivered::Input(input))
}

fn envelope(raw: &RawDelivery, properties: &BasicProperties) -> Message {
    let text = |property| given(property).map(Text::new);
    let routing_key = Text::from_utf8_lossy(&raw.routing_key);
    let mut message = Message::new(text(properties.kind()).unwrap_or_else(|| routing_key.clone()), Json::null());
    message.id = text(properties.message_id());
    message.headers = properties.headers().as_ref().and_then(headers::to_json);
    message.exchange = Some(Text::from_utf8_lossy(&raw.exchange));
    message.routing_key = Some(routing_key);
    message.reply_to = text(properties.reply_to());
    message.correlation_id = text(properties.correlation_id());
    message.timestamp = properties.timestamp().and_then(|seconds| Millis::try_from(seconds).ok()?.checked_mul(1000));
    message.original.properties = raw.properties.clone();
    message
}

/// Some clients send an empty property for one that is not set.
fn given(property: &Option<ShortString>) -> Option<&str> {
    property.as_ref().map(ShortString::as_str).filter(|text| !text.is_empty())
}

fn unreadable(raw: &RawDelivery, detail: String) -> (u64, Delivered) {
    let mut message = envelope(raw, &BasicProperties::default());
    message.original.body = Some(raw.body.clone());
    let fingerprint = fingerprint(&message, &raw.body);
    (fingerprint, Delivered::Input(Input::arrived(message, Err(Rejection::new(Reason::Unreadable, detail)))))
}

/// Fingerprints are stored, so this must give the same in every release and on every machine.
fn fingerprint(message: &Message, body: &[u8]) -> u64 {
    let Message { name, id, exchange, routing_key, reply_to, correlation_id, timestamp, headers, .. } = message;
    let texts = [id, exchange, routing_key, reply_to, correlation_id].map(|text| text.as_deref().unwrap_or_default());
    let parts = texts.into_iter().chain([name.as_str(), headers.as_ref().map_or("", Json::as_str)]).map(str::as_bytes);
    parts.chain([body]).fold(timestamp.unwrap_or_default() as u64, |seed, part| xxh3_64_with_seed(part, seed))
}
