//! Lists of instances by state, process and element, for paging without a scan.
//!
//! A sorted set would cost about a hundred bytes and a microsecond for each instance in each list. Ids are dense, so a
//! roster is a bitmap instead, cut in chunks, with an index of the chunks that are not empty.
//!
//! Most messages move an instance from one wait to the next. With bitmaps for each process's elements, a batch that is
//! spread over many processes would rewrite two chunks for each message. So all processes share one bitmap for each
//! position of an element, which a look lays over the roster of the process.

use super::{Settled, Transaction, Versions};
use crate::{
    engine::{Instance, InstanceId, State},
    feel::Text,
    model::{ElementIx, Process},
    store::{Counters, Entry, Index, Key, Space},
};
use compact_str::format_compact;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};

const CHUNK: u64 = 2048;

/// Its name is also the name of its size in [`Counters::Elements`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Roster(Text);

/// The instances of a process that wait at an element.
pub struct Waiting {
    process: Text,
    /// For each position that the element has in some version.
    masks: BTreeSet<Roster>,
}

impl Waiting {
    pub fn at(versions: &Versions, process: &Text, element: &str) -> Self {
        let positions = versions.of(process).filter_map(|version| version.process.find(element));
        Self { process: process.clone(), masks: positions.map(Roster::waiting_anywhere).collect() }
    }

    /// The name of their count in [`Counters::Elements`].
    pub fn counter(process: &str, element: &str) -> Text {
        format_compact!("waiting/{process}/{element}")
    }

    /// The first `limit` above `after` in each running state. Where versions differ in the element's position, some
    /// may wait elsewhere.
    pub fn pages(&self, store: &mut Transaction, after: InstanceId, limit: usize) -> Vec<InstanceId> {
        let running = State::ALL.iter().filter(|state| state.is_running());
        running
            .flat_map(|state| Roster::process(&self.process, *state).masked(store, &self.masks, after, limit))
            .collect()
    }
}

impl Roster {
    pub fn state(state: State) -> Self {
        Self(format_compact!("all/{state}"))
    }

    pub fn process(process: &str, state: State) -> Self {
        Self(format_compact!("{state}/{process}"))
    }

    fn waiting_anywhere(element: ElementIx) -> Self {
        Self(format_compact!("at/{element}"))
    }

    pub fn on_hold(process: &str, element: &str) -> Self {
        Self(format_compact!("on_hold/{process}/{element}"))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// The first `limit` members above `after`.
    pub fn page(&self, store: &mut Transaction, after: InstanceId, limit: usize) -> Vec<InstanceId> {
        self.masked(store, &BTreeSet::new(), after, limit)
    }

    /// As [`Self::page`], for the members that are also in one of `masks`, if there are any.
    fn masked(
        &self,
        store: &mut Transaction,
        masks: &BTreeSet<Self>,
        after: InstanceId,
        limit: usize,
    ) -> Vec<InstanceId> {
        let mut last_chunk = (after / CHUNK).checked_sub(1).map(|chunk| Entry(chunk, 0, 0));
        // Most rosters are dense, and then the first two chunks are enough.
        let (mut found, mut stretch) = (Vec::new(), 2);
        while found.len() < limit {
            let chunks = store.entries(&self.directory(), last_chunk, stretch);
            store.preload(chunks.iter().flat_map(|chunk| masks.iter().chain([self]).map(|each| each.chunk(chunk.0))));
            for &Entry(chunk, ..) in &chunks {
                let own = store.bytes(&self.chunk(chunk)).unwrap_or_default();
                let masks: Vec<_> =
                    masks.iter().map(|mask| store.bytes(&mask.chunk(chunk)).unwrap_or_default()).collect();
                let has =
                    |bits: &[u8], place: usize| bits.get(place / 8).is_some_and(|byte| byte >> (place % 8) & 1 == 1);
                let is_shown = |place| masks.is_empty() || masks.iter().any(|mask| has(mask, place));
                let places = (0..own.len() * 8).filter(|place| has(&own, *place) && is_shown(*place));
                let ids = places.map(|place| chunk * CHUNK + place as u64).filter(|id| *id > after);
                found.extend(ids.take(limit - found.len()));
            }
            if chunks.len() < stretch {
                break;
            }
            (last_chunk, stretch) = (chunks.last().copied(), (stretch * 8).min(1024));
        }
        found
    }

    fn directory(&self) -> Index {
        Index::Private(format_compact!("roster:{}", self.0))
    }

    fn chunk(&self, chunk: u64) -> Key {
        Key::new(Space::Roster, format_compact!("{}/{chunk}", self.0))
    }
}

/// The rosters that an instance is in.
pub(super) struct Listing {
    version_position: usize,
    /// Sorted.
    places: SmallVec<Place, 6>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    State(State),
    Process(State),
    Waiting(ElementIx),
    OnHold(ElementIx),
}

impl Place {
    fn roster(self, process: &Process) -> Roster {
        match self {
            Self::State(state) => Roster::state(state),
            Self::Process(state) => Roster::process(&process.id, state),
            Self::Waiting(element) => Roster::waiting_anywhere(element),
            Self::OnHold(element) => Roster::on_hold(&process.id, &process.element(element).id),
        }
    }
}

impl Listing {
    pub fn bare(Settled { version_position, state }: Settled) -> Self {
        Self { version_position, places: SmallVec::from([Place::State(state), Place::Process(state)]) }
    }

