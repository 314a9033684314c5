//! Messages leave the buffer for the waits that accept them, and for start events whose tag was freed (rule 8).

use super::{Turn, ledger::Stage};
use crate::{
    correlate::{
        Directory, EventEvidence, Evidence, Listener, Verdict,
        buffer::{self, Buffered},
        memo::{self, Looker},
        tags,
        waits::Answer,
    },
    engine::{self, Instance, Wait},
    message::Outcome,
    state::{Sieve, names},
    store::Entry,
};

/// How many buffered messages a wait tries in one step, after the first.
const STRETCH: usize = 128;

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
            match is_live.then(|| Verdict::of_wait(listener, instance, wait, &buffered.message, self.state.env())) {
                Some(Answer::Accepts(verdict)) => return Some(Look::Accepts(buffered, verdict)),
                Some(Answer::Refuses) => looking.has_refused = true,
                Some(Answer::Elsewhere) | None => {}
            }
        }
        None
    }

    /// Rule 5 within one instance.
    fn hand_over(&mut self, mut buffered: Buffered, instance: u64, process: usize, mut receivers: Vec<(u64, Verdict)>) {
        let catalog = self.catalog.clone();
        receivers.sort_by_key(|(wait, _)| *wait);
        let mut has_one = false;
        receivers.retain(|(_, verdict)| {
            !catalog.directory.get(verdict.listener).plan.oldest_only() || !std::mem::replace(&mut has_one, true)
        });
        let is_new = self.release(&mut buffered, process, Outcome::Delivered);
        let mut events = Vec::new();
        for (wait, verdict) in receivers {
            if self.deliver(buffered.number, &buffered.message, instance, wait) {
                self.ledger.count_stage(catalog.directory.get(verdict.listener), Stage::TakenFromBuffer);
                events.push(EventEvidence { received: 1, ..verdict.evidence });
            }
        }
        self.journal_release(&buffered, is_new, events);
    }

    /// Starts an instance from the oldest message, from `from` on, that a tag had blocked.
    pub(super) fn start_blocked(&mut self, Entry(from, address, process): Entry) {
        let Some(number) = buffer::at(&mut self.state, &[address], from, 1).pop() else { return };
        if number > from {
            // Another freed tag may have an older message.
            return self.agenda.freed.push(Entry(number, address, process));
        }
        let (catalog, position) = (self.catalog.clone(), process as usize);
        let Some(mut buffered) = Buffered::load(&mut self.state, number) else { return };
        let is_live = buffered.holder(position).is_some_and(|holder| holder.is_live(self.state.totals.horizon));
        let mut freed_tag = None;
        let mut screening = buffered.screen(&mut self.state, &catalog.directory);
        catalog.keep_local(&mut screening, self.state.totals.seat);
        for mut verdict in screening.verdicts {
            let listener = catalog.directory.get(verdict.listener);
            if !listener.starts || listener.version.process_position != position || !verdict.is_open() {
                continue;
            }
            freed_tag = verdict
                .tags()
                .iter()
                .find(|tag| buffer::blocked_address(position, tag) == address)
                .cloned()
                .or(freed_tag);
            if is_live && self.start_unless_blocked(number, &buffered.message, listener, &mut verdict) {
                let is_new = self.release(&mut buffered, position, Outcome::Started);
                self.ledger.count_stage(listener, Stage::TakenFromBuffer);
                self.journal_release(&buffered, is_new, vec![verdict.evidence]);
                break;
            }
        }
        if tags::find_carrier(&mut self.state, freed_tag.as_slice(), Sieve::Runs { process: position }).is_none() {
            self.agenda.freed.push(Entry(number + 1, address, process));
        }
    }

    /// Takes a message out of a process's buffer, and tells whether that changed its outcome. `delivered` never changes.
    fn release(&mut self, buffered: &mut Buffered, process: usize, outcome: Outcome) -> bool {
        let is_new = buffered.outcome != Outcome::Delivered && buffered.outcome != outcome;
        buffered.update(&mut self.state, |buffered| {
            buffered.holders.retain(|holder| holder.process != process);
            buffered.outcome = if is_new { outcome } else { buffered.outcome };
        });
        is_new
    }

    fn journal_release(&mut self, buffered: &Buffered, is_new: bool, events: Vec<EventEvidence>) {
        let evidence = Evidence { thrown: buffered.thrown, events, ..Evidence::default() };
        self.journal_more(buffered.number, &buffered.message, buffered.outcome, is_new, evidence);
    }

    /// Expires the messages that an instance kept alive while it was suspended, and has not taken since.
    pub(super) fn unpark(&mut self, instance: u64) {
        let parked = self.state.store.entries(&names::parked(instance), None, STRETCH);
        self.state.store.preload(parked.iter().map(|entry| names::buffered(entry.0)));
        let mut is_done = true;
        for entry in parked {
            let Some(buffered) = Buffered::load(&mut self.state, entry.0) else { continue };
            self.expire_one(buffered, Some(instance));
            self.steps += 1;
            is_done = false;
        }
        if is_done {
            self.agenda.woken.remove(&instance);
        }
    }

    /// Indexes a stretch of the buffer for the events of a new deployment.
    pub(super) fn cover_buffer(&mut self, after: Entry) {
        let entries = self.state.store.entries(&names::EXPIRY, Some(after), STRETCH);
        self.state.store.preload(entries.iter().map(|entry| names::buffered(entry.1)));
        for entry in &entries {
            if let Some(mut buffered) = Buffered::load(&mut self.state, entry.1) {
                buffered.cover_new_events(&mut self.state, &self.catalog.directory);
            }
        }
        self.steps += entries.len();
        self.agenda.covering = entries.last().copied();
    }
}
