//! Guesses which buffered messages a batch will look for. A wait that opens looks into the buffer, and unless that
//! was read ahead, the whole batch has to be run again. A wrong guess costs time only.

use super::Turn;
use crate::{
    correlate::{Directory, Listener, Screening, tags},
    message::Message,
    model::{ElementIx, Kind},
    state::names,
};
use foldhash::HashMap;
use indexmap::IndexSet;

/// How far along the flow the guess looks, in elements, and how many events it takes from there.
const REACH: usize = 32;
const MOST_EVENTS: usize = 2;

impl Turn<'_> {
    /// Supposes that each instance which a message reaches goes on with the message's tags, and that a new one gets
    /// more from the payload's fields.
    pub(super) fn foresee_buffer<'m>(&mut self, screened: impl Iterator<Item = (&'m Message, &'m Screening)> + Clone) {
        let (catalog, env) = (self.catalog.clone(), self.state.env());
        let verdicts = || {
            let each = screened.clone().flat_map(|(message, found)| found.verdicts.iter().map(move |it| (message, it)));
            each.filter(|(_, verdict)| verdict.is_open())
        };
        let reached: IndexSet<u32, foldhash::fast::RandomState> = verdicts().map(|(_, it)| it.listener).collect();
        let reached = || reached.iter().map(|position| catalog.directory.get(*position));
        let tallies = reached().map(|listener| names::tally(&listener.version.process.id));
        self.state.store.foresee(tallies, &[]);
        let ahead: HashMap<_, _> =
            reached().map(|from| (from.position, self.ahead(&catalog.directory, from))).collect();

        let mut heads = Vec::new();
        for (message, verdict) in verdicts() {
            let (from, events) = (catalog.directory.get(verdict.listener), &ahead[&verdict.listener]);
            let of_payload = (from.version.process.tags.as_ref().filter(|_| from.starts && !events.is_empty()))
                .and_then(|tags| Some(tags::within(&tags.evaluate(message, env).ok()?)));
            let tags = [verdict.tags(), of_payload.as_deref().unwrap_or_default()];
            let addresses =
                events.iter().flat_map(|(event, name)| tags.map(|tags| event.tag_addresses(name, tags))).flatten();
            heads.extend(addresses.map(|address| (names::early(address), 1)));
        }
        heads.sort_unstable();
        heads.dedup();
        self.state.store.foresee([], &heads);
    }

    /// The nearest events after `from` that go by a tag or key alone, and for whose name something may be buffered.
    fn ahead<'d>(&mut self, directory: &'d Directory, from: &Listener) -> Vec<(&'d Listener, &'d str)> {
        let (process, tally) = (&from.version.process, self.state.tally(&from.version));
        if tally.buffered == 0 {
            return Vec::new();
        }
        let mut near = IndexSet::<ElementIx>::from([from.element]);
        near.extend(process.root.handlers.iter().filter(|_| from.starts).take(REACH));
        for place in 0..REACH {
            let Some(element) = near.get_index(place).map(|ix| process.element(*ix)) else { break };
            near.extend(element.outgoing.iter().take(REACH).map(|flow| process.flow(*flow).target));
            near.extend(element.boundaries.iter().take(REACH));
            if let Kind::SubProcess { body, .. } = &element.kind {
                near.extend(body.starts.iter().chain(&body.handlers).take(REACH));
            }
        }
        let events = near.iter().skip(1).filter_map(|ix| directory.at(&from.version, *ix));
        let named = events.filter(|event| event.plan.is_addressed_alone());
        let named = named.filter_map(|event| Some((event, event.name.as_deref()?)));
        named.filter(|(_, name)| tally.may_hold(name)).take(MOST_EVENTS).collect()
    }
}
