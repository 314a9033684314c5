//! Finds the oldest buffered message that the stirred waits of an instance accept (rule 7).

use super::{Turn, catch_up::STRETCH};
use crate::{
    correlate::{
        Directory, Listener, Verdict,
        buffer::{self, Buffered},
        memo::{self, Looker},
        waits::Answer,
    },
    engine::{self, Instance, Wait},
    state::names,
    store::Entry,
};

/// What a wait finds in the buffer.
enum Look {
    Nothing,
    /// It accepts none before this one.
    Further(u64),
    Accepts(Buffered, Box<Verdict>),
}

/// One wait's look into the buffer.
struct Looking<'a> {
    listener: &'a Listener,
    instance: &'a Instance,
    wait: &'a Wait,
    /// Whether it has come past a message at its address.
    has_refused: bool,
}

impl<'a> Looking<'a> {
    fn of(directory: &'a Directory, instance: &'a Instance, wait: u64) -> Option<Self> {
        let wait = instance.wait(wait).filter(|_| instance.state == engine::State::Active)?;
        Some(Self { listener: directory.at(&instance.version, wait.element)?, instance, wait, has_refused: false })
    }
}

impl Turn<'_> {
    /// The entry was the least of the pile, so no other wait of the instance accepts a message before `from`.
    pub(super) fn look_into_buffer(&mut self, Entry(id, from, looker): Entry) {
        let catalog = self.catalog.clone();
        let Some(mut instance) = self.state.lend(id) else { return };
        let found = self.next_for(&catalog.directory, &mut instance, from, Looker(looker));
        let process = instance.version.process_position;
        self.state.restore(instance);
        if let Some((buffered, receivers)) = found {
            self.hand_over(buffered, id, process, receivers);
        }
    }

    /// The instance's next message with its receivers, if this looker finds it.
    fn next_for(
        &mut self,
        directory: &Directory,
        instance: &mut Instance,
        from: u64,
        looker: Looker,
    ) -> Option<(Buffered, Vec<(u64, Verdict)>)> {
        let (id, wait) = (instance.id, looker.wait(directory, instance)?);
        let mut looking = Looking::of(directory, instance, wait)?;
        let look = self.look(&mut looking, from);
        if looking.has_refused {
            if self.scatter(directory, instance, from, looker) {
                return None;
            }
            memo::make_wary(instance, wait);
        }
        let (buffered, verdict) = match look {
            Look::Nothing => return None,
            Look::Accepts(buffered, verdict) if self.next_stirred(id).is_none_or(|next| next.1 >= buffered.number) => {
                (buffered, verdict)
            }
            Look::Accepts(Buffered { number, .. }, _) | Look::Further(number) => {
                self.agenda.stirred.push(Entry(id, number, looker.0));
                return None;
            }
        };

        // Every other wait that could accept this message stands at the top of the pile now.
        let (mut receivers, number) = (vec![(wait, *verdict)], buffered.number);
        self.agenda.stirred.push(Entry(id, number + 1, looker.0));
        while let Some(looker) = self.next_stirred(id).filter(|next| next.1 == number).map(|next| Looker(next.2)) {
            self.agenda.stirred.pop(&mut self.state.store, &names::AGENDA_STIRRED);
            let Some(other) = looker.wait(directory, instance) else { continue };
            let answer = Some(other)
                .filter(|other| *other != wait)
                .and_then(|other| Looking::of(directory, instance, other))
                .map(|it| {
                    (
                        it.wait.id,
                        Verdict::of_wait(it.listener, it.instance, it.wait, &buffered.message, self.state.env()),
                    )
                });
            match answer {
                Some((other, Answer::Accepts(verdict))) => receivers.push((other, *verdict)),
                Some((_, Answer::Refuses)) if self.scatter(directory, instance, number, looker) => continue,
                _ => {}
            }
            self.agenda.stirred.push(Entry(id, number + 1, looker.0));
        }
        Some((buffered, receivers))
    }

    /// Lets each wait of a line look for itself, and tells whether the looker was a line.
    fn scatter(&mut self, directory: &Directory, instance: &mut Instance, from: u64, looker: Looker) -> bool {
        let waits = looker.scatter(directory, instance);
        waits.iter().flatten().for_each(|wait| self.agenda.stirred.push(Entry(instance.id, from, wait.0)));
        waits.is_some()
    }

    fn next_stirred(&mut self, instance: u64) -> Option<Entry> {
        self.agenda.stirred.peek(&mut self.state.store, &names::AGENDA_STIRRED).filter(|next| next.0 == instance)
    }

    fn look(&mut self, looking: &mut Looking, from: u64) -> Look {
        let Looking { listener, instance, wait, .. } = *looking;
        if !self.state.tally(&instance.version).may_hold(listener.name_of(wait)) {
            return Look::Nothing;
        }
        if let Some((first, is_all)) = buffer::glance(&mut self.state, listener, instance, wait, from)
            && let Some(found) = self.first_accepted(looking, &first).or(is_all.then_some(Look::Nothing))
        {
            return found;
        }
        let (numbers, passed_over) = buffer::for_wait(&mut self.state, listener, instance, wait, from, STRETCH);
        self.steps += self.state.floors().take_steps();
        let further = || numbers.get(STRETCH - 1).map_or(Look::Nothing, |last| Look::Further(last + 1));
        let look = self.first_accepted(looking, &numbers).unwrap_or_else(further);
        let reached = if let Look::Accepts(buffered, _) = &look { buffered.number } else { u64::MAX };
        looking.has_refused |= passed_over.is_some_and(|number| number < reached);
        look
    }

    fn first_accepted(&mut self, looking: &mut Looking, numbers: &[u64]) -> Option<Look> {
        let Looking { listener, instance, wait, .. } = *looking;
        for (place, number) in numbers.iter().enumerate() {
            if place == 1 {
                self.state.store.preload(numbers.iter().map(|number| names::buffered(*number)));
            }
            self.steps += 1;
            let Some(buffered) = Buffered::load(&mut self.state, *number) else { continue };
            // A continued instance takes its messages before any expires.
            let is_live = buffered.holder(instance.version.process_position).is_some_and(|holder| {
                holder.is_live(self.state.totals.horizon) || self.agenda.woken.contains(&instance.id)
            });
            match Verdict::of_wait(listener, instance, wait, &buffered.message, self.state.env()) {
                Answer::Accepts(verdict) if is_live => return Some(Look::Accepts(buffered, verdict)),
                // One that is due to expire may yet be kept for a suspended instance.
                Answer::Accepts(_) | Answer::Refuses => looking.has_refused = true,
                Answer::Elsewhere => {}
            }
        }
        None
    }
}
