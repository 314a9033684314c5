//! Waits of an instance that has very many tags, or many waits at one event beside tags that are many or change often,
//! such as an order with a thousand parcels.
//!
//! An index entry for each tag of each wait would be their product. So a wide wait is filed once, without a tag, and a
//! message joins that list with its tag's set. Both are in the order of instances, so the shorter sets the cost.
//! Very many waits that would need no entry are wide too, if an inequality can then narrow them.

use super::Listener;
use crate::{
    engine::{Instance, InstanceId, Wait},
    feel::{Env, Text},
    message::Message,
    model::ElementIx,
    state::{Row, State, names},
    store::{Entry, Index},
};

/// With more tags than this, and more waits at the event, the product would cost more than the join.
const MANY: usize = 32;
/// The same where no equality narrows the join, which then has to visit each wide carrier of the tag.
const VERY_MANY: usize = 256;

/// Is set in the address of a wide wait, and in no other that a wait is filed at.
pub(super) const MARK: u64 = 1 << 63;

/// After so many changes of the tags beside many waits, filing them anew would cost more than the join.
const OFTEN: u8 = 16;

/// Past how many waits at the event the instance's are wide, if at all.
fn crowd(listener: &Listener, instance: &Instance) -> Option<usize> {
    let (plan, many) = (&listener.plan, if listener.plan.equalities.is_empty() { VERY_MANY } else { MANY });
    let pays = match plan.uses_tag_sets() {
        true => !plan.inequalities.is_empty(),
        false => plan.is_tagged() && (instance.tags.len() > many || instance.retaggings >= OFTEN),
    };
    pays.then_some(many)
}

/// A wait stays wide, or each change of the tags could file the last few under all of them.
pub(super) fn applies(listener: &Listener, instance: &Instance, wait: &Wait) -> bool {
    let has_very_many_tags = instance.tags.len() > VERY_MANY && !listener.plan.uses_tag_sets();
    crowd(listener, instance)
        .is_some_and(|many| has_very_many_tags || is_wide(wait) || instance.waits_at(wait.element).nth(many).is_some())
}

/// The waits of an event that uses tag sets and are not wide, oldest first.
pub(super) fn narrow<'a>(
    listener: &Listener,
    instance: &'a Instance,
    event: ElementIx,
) -> impl Iterator<Item = &'a Wait> + use<'a> {
    // One that was filed with a crowd before it is wide.
    instance.waits_at(event).take(crowd(listener, instance).unwrap_or(usize::MAX)).filter(|wait| !is_wide(wait))
}

/// Call this when the instance's tags have changed.
pub(super) fn count_retagging(instance: &mut Instance) {
    if instance.retaggings < OFTEN && instance.waits().nth(MANY).is_some() {
        instance.retaggings += 1;
    }
}

/// The waits of an event that a change of the tags files elsewhere.
pub(super) fn moved_by_tags<'a>(listener: &Listener, instance: &'a Instance) -> impl Iterator<Item = u64> + use<'a> {
    let (crowd, waits) = (crowd(listener, instance), instance.waits_at(listener.element).enumerate());
    let is_filed = !listener.plan.uses_tag_sets();
    // Past the first `many`, either all were wide before this change, or none.
    let waits =
        waits.take_while(move |(place, wait)| is_filed && crowd.is_none_or(|many| *place < many || !is_wide(wait)));
    waits.filter(move |(_, wait)| crowd.is_none() || !is_wide(wait)).map(|(_, wait)| wait.id)
}

pub(super) fn is_wide(wait: &Wait) -> bool {
    wait.filed.first().is_some_and(|address| address & MARK != 0)
}

/// Where a wait is filed.
pub(super) fn filed(listener: &Listener, instance: &Instance, wait: &Wait, env: Env) -> u64 {
    listener.own(listener.untagged_wait_address(instance, wait, env)) | MARK
}

/// Where a message looks.
pub(super) fn sought(listener: &Listener, message: &Message, env: Env) -> Index {
    names::wide_waits(listener.own(listener.untagged_message_address(message, env)) | MARK)
}

/// Up to `limit` rows that follow `after`, and whose instances carry the tag. `next` gives the row after an entry.
pub(super) fn carrying(
    state: &mut State,
    tag: &Text,
    mut after: Option<Entry>,
    limit: usize,
    next: impl Fn(&mut State, Option<Entry>) -> Option<Row>,
) -> Vec<Row> {
    let mut found = Vec::new();
    while found.len() < limit
        && let Some(row @ (entry, _)) = next(state, after)
        && let Some(carrier) = next_carrier(state, tag, entry.0)
    {
        found.extend((carrier == entry.0).then_some(row));
        after = Some(entry.max(Entry(carrier, 0, 0)));
    }
    found
}

fn next_carrier(state: &mut State, tag: &Text, from: InstanceId) -> Option<InstanceId> {
    state.store.carriers(tag, from.saturating_sub(1), 1).pop()
}
