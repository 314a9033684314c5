//! Gets each message of a parcel to its end, so that one which the broker will not take holds up no other.

use super::{
    BrokerFault, Event, Parcel,
    connection::{cause, soft_error},
    encode::{MOST_BODY_BYTES, Publication},
    outlet::{Outlet, not_taken, returns},
    routes::Routes,
    session::Events,
};
use crate::{
    feel::{Json, Text},
    message::{Answer, Content, Message, Outgoing, Reason, Rejection},
    partition::{self, Input},
};
use lapin::{
    Confirmation, ErrorKind,
    message::BasicReturnMessage,
    protocol::{AMQPErrorKind, AMQPHardError, AMQPSoftError},
    types::ShortString,
};
use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    sync::Arc,
};
use tracing::{info, warn};
use uuid::Uuid;

/// Bodies are built for a round of confirms at a time, since one commit may offer thousands of large jobs.
const ROUND_BYTES: usize = 16 << 20;
/// lapin holds some kilobytes for each message until it is confirmed.
const ROUND_MESSAGES: usize = 4000;
/// Begins the addresses of RabbitMQ's direct reply-to.
const DIRECT_REPLY: &str = "amq.rabbitmq.reply-to.";

/// An exchange and a routing key.
type Route = (ShortString, ShortString);

/// One message of an open parcel.
#[derive(Clone, Copy)]
struct Item {
    parcel: u64,
    place: usize,
    id: Uuid,
}

struct OpenParcel {
    messages: Vec<Outgoing>,
    left: usize,
    returned: Vec<Input>,
}

pub(super) struct Dispatch {
    routes: Arc<Routes>,
    parcels: BTreeMap<u64, OpenParcel>,
    /// What a full queue has rejected, and all that came for its route since.
    held: BTreeMap<Route, VecDeque<Item>>,
    /// The broker may be set to take less than we assume, which a refused dead message shows.
    most_dead_bytes: usize,
}

impl Dispatch {
    pub fn new(routes: Arc<Routes>) -> Self {
        Self { routes, parcels: BTreeMap::new(), held: BTreeMap::new(), most_dead_bytes: MOST_BODY_BYTES }
    }

    pub async fn send(
        &mut self,
        outlet: &mut Outlet,
        parcels: Vec<Parcel>,
        events: &Events,
    ) -> Result<(), BrokerFault> {
        let mut items = VecDeque::new();
        for parcel in parcels {
            let item = |(place, message)| Item { parcel: parcel.number, place, id: parcel.message_id(message) };
            items.extend(parcel.messages.iter().enumerate().map(item));
            let open = OpenParcel { left: parcel.messages.len(), messages: parcel.messages, returned: Vec::new() };
            self.parcels.insert(parcel.number, open);
        }
        let held_before: BTreeSet<Route> = self.held.keys().cloned().collect();
        self.work_off(outlet, items, ROUND_MESSAGES, events).await?;
        for (exchange, routing_key) in self.held.keys().filter(|route| !held_before.contains(*route)) {
            warn!(%exchange, %routing_key, "a queue is full or down; messages for it wait, and are tried again");
        }
        Ok(())
    }

    /// Begins with one message of each route, since the route's other queues get a copy with each attempt.
    pub async fn retry(&mut self, outlet: &mut Outlet, events: &Events) -> Result<(), BrokerFault> {
        if !self.held.is_empty() {
            outlet.renew_channel().await?;
        }
        for (route, items) in mem::take(&mut self.held) {
            self.work_off(outlet, items, 1, events).await?;
            if !self.held.contains_key(&route) {
                info!(exchange = %route.0, routing_key = %route.1, "its queues take messages again");
            }
        }
        Ok(())
    }

