//! Waits of an instance that has many tags and many waits at one event, such as an order with a thousand parcels.
//!
//! An index entry for each tag of each wait would be their product. So a wide wait is filed once, without a tag, and a
//! message joins that list with its tag's set. Both are in the order of instances, so the shorter sets the cost.

use super::Listener;
use crate::{
    engine::{Instance, InstanceId, Wait},
    feel::{Env, Text},
    message::Message,
    state::{State, names},
    store::{Entry, Index},
};

/// With more tags than this, and more waits at the event, the product would cost more than the join.
const MANY: usize = 32;
/// The same where no equality narrows the join, which then has to visit each wide carrier of the tag.
const VERY_MANY: usize = 256;

/// Is set in the address of a wide wait, and in no other that a wait is filed at.
pub(super) const MARK: u64 = 1 << 63;

/// A wait stays wide, or each change of the tags could file the last few under all of them.
pub(super) fn applies(listener: &Listener, instance: &Instance, wait: &Wait) -> bool {
    let many = if listener.plan.equalities.is_empty() { VERY_MANY } else { MANY };
    listener.plan.is_tagged()
        && instance.tags.len() > many
        && (is_wide(wait) || instance.waits_at(wait.element).nth(many).is_some())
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

/// Up to `limit` entries that follow `after`, and whose instances carry the tag.
pub(super) fn carrying(
    state: &mut State,
    index: &Index,
    tag: &Text,
    mut after: Option<Entry>,
    limit: usize,
) -> Vec<Entry> {
    let mut found = Vec::new();
    while found.len() < limit
        && let Some(entry) = state.store.entries(index, after, 1).pop()
        && let Some(carrier) = next_carrier(state, tag, entry.0)
    {
        found.extend((carrier == entry.0).then_some(entry));
        after = Some(entry.max(Entry(carrier, 0, 0)));
    }
    found
}

fn next_carrier(state: &mut State, tag: &Text, from: InstanceId) -> Option<InstanceId> {
    state.store.carriers(tag, from.saturating_sub(1), 1).pop()
}