    pub fn of(instance: &Instance) -> Self {
        let mut listing = Self::bare(Settled::of(instance));
        listing.places.extend(instance.waiting_elements().into_iter().map(Place::Waiting));
        listing.places.extend(instance.on_hold().into_iter().map(Place::OnHold));
        listing.places.sort_unstable();
        listing.places.dedup();
        listing
    }

    fn beyond<'a>(&'a self, other: Option<&'a Self>) -> impl Iterator<Item = Place> + 'a {
        let other = other.filter(|other| other.version_position == self.version_position);
        self.places
            .iter()
            .copied()
            .filter(move |place| other.is_none_or(|other| other.places.binary_search(place).is_err()))
    }
}

/// Who leaves and who joins each roster.
#[derive(Default)]
pub(super) struct Changes {
    /// By whether they join, and by the version unless all share the bitmap. Leavers sort first, since a migration
    /// leaves and joins the same roster.
    members: BTreeMap<(bool, usize, Place), Vec<InstanceId>>,
    sizes: BTreeMap<(usize, Place), i64>,
}

impl Changes {
    pub fn note(&mut self, id: InstanceId, before: Option<&Listing>, after: Option<&Listing>) {
        for (joins, listing, other) in [(false, before, after), (true, after, before)] {
            let Some(listing) = listing else { continue };
            for place in listing.beyond(other) {
                let is_shared = matches!(place, Place::State(_) | Place::Waiting(_));
                let position = if is_shared { 0 } else { listing.version_position };
                self.members.entry((joins, position, place)).or_default().push(id);
                *self.sizes.entry((listing.version_position, place)).or_default() += if joins { 1 } else { -1 };
            }
        }
    }

    pub fn write(mut self, store: &mut Transaction, versions: &Versions) {
        for ((position, place), change) in self.sizes {
            let process = &versions.all()[position].process;
            let counter = match place {
                Place::Waiting(element) => Waiting::counter(&process.id, &process.element(element).id),
                _ => place.roster(process).0,
            };
            store.count(Counters::Elements, counter, change);
        }
        let mut edits = Vec::new();
        for (&(joins, position, place), ids) in &mut self.members {
            let roster = place.roster(&versions.all()[position].process);
            ids.sort_unstable();
            let chunks = ids.chunk_by(|a, b| a / CHUNK == b / CHUNK);
            edits.extend(chunks.map(|ids| (roster.chunk(ids[0] / CHUNK), roster.directory(), ids, joins)));
        }
        store.preload(edits.iter().map(|(key, ..)| key.clone()));
        for (key, directory, ids, joins) in edits {
            let mut bits = store.bytes(&key).map(Vec::from).unwrap_or_default();
            let was_empty = bits.is_empty();
            bits.resize(CHUNK as usize / 8, 0);
            for place in ids.iter().map(|id| (id % CHUNK) as usize) {
                bits[place / 8] = bits[place / 8] & !(1 << (place % 8)) | u8::from(joins) << (place % 8);
            }
            bits.truncate(bits.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
            match (was_empty, bits.is_empty()) {
                (true, false) => store.add(directory, Entry(ids[0] / CHUNK, 0, 0)),
                (false, true) => store.remove(directory, Entry(ids[0] / CHUNK, 0, 0)),
                _ => {}
            }
            store.set(key, (!bits.is_empty()).then(|| bits.into()));
        }
    }
}
