//! Message events: their filters, subscriptions and types.

use super::{
    process::Loader,
    reader::{Loaded, Node, Written},
};
use crate::{
    feel::Expression,
    files::suggestion,
    model::{
        Address, Deliver, ElementIx, ItemType, MessageEvent, Throw, Trigger,
        xml::{self, bpmn_name},
    },
};

impl<'a> Loader<'_, 'a> {
    /// `holder` has the `messageRef`: it is the event's definition, or the receive task itself.
    pub fn message_trigger(&self, ix: ElementIx, holder: Node<'a>) -> Loaded<Trigger> {
        let (reader, node) = (self.reader, self.graph.node(ix));
        let waits = !self.starts_process(ix);
        let take = |name| self.settings.take(node, name);
        let payload_filter = take("payloadFilter").map(|filter| reader.expression(&filter)).transpose();
        let tag_filter = take("tagFilter").map(|filter| reader.tag_expression(&filter)).transpose();
        let data_filter =
            waits.then(|| take("dataFilter")).flatten().map(|filter| reader.expression(&filter)).transpose();
        let deliver = if waits { self.deliver(node) } else { Ok(None) };
        let ttl = self.settings.take_duration(reader, node, "ttl");
        let (message, name) = self.message(holder)?;
        let name = self.known_at_start(ix, name, "message's name");
        let item_type = self.message_type(node, message, "dataOutput");

        let address = match (tag_filter?, self.correlation_key(message)) {
            (Some(tag), _) => Address::Tag(tag),
            (None, Some(key)) if waits => Address::Key(reader.expression(&key)?),
            (None, _) => Address::Anyone,
        };
        let (payload_filter, data_filter, deliver) = (payload_filter?, data_filter?, deliver?);
        let is_narrowed = payload_filter.is_some() || data_filter.is_some() || !matches!(address, Address::Anyone);
        if waits && !is_narrowed && deliver.is_none() {
            return Err(reader.refuse(
                node,
                "it has no filter, so one message would resume every instance",
                "add a correlay:tagFilter that picks the instance, or correlay:deliver=\"all\" if all are meant",
            ));
        }
        let follows_camunda = matches!(address, Address::Key(_));
        Ok(Trigger::Message(Box::new(MessageEvent {
            name: name?,
            payload_filter,
            address,
            data_filter,
            deliver: deliver.unwrap_or(if follows_camunda { Deliver::One } else { Deliver::All }),
            ttl: ttl?,
            item_type: item_type?,
            merges_payload: follows_camunda || !waits,
            is_request: false,
        })))
    }

    pub fn message_throw(&self, node: Node<'a>, holder: Node<'a>) -> Loaded<Throw> {
        let reply_to = self.settings.take(node, "replyTo").map(|request| self.graph.resolve(self.reader, &request));
        let (message, name) = self.message(holder)?;
        // The subscription is for those who catch the message.
        self.correlation_key(message);
        self.message_type(node, message, "dataInput")?;
        Ok(Throw::Message { name, reply_to: reply_to.transpose()? })
    }

    fn message(&self, holder: Node<'a>) -> Loaded<(Node<'a>, Expression)> {
        let reader = self.reader;
        let help = "add a `messageRef` with the id of a <message id=\"…\" name=\"…\"/>";
        let message = reader.referent(holder, "messageRef", "message")?;
        let message = message.ok_or_else(|| reader.refuse(holder, "it names no message", help))?;
        Ok((message, reader.text_or_expression(&reader.required(message, "name")?)?))
    }

    fn correlation_key(&self, message: Node<'a>) -> Option<Written<'a>> {
        self.reader.attribute(self.reader.extension(message, "subscription")?, "correlationKey")
    }

    fn deliver(&self, node: Node<'a>) -> Loaded<Option<Deliver>> {
        let Some(written) = self.settings.take(node, "deliver") else { return Ok(None) };
        match written.text().to_ascii_lowercase().as_str() {
            "all" => Ok(Some(Deliver::All)),
            "one" => Ok(Some(Deliver::One)),
            other => {
                Err(self.reader.reject(&written, format!("`{other}` is unknown"), suggestion(other, &["all", "one"])))
            }
        }
    }

    /// The message's type, else that of the event's one data output or input (`port`). Where both exist, they must agree.
    fn message_type(&self, node: Node<'a>, message: Node<'a>, port: &str) -> Loaded<Option<ItemType>> {
        let of_message = self.item_type(message, "itemRef")?;
        let ports: Vec<_> = self.ports(node).filter(|found| bpmn_name(*found) == port).collect();
        let &[port] = ports.as_slice() else { return Ok(of_message) };
        match (of_message, self.item_type(port, "itemSubjectRef")?) {
            (Some(of_message), Some(of_event)) if !of_message.agrees_with(&of_event) => {
                let name = xml::value(message, "name").unwrap_or_default();
                let text = format!(
                    "its type is `{}`, but the message `{name}` has the type `{}`",
                    of_event.name, of_message.name
                );
                Err(self.reader.report(node, xml::tag_span(port), &text, "give both the same `itemDefinition`".into()))
            }
            (of_message, of_event) => Ok(of_message.or(of_event)),
        }
    }
}
