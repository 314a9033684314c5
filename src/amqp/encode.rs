//! What we publish, as AMQP.

use super::{
    Names, headers,
    properties::{MOST_PROPERTY_BYTES, PERSISTENT, defuse, describe, fits, inert, sendable, set, short},
    routes::{INBOX, Routes},
};
use crate::{
    Millis,
    feel::{Json, Text},
    message::{Content, JobOffer, Message, Outgoing, Rejection, TRACE_HEADER},
};
use lapin::{
    BasicProperties,
    protocol::basic::parse_properties,
    types::{AMQPValue, FieldTable, ShortString},
};
use std::borrow::Cow;
use uuid::Uuid;

/// The `type` of a marker.
pub(super) const MARKER: &str = "correlay.marker";
/// RabbitMQ 4 closes the channel on a larger body, and would do so again each time that we sent it.
pub(super) const MOST_BODY_BYTES: usize = 16 << 20;
const MOST_DETAIL_BYTES: usize = 2000;

pub(super) struct Publication<'a> {
    pub exchange: ShortString,
    pub routing_key: ShortString,
    /// The broker is to return it if no queue takes it.
    pub mandatory: bool,
    pub properties: BasicProperties,
    pub body: Cow<'a, [u8]>,
}

impl<'a> Publication<'a> {
    pub fn new(exchange: &ShortString, routing_key: ShortString, body: impl Into<Cow<'a, [u8]>>) -> Self {
        let properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
        let properties = properties.with_content_type("application/json".into());
        Self { exchange: exchange.clone(), routing_key, mandatory: false, properties, body: body.into() }
    }

    pub fn with(self, change: impl FnOnce(BasicProperties) -> BasicProperties) -> Self {
        Self { properties: change(self.properties), ..self }
    }

    /// Without a time, it is there only to be confirmed.
    pub fn marker(queue: &str, until: Option<Millis>) -> Self {
        let body = until.map(|until| until.to_string().into_bytes()).unwrap_or_default();
        Self::new(&ShortString::default(), ShortString::truncated(queue), body).with(|p| p.with_type(MARKER.into()))
    }

    /// A message for `correlay.in`. The error says why AMQP cannot carry it.
    pub fn incoming(names: &Names, message: &'a Message) -> Result<Self, String> {
        for (what, text) in
            [("id", &message.id), ("reply_to", &message.reply_to), ("correlation_id", &message.correlation_id)]
        {
            text.as_deref().map(|text| short(what, text)).transpose()?;
        }
        let mut publication = Self::new(&names.incoming, short("name", &message.name)?, message.body());
        publication.mandatory = true;
        publication.with(|properties| describe(properties, message)).checked()
    }

