//! The one way in: a batch of inputs is applied to a partition's state, and gives one commit.

mod admission;
mod agenda;
mod arrival;
mod catalog;
mod catch_up;
mod chores;
mod commands;
mod conclusion;
mod deploy;
mod foresight;
mod hop;
mod host;
mod input;
mod ledger;
mod looking;
mod moving;
mod placement;
mod queues;
mod settle;
mod timers;
mod turn;

pub use catalog::{Catalog, validate};
pub use deploy::{Neighbours, check_count};
pub use hop::{Cargo, Hop, unpack};
pub use input::*;
pub use ledger::{Stage, Trace};
pub use moving::{Census, Movable};
pub use placement::{Place, Placement, Route};
pub use queues::{LOCAL_REPLY_PREFIX, QueuedJob, Sent, SentKind};
pub use timers::StartTimer;
pub use turn::Turn;

use crate::{
    Millis,
    state::{Cache, Patience, Totals, Transaction, names},
    store::{Fault, Reader, Writes},
};
use std::sync::Arc;

/// How often a batch is rehearsed before it is run with a round trip for each read that is still lacking.
const REHEARSALS: usize = 4;
/// The small round trips that a batch makes before it turns into a rehearsal: enough for its own bookkeeping.
const PATIENCE: Patience = Patience::Trips(8);
/// The fewest inputs that a batch looks at.
const LEAST_STRIDE: usize = 16;

/// A partition as its one writer holds it. Only the catalog and a bounded cache are in memory.
pub struct Partition {
    cache: Cache,
    catalog: Arc<Catalog>,
    settings: Settings,
    outlook: Outlook,
    /// The most inputs that the next batch looks at. Those that it does not get to are screened and read in vain.
    stride: usize,
}

/// What a commit leaves to do.
#[derive(Debug, Clone, Copy)]
struct Outlook {
    has_agenda: bool,
    has_chores: bool,
    next_due: Option<Millis>,
}

/// Lets `look` read the committed state, and try inputs on it, beside the writer. Nothing is changed.
pub fn dry_run<T>(
    reader: &mut dyn Reader,
    catalog: Arc<Catalog>,
    settings: &Settings,
    now: Millis,
    look: impl FnOnce(&mut Turn) -> T,
) -> Result<T, Fault> {
    let mut cache = Cache::default();
    let mut turn = Turn::new(Transaction::new(&mut cache, reader, Patience::Endless), catalog, settings, now);
    turn.agenda = Default::default();
    turn.allow(settings.slice, 0);
    turn.trace();
    let result = look(&mut turn);
    turn.state.store.check().map(|()| result)
}

impl Partition {
    pub fn open(reader: &mut dyn Reader, settings: Settings) -> Result<Self, Fault> {
        let mut cache = Cache::default();
        let catalog = Arc::new(Catalog::load(
            &mut Transaction::new(&mut cache, reader, Patience::Endless),
            &settings.milestones,
        )?);
        let mut turn =
            Turn::new(Transaction::new(&mut cache, reader, Patience::Endless), catalog.clone(), &settings, 0);
        let outlook = turn.outlook();
        // Counting from nothing again would give new instances the ids of those that run.
        if catalog.deployments() > 0 {
            turn.state.store.require_json::<Totals>(&names::totals());
        }
        // Buffered messages name their processes by position, which nothing checks as they are read.
        if turn.state.totals.in_buffer > 0 {
            turn.state.version_at(0);
        }
        turn.state.store.check()?;
        drop(turn);
        Ok(Self { cache, catalog, settings, outlook, stride: usize::MAX })
    }

    /// Applies inputs from the front of `inputs`, in order, each as if alone.
    ///
    /// The partition takes the batch to be committed. If it is not, or after an error, it must be opened again.
    pub fn apply(&mut self, reader: &mut dyn Reader, now: Millis, inputs: &[Input]) -> Result<Batch, Fault> {
        // Messages are screened ahead by the catalog, so a deployment ends its batch.
        let deployment = inputs.iter().position(|input| {
            matches!(input, Input::Command(Command::Deploy { .. })) || input.deployments() > self.catalog.deployments()
        });
        let inputs = &inputs[..deployment.map_or(inputs.len(), |place| place + 1).min(self.stride)];
        let store = Transaction::new(&mut self.cache, reader, Patience::Endless);
        let (mut screenings, expected) = Turn::new(store, self.catalog.clone(), &self.settings, now).foresee(inputs)?;
        reader.foreseen();
        let mut rehearsals = 0;
        loop {
            let patience = if rehearsals < REHEARSALS { PATIENCE } else { Patience::Endless };
            let store = Transaction::new(&mut self.cache, reader, patience);
            let mut turn = Turn::new(store, self.catalog.clone(), &self.settings, now);
            turn.allow(self.settings.slice, screenings.len());
            turn.state.expect_instances(expected.iter().copied());
            let mut replies = Vec::with_capacity(inputs.len());
            for (input, screening) in inputs.iter().zip(&mut screenings) {
                if !turn.work() || turn.is_heavy() {
                    break;
                }
                replies.push(turn.take_screened(input, screening.take()));
            }
            turn.work();
            if turn.state.store.is_rehearsal() {
                turn.state.store.roll_back()?;
                rehearsals += 1;
                continue;
            }
            let catalog = turn.catalog.clone();
            let (batch, outlook) = turn.finish(replies)?;
            self.stride = match batch.consumed < inputs.len() {
                true => LEAST_STRIDE.max(2 * batch.consumed),
                false => self.stride.saturating_mul(8),
            };
            (self.catalog, self.outlook) = (catalog, outlook);
            self.cache.shrink_to(self.settings.cache_bytes);
            return Ok(batch);
        }
    }

    /// Lets `play` drive one turn by hand, with every read answered at once and no work cut short. For stores in memory.
    pub fn drive<T>(
        &mut self,
        reader: &mut dyn Reader,
        now: Millis,
        play: impl FnOnce(&mut Turn) -> T,
    ) -> Result<(T, Batch), Fault> {
        let store = Transaction::new(&mut self.cache, reader, Patience::Endless);
        let mut turn = Turn::new(store, self.catalog.clone(), &self.settings, now);
        turn.trace();
        let result = play(&mut turn);
        self.catalog = turn.catalog.clone();
        let (batch, outlook) = turn.finish(Vec::new())?;
        self.outlook = outlook;
        self.cache.shrink_to(self.settings.cache_bytes);
        Ok((result, batch))
    }

    /// Lets `change` edit a stopped partition. Nothing else happens in that commit: no chore, and nothing is published.
    pub fn rework(&mut self, reader: &mut dyn Reader, change: impl FnOnce(&mut Turn)) -> Result<Writes, Fault> {
        let store = Transaction::new(&mut self.cache, reader, Patience::Endless);
        let mut turn = Turn::new(store, self.catalog.clone(), &self.settings, 0);
        change(&mut turn);
        let writes = turn.close(Vec::new())?.0.writes;
        self.cache.shrink_to(self.settings.cache_bytes);
        Ok(Writes { journal_floor: 0, ..writes })
    }

    /// Whether work is left that needs no further input.
    pub fn is_busy(&self) -> bool {
        self.outlook.has_agenda || self.outlook.has_chores
    }

    /// Whether some of that work is what an input has set in motion, and not just a chore.
    pub fn has_agenda(&self) -> bool {
        self.outlook.has_agenda
    }

    /// When an [`Input::Due`] is next needed.
    pub fn next_due(&self) -> Option<Millis> {
        self.outlook.next_due
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }
}