    /// Sends rounds of at most `window` messages. That doubles with each round, and is one after a failure, so that the
    /// message which causes it ends up alone.
    async fn work_off(
        &mut self,
        outlet: &mut Outlet,
        mut items: VecDeque<Item>,
        mut window: usize,
        events: &Events,
    ) -> Result<(), BrokerFault> {
        while !items.is_empty() {
            let (mut round, mut publications, mut unsendable, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
            window = window.min(ROUND_MESSAGES);
            while let Some(item) = items.pop_front_if(|_| round.len() < window && bytes < ROUND_BYTES) {
                let outgoing = &self.parcels[&item.parcel].messages[item.place];
                match Publication::outgoing(&self.routes, outgoing, item.id, self.most_dead_bytes) {
                    Ok(publication) if !self.held.is_empty() && self.held.contains_key(&route(&publication)) => {
                        self.held.entry(route(&publication)).or_default().push_back(item);
                    }
                    Ok(publication) => {
                        bytes += publication.body.len();
                        publications.push(publication);
                        round.push(item);
                    }
                    Err(problem) => unsendable.push((item, problem)),
                }
            }
            window *= 2;
            match (outlet.send(publications).await, &round[..]) {
                (Ok(confirms), _) => self.settle(&round, confirms)?,
                (Err(error), &[item]) if is_to_blame(self.outgoing(item), &error) => {
                    warn!(id = %item.id, "RabbitMQ refuses a message for good: {}", cause(&error));
                    if matches!(self.outgoing(item).content, Content::Dead { .. })
                        && bytes > 0
                        && bytes <= self.most_dead_bytes
                    {
                        self.most_dead_bytes = bytes - 1;
                        items.push_front(item);
                    } else {
                        unsendable.push((item, format!("RabbitMQ says {}", cause(&error))));
                    }
                    outlet.reopen().await?;
                }
                (Err(error), [_]) => return Err(error.into()),
                (Err(_), _) => {
                    round.iter().rev().for_each(|item| items.push_front(*item));
                    window = 1;
                    outlet.reopen().await?;
                }
            }
            for (item, problem) in unsendable {
                self.finish(item, undelivered(self.outgoing(item), item.id, Some(problem)));
            }
            for (parcel, OpenParcel { returned, .. }) in self.parcels.extract_if(.., |_, open| open.left == 0) {
                events.tell(Event::Confirmed { parcel, returned });
            }
        }
        Ok(())
    }

    fn settle(&mut self, round: &[Item], confirms: Vec<Confirmation>) -> Result<(), BrokerFault> {
        let taken: Vec<bool> = confirms.iter().map(Confirmation::is_ack).collect();
        let unrouted = returns(confirms).map(|message| self.unrouted(&message)).collect::<Result<BTreeSet<_>, _>>()?;
        for (&item, is_taken) in round.iter().zip(taken) {
            let outgoing = self.outgoing(item);
            if is_taken {
                self.finish(item, unrouted.contains(&item.id).then(|| undelivered(outgoing, item.id, None)).flatten());
            } else if let Content::Forward { .. } = outgoing.content {
                // An inbox has no bound, so this node may be cut off from it.
                return Err(not_taken());
            } else {
                let publication = Publication::outgoing(&self.routes, outgoing, item.id, self.most_dead_bytes);
                let rejected = route(&publication.map_err(|_| not_taken())?);
                self.held.entry(rejected).or_default().push_back(item);
            }
        }
        Ok(())
    }

    /// The id of a thrown message that came back. Anything else has lost its queue, and a new session declares that.
    fn unrouted(&self, message: &BasicReturnMessage) -> Result<Uuid, BrokerFault> {
        let id = message.properties.message_id().as_ref().and_then(|id| id.as_str().parse().ok());
        id.filter(|_| message.exchange == self.routes.names.outgoing).ok_or_else(|| {
            let queue = if message.exchange.is_empty() { &message.routing_key } else { &message.exchange };
            BrokerFault::Unreachable(format!("the queue `{queue}` has been deleted"))
        })
    }

    /// A parcel is open for as long as it has an item.
    fn outgoing(&self, item: Item) -> &Outgoing {
        &self.parcels[&item.parcel].messages[item.place]
    }

    fn finish(&mut self, item: Item, returned: Option<Input>) {
        if let Some(open) = self.parcels.get_mut(&item.parcel) {
            open.left -= 1;
            open.returned.extend(returned);
        }
    }
}

/// What the partition is to hear of something that cannot be sent or, without a `problem`, found no queue.
fn undelivered(outgoing: &Outgoing, id: Uuid, problem: Option<String>) -> Option<Input> {
    let message = |name: &Text, payload: &Json| Message {
        id: Some(id.to_string().into()),
        traceparent: outgoing.traceparent.clone(),
        ..Message::new(name.clone(), payload.clone())
    };
    let detail = problem.map_or("no process and no queue takes it".into(), |why| format!("it cannot be sent: {why}"));
    match &outgoing.content {
        Content::Thrown { name, payload, .. }
        | Content::Reply { name, payload, .. }
        | Content::Milestone { name, body: payload } => {
            Some(Input::arrived(message(name, payload), Err(Rejection::new(Reason::Unroutable, detail))))
        }
        Content::Job(offer) => {
            let message = Arc::new(message(&offer.job_type, &Json::empty_object()));
            Some(Input::Answer { job: offer.job, answer: Answer::Fail { reason: detail }, message })
        }
        // Only a pack of one message can be too large.
        Content::Forward { pack, .. } => {
            let Input::Forwarded(hop) = partition::unpack(pack).ok()?.pop()? else { return None };
            Some(Input::arrived(Message::clone(hop.cargo.message()?), Err(Rejection::new(Reason::TooLarge, detail))))
        }
        Content::Dead { .. } => None,
    }
}

fn route(publication: &Publication) -> Route {
    (publication.exchange.clone(), publication.routing_key.clone())
}

/// Whether the message that was sent alone would bring this error each time.
fn is_to_blame(outgoing: &Outgoing, error: &lapin::Error) -> bool {
    let has_crashed = matches!(error.kind(), ErrorKind::ProtocolError(error)
        if matches!(error.kind(), AMQPErrorKind::Hard(AMQPHardError::INTERNALERROR)));
    match &outgoing.content {
        // A pack holds many messages, so it waits until the broker's limit is raised.
        Content::Forward { .. } => false,
        // RabbitMQ 3.10 ends the connection on such an address if it cannot decode it.
        Content::Reply { to, .. } if has_crashed => to.starts_with(DIRECT_REPLY),
        _ => soft_error(error) == Some(&AMQPSoftError::PRECONDITIONFAILED),
    }
}