    /// The error says why AMQP cannot carry it. A dead message always goes: without its body, if that has more than
    /// `most_bytes` and did not come by the broker.
    pub fn outgoing(routes: &Routes, outgoing: &'a Outgoing, id: Uuid, most_bytes: usize) -> Result<Self, String> {
        let names = &routes.names;
        let named = |exchange, key, name: &Text, payload: &'a Json| {
            let name = short("name", name)?;
            Ok::<_, String>(Self::new(exchange, key, payload.as_str().as_bytes()).with(|p| p.with_type(name)))
        };
        let mut table = FieldTable::default();
        let publication = match &outgoing.content {
            Content::Thrown { name, payload, taken } => {
                Self { mandatory: !taken, ..named(&names.outgoing, short("name", name)?, name, payload)? }
            }
            Content::Milestone { name, body } => named(&names.events, short("name", name)?, name, body)?,
            Content::Reply { to, correlation_id, name, payload } => {
                let correlation_id = correlation_id.as_deref().map(|id| short("correlation_id", id)).transpose()?;
                let reply = named(&ShortString::default(), short("reply_to", to)?, name, payload)?;
                reply.with(|properties| set(properties, correlation_id, BasicProperties::with_correlation_id))
            }
            Content::Job(offer) => Self::job(routes, offer, &mut table)?,
            Content::Forward { to, pack } => {
                let pack = Self { mandatory: true, ..Self::new(&names.hop, to.to_string().into(), &pack[..]) };
                pack.with(|properties| properties.with_content_type("application/octet-stream".into()))
            }
            Content::Dead { message, rejection } => return Ok(Self::dead(names, message, rejection, id, most_bytes)),
        };
        if let Some(traceparent) = &outgoing.traceparent {
            table.insert(TRACE_HEADER.into(), headers::text(traceparent));
        }
        let table = Some(table).filter(|table| !table.inner().is_empty());
        publication
            .with(|p| set(p.with_message_id(id.to_string().into()), table, BasicProperties::with_headers))
            .checked()
    }

    /// It has no `type`, so that a worker which copies the properties into its answer completes the job.
    fn job(routes: &Routes, offer: &JobOffer, table: &mut FieldTable) -> Result<Self, String> {
        for (name, value) in &offer.headers {
            table.insert(inert(short("task header's name", name)?), headers::text(value));
        }
        table.insert("correlay-process".into(), headers::text(&offer.process));
        table.insert("correlay-element".into(), headers::text(&offer.element));
        table.insert("correlay-instance".into(), headers::text(&offer.job.instance.to_string()));
        table.insert("correlay-attempt".into(), AMQPValue::LongLongInt(offer.attempt.into()));
        let body = offer.variables.to_json().as_str().as_bytes().to_vec();
        let job =
            Self { mandatory: true, ..Self::new(&ShortString::default(), routes.names.jobs(&offer.job_type)?, body) };
        let inbox = routes.queues[INBOX].name.as_str().into();
        Ok(job.with(|p| p.with_reply_to(inbox).with_correlation_id(offer.job.to_string().into())))
    }

    fn dead(names: &Names, message: &'a Message, rejection: &Rejection, id: Uuid, most_bytes: usize) -> Self {
        let routing_key = message.routing_key.as_ref().unwrap_or(&message.name);
        let mut dead = Self::new(&names.dead, sendable(routing_key), message.body());
        dead.mandatory = true;
        let mut notes = FieldTable::default();
        let detail = &rejection.detail[..rejection.detail.floor_char_boundary(MOST_DETAIL_BYTES)];
        notes.insert("correlay-reason".into(), headers::text(rejection.reason.name()));
        notes.insert("correlay-detail".into(), headers::text(detail));
        notes.insert("correlay-id".into(), headers::text(&id.to_string()));
        if let Some(exchange) = &message.exchange {
            notes.insert("correlay-exchange".into(), headers::text(exchange));
        }

        let original = &message.original.properties[..];
        if original.is_empty() && dead.body.len() > most_bytes {
            notes.insert("correlay-body-left-out".into(), AMQPValue::LongLongInt(dead.body.len() as i64));
            dead.body = Cow::default();
        }
        let own = match original {
            [] => Some(describe(dead.properties.clone(), message)),
            _ => parse_properties(original).ok().map(|(_, properties)| properties),
        };
        let whole = own.map(|own| defuse(&own, notes.clone())).filter(fits);
        dead.with(|plain| {
            whole.unwrap_or_else(|| {
                let kept = &original[..original.len().min(MOST_PROPERTY_BYTES / 2)];
                notes.insert("correlay-properties".into(), AMQPValue::ByteArray(kept.into()));
                plain.with_headers(notes)
            })
        })
    }

    fn checked(self) -> Result<Self, String> {
        if self.body.len() > MOST_BODY_BYTES {
            Err(format!("its body has {} bytes, and RabbitMQ takes {MOST_BODY_BYTES}", self.body.len()))
        } else if self.properties.headers().is_some() && !fits(&self.properties) {
            Err(format!("its headers are nested too deeply, or have more than {MOST_PROPERTY_BYTES} bytes"))
        } else {
            Ok(self)
        }
    }
}
