//! Spares the many waits of one instance their looks into the buffer.
//!
//! A wait is *wary* once it has refused a message, or has been measured so that messages pass it over. Any other has
//! nothing at its address that a change of its data could let in. That holds because a message is buffered only after
//! the search has tried or passed over every wait at its address, and because the search and each look note refusals.
//!
//! `deliver="one"` waits at one address are a *line*. While the oldest accepts what is there, the others get nothing,
//! so it looks for them all. If it refuses a message, the line scatters.

use super::{Directory, Listener, wide};
use crate::{
    engine::{Instance, InstanceId, Memo, Wait},
    model::ElementIx,
    state::State,
};

/// With no more waits than this, all simply look.
pub(super) const FEW: usize = 8;

/// Who looks into the buffer: a wait by its id, or a line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Looker(pub u64);

/// Marks a looker that is a line. The other bits are those of its address.
const LINE: u64 = wide::MARK;

impl Looker {
    pub fn of(directory: &Directory, instance: &mut Instance, wait: u64) -> Self {
        let line = instance.wait(wait).filter(|_| instance.waits().len() > FEW);
        let line = line.and_then(|wait| line_of(directory.at(&instance.version, wait.element)?, wait));
        Self(line.filter(|line| !recall(directory, instance).scattered.contains(line)).unwrap_or(wait))
    }

    /// The wait that looks now, if any is left.
    pub fn wait(self, directory: &Directory, instance: &mut Instance) -> Option<u64> {
        if self.0 & LINE == 0 {
            return instance.wait(self.0).map(|wait| wait.id);
        }
        loop {
            let member = *recall(directory, instance).lines.range((self.0, 0)..=(self.0, u64::MAX)).next()?;
            if instance.wait(member.1).and_then(|wait| wait.filed.first()).is_some_and(|at| at | LINE == self.0) {
                return Some(member.1);
            }
            recall(directory, instance).lines.remove(&member);
        }
    }

    /// Call this when its wait has refused a message. Gives the waits that have to look in its place, if it is a line.
    pub fn scatter(self, directory: &Directory, instance: &mut Instance) -> Option<Vec<Self>> {
        let memo = (self.0 & LINE != 0).then(|| recall(directory, instance))?;
        memo.scattered.insert(self.0);
        Some(memo.lines.range((self.0, 0)..=(self.0, u64::MAX)).map(|(_, wait)| Self(*wait)).collect())
    }
}

/// Whether all the wide waits of an event are one line, and the event's oldest wait leads it.
pub(super) fn is_one_line(listener: &Listener, instance: &Instance) -> bool {
    let oldest = instance.waits_at(listener.element).next().filter(|oldest| wide::is_wide(oldest));
    let line = oldest.and_then(|oldest| line_of(listener, oldest));
    let is_whole = |line| instance.memo.as_ref().is_none_or(|memo| !memo.scattered.contains(&line));
    listener.name.is_some() && listener.plan.is_addressed_alone() && line.is_some_and(is_whole)
}

fn line_of(listener: &Listener, wait: &Wait) -> Option<u64> {
    wait.filed.first().filter(|_| listener.plan.oldest_only()).map(|address| address | LINE)
}

/// Nothing is known of a wait's past at first, so all are wary.
fn recall<'a>(directory: &Directory, instance: &'a mut Instance) -> &'a mut Memo {
    if instance.memo.is_none() {
        let in_line = |wait: &Wait| Some((line_of(directory.at(&instance.version, wait.element)?, wait)?, wait.id));
        let wary = instance.waits().map(|wait| (wait.element, wait.id)).collect();
        let lines = instance.waits().filter_map(in_line).collect();
        instance.memo = Some(Box::new(Memo { wary, lines, ..Memo::default() }));
    }
    instance.memo.get_or_insert_default()
}

/// Call this when a wait has been filed anew.
pub(super) fn note_filed(listener: &Listener, instance: &mut Instance, wait: u64) {
    let line = instance.memo.as_ref().and_then(|_| line_of(listener, instance.wait(wait)?));
    if let (Some(line), Some(memo)) = (line, &mut instance.memo) {
        memo.lines.insert((line, wait));
    }
}

pub fn make_wary(instance: &mut Instance, wait: u64) {
    let event = instance.wait(wait).map(|wait| wait.element);
    if let (Some(event), Some(memo)) = (event, &mut instance.memo) {
        memo.wary.insert((event, wait));
    }
}

/// Waits that have become wary while their instances could only be read.
#[derive(Default)]
pub(super) struct Wary(Vec<(InstanceId, u64)>);

impl Wary {
    pub fn add(&mut self, instance: &Instance, wait: &Wait) {
        self.0.extend(instance.memo.is_some().then_some((instance.id, wait.id)));
    }

    pub fn note(self, state: &mut State) {
        for (id, wait) in self.0 {
            if let Some(mut instance) = state.lend(id) {
                make_wary(&mut instance, wait);
                state.restore(instance);
            }
        }
    }
}

/// Takes the wary waits of an event that see a scope's variables, and perhaps others. They have to be filed anew, and
/// to look into the buffer.
pub(super) fn take_wary(directory: &Directory, instance: &mut Instance, event: ElementIx, scope: u64) -> Vec<u64> {
    if instance.waits_at(event).nth(FEW).is_none() {
        return instance.waits_at(event).map(|wait| wait.id).collect();
    }
    let mut wary = std::mem::take(&mut recall(directory, instance).wary);
    // The scope's waits and the wary ones are read side by side, so that the fewer set the cost.
    let (mut seeing, mut of_event) = (Vec::new(), wary.range((event, 0)..=(event, u64::MAX)));
    let has_seen_all = instance.waits_within(scope, &event).all(|wait| {
        seeing.push((event, wait.id));
        of_event.next().is_some()
    });
    let taken: Vec<_> = match has_seen_all {
        true => seeing.into_iter().filter(|wait| wary.remove(wait)).collect(),
        false => wary.extract_if((event, 0)..=(event, u64::MAX), |_| true).collect(),
    };
    recall(directory, instance).wary = wary;
    taken.into_iter().map(|(_, wait)| wait).collect()
}

/// Drops a memo that is mostly about the past.
pub(super) fn prune(instance: &mut Instance) {
    let most = 4 * (instance.waits().len() + FEW);
    instance.memo.take_if(|memo| memo.wary.len().max(memo.lines.len()).max(memo.scattered.len()) > most);
}
