//! Lists of instances by state, process and element, for paging without a scan.
//!
//! A sorted set would cost about a hundred bytes and a microsecond for each instance in each list. Ids are dense, so a
//! roster is a bitmap instead, cut in chunks, with an index of the chunks that are not empty.

use super::{Settled, Transaction, Versions};
use crate::{
    engine::{Instance, InstanceId, State},
    feel::Text,
    model::ElementIx,
    store::{Counters, Entry, Index, Key, Space},
};
use compact_str::format_compact;
use smallvec::SmallVec;
use std::collections::BTreeMap;

const CHUNK: u64 = 2048;

/// Its name is also the name of its size in [`Counters::Elements`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Roster(Text);

impl Roster {
    pub fn state(state: State) -> Self {
        Self(format_compact!("all/{state}"))
    }

    pub fn process(process: &str, state: State) -> Self {
        Self(format_compact!("{state}/{process}"))
    }

    pub fn waiting(process: &str, element: &str) -> Self {
        Self(format_compact!("waiting/{process}/{element}"))
    }

    pub fn on_hold(process: &str, element: &str) -> Self {
        Self(format_compact!("on_hold/{process}/{element}"))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// The first `limit` members above `after`.
    pub fn page(&self, store: &mut Transaction, after: InstanceId, limit: usize) -> Vec<InstanceId> {
        let before_first_chunk = (after / CHUNK).checked_sub(1).map(|chunk| Entry(chunk, 0, 0));
        // Each chunk has a member, though the first may have none above `after`.
        let chunks = store.entries(&self.directory(), before_first_chunk, limit.saturating_add(1));
        // Most rosters are dense, and then the first two chunks are enough.
        let (near, far) = chunks.split_at(chunks.len().min(2));
        let mut found = Vec::new();
        for chunks in [near, far] {
            if found.len() == limit {
                break;
            }
            store.preload(chunks.iter().map(|chunk| self.chunk(chunk.0)));
            let members = chunks.iter().flat_map(|Entry(chunk, ..)| {
                let bits = store.bytes(&self.chunk(*chunk)).unwrap_or_default();
                let places = 0..bits.len() * 8;
                places
                    .filter(move |place| bits[place / 8] >> (place % 8) & 1 == 1)
                    .map(move |place| chunk * CHUNK + place as u64)
            });
            let wanted = limit - found.len();
            found.extend(members.filter(|id| *id > after).take(wanted));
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
    places: SmallVec<[Place; 6]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    State(State),
    Process(State),
    Waiting(ElementIx),
    OnHold(ElementIx),
}

impl Listing {
    pub fn bare(Settled { version_position, state }: Settled) -> Self {
        Self { version_position, places: SmallVec::from_slice(&[Place::State(state), Place::Process(state)]) }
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

/// Who leaves and who joins each roster. Leavers sort first, since a migration leaves and joins the same roster.
#[derive(Default)]
pub(super) struct Changes(BTreeMap<(bool, usize, Place), Vec<InstanceId>>);

impl Changes {
    pub fn note(&mut self, id: InstanceId, before: Option<&Listing>, after: Option<&Listing>) {
        for (joins, listing, other) in [(false, before, after), (true, after, before)] {
            let Some(listing) = listing else { continue };
            for place in listing.beyond(other) {
                self.0.entry((joins, listing.version_position, place)).or_default().push(id);
            }
        }
    }

    pub fn write(mut self, store: &mut Transaction, versions: &Versions) {
        let mut edits = Vec::new();
        for (&(joins, position, place), ids) in &mut self.0 {
            let process = &versions.all()[position].process;
            let roster = match place {
                Place::State(state) => Roster::state(state),
                Place::Process(state) => Roster::process(&process.id, state),
                Place::Waiting(element) => Roster::waiting(&process.id, &process.element(element).id),
                Place::OnHold(element) => Roster::on_hold(&process.id, &process.element(element).id),
            };
            store.count(Counters::Elements, roster.0.clone(), ids.len() as i64 * if joins { 1 } else { -1 });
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
