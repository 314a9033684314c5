//! Seeded commits and reads, with awkward names and numbers.

use correlay::{
    feel::Text,
    message::Outcome,
    store::{Contents, Counters, Entry, Index, IndexChange, JournalEntry, Key, Page, Reads, Space, Writes},
};
use std::collections::{BTreeMap, BTreeSet};

const NAMES: [&str; 9] = ["", "0", "1", "10", "a", "a\0b", "a:b {c}*", "\r\n$3\r\n", "größe 𝄞"];
const NUMBERS: [u64; 8] = [0, 1, 255, 256, 999_999_999_999, 1_000_000_000_000, 1 << 52, u64::MAX];

pub struct Changes(pub fastrand::Rng);

impl Changes {
    /// A commit that keeps the rules of [`Writes`], given what is stored.
    pub fn writes(&mut self, stored: &Contents) -> Writes {
        let size = self.pick(&[0, 1, 3, 10, 150]);
        let records: BTreeMap<_, _> = (0..size).map(|_| (self.key(), self.0.bool().then(|| self.bytes()))).collect();
        let indexes: BTreeSet<_> = (0..size.min(8)).map(|_| self.index()).collect();
        let counted: BTreeSet<_> = (0..size.min(3)).map(|_| (self.pick(Counters::ALL), self.name())).collect();
        let newest = stored.journal.back().map_or(0, |entry| entry.number);
        let count = self.0.u64(..=size);
        Writes {
            unchanged: Default::default(),
            records: records.into_iter().collect(),
            indexes: indexes.into_iter().map(|index| self.change(index, stored, size)).collect(),
            counts: counted.into_iter().map(|(group, name)| (group, name, self.0.i64(-5..100))).collect(),
            journal: (1..=count).map(|place| self.journal_entry(newest + 2 * place)).collect(),
            journal_floor: newest.saturating_sub(300),
        }
    }

    pub fn reads(&mut self, stored: &Contents) -> Reads {
        let records = (0..self.0.usize(..30)).map(|_| self.key()).collect();
        let pages = (0..self.0.usize(..8)).map(|_| {
            let index = self.index();
            let present = self.0.choice(Vec::from_iter(stored.entries(&index, None)));
            let any = self.entry(&index);
            let after = self.pick(&[None, present, Some(any)]);
            Page { index, after, limit: self.pick(&[0, 1, 5, usize::MAX]) }
        });
        Reads { records, pages: pages.collect() }
    }

    pub fn pick<T: Copy>(&mut self, among: &[T]) -> T {
        among[self.0.usize(..among.len())]
    }

    fn change(&mut self, index: Index, stored: &Contents, size: u64) -> IndexChange {
        let present = stored.entries(&index, None);
        let (remove, kept): (Vec<_>, Vec<_>) = present.partition(|_| self.0.bool());
        // A timer or a hold is there at most once, though it may be moved.
        let moves = matches!(index, Index::Schedule | Index::Holds);
        let identity = |entry: Entry| if moves { Entry(0, entry.1, entry.2) } else { entry };
        let mut taken: BTreeSet<_> = kept.into_iter().map(identity).collect();
        let candidates = (0..self.0.u64(..=size)).map(|_| self.entry(&index));
        let add = candidates.filter(|entry| !remove.contains(entry) && taken.insert(identity(*entry))).collect();
        IndexChange { index, add, remove }
    }

    fn entry(&mut self, index: &Index) -> Entry {
        let [first, second, third] = [(); 3].map(|()| self.pick(&NUMBERS));
        match index {
            Index::Tag(_) => Entry(first, 0, 0),
            Index::Schedule | Index::Holds => Entry(first.min((1 << 53) - 1), second, third),
            Index::Private(_) => Entry(first, second, third),
        }
    }

    fn journal_entry(&mut self, number: u64) -> JournalEntry {
        let outcome = self.pick(Outcome::ALL);
        JournalEntry { number, id: self.name(), name: self.name(), outcome, evidence: self.bytes() }
    }

    fn index(&mut self) -> Index {
        match self.0.u8(..6) {
            0 => Index::Schedule,
            1 => Index::Holds,
            2 | 3 => Index::Tag(self.name()),
            _ => Index::Private(self.name()),
        }
    }

    fn key(&mut self) -> Key {
        Key::new(self.pick(Space::ALL), self.name())
    }

    fn name(&mut self) -> Text {
        if self.0.u8(..20) == 0 { "long ".repeat(self.0.usize(60..63)).into() } else { self.pick(&NAMES).into() }
    }

    fn bytes(&mut self) -> bytes::Bytes {
        let mut bytes = vec![0; self.pick(&[0, 1, 40, 40, 40, 5000])];
        self.0.fill(&mut bytes);
        bytes.into()
    }
}
