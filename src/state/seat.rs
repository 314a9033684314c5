use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The most partitions of one namespace.
pub const MAX_PARTITIONS: u32 = 256;

/// The most holes that are remembered in one stream.
const MOST_HOLES: usize = 1024;

/// Which partition this is, of how many.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    pub index: u32,
    pub count: u32,
}

impl Default for Seat {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl Seat {
    pub fn is_alone(self) -> bool {
        self.count == 1
    }

    /// The first partition takes what comes to `<namespace>.in`, and decides on deployments.
    pub fn leads(self) -> bool {
        self.index == 0
    }

    pub fn others(self) -> impl Iterator<Item = u32> {
        (0..self.count).filter(move |other| *other != self.index)
    }

    /// The id that follows `last`. The partitions' ids interleave, so that no two give the same.
    pub fn id_after(self, last: u64) -> u64 {
        let count = u64::from(self.count);
        (last / count + 1) * count + u64::from(self.index)
    }

    /// The partition that gave an id, if it was given since the count last changed.
    pub fn of_id(self, id: u64) -> u32 {
        (id % u64::from(self.count)) as u32
    }

    /// The partition of a tag. Publishers compute this too, so it must never change.
    pub fn of_tag(self, tag: &str) -> u32 {
        crc32fast::hash(tag.as_bytes()) % self.count
    }
}

/// What this partition has exchanged with another. Each direction is numbered without gaps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stream {
    pub sent: u64,
    /// The last sent that must arrive. Talk of the time may be lost.
    pub needed: u64,
    /// The highest number that has come.
    pub received: u64,
    /// The lower numbers that have not, as start and end. The broker keeps the order, so normally there are none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    holes: BTreeMap<u64, u64>,
}

impl Stream {
    /// One whose numbers begin above `floor`.
    pub fn above(floor: u64) -> Self {
        Self { sent: floor, needed: floor, received: floor, holes: BTreeMap::new() }
    }

    /// Notes that `serial` has come, and tells whether for the first time.
    pub fn admit(&mut self, serial: u64) -> bool {
        if serial > self.received {
            self.note_hole(self.received + 1, serial);
            self.received = serial;
            return true;
        }
        let hole = self.holes.range(..=serial).next_back().filter(|(_, end)| serial < **end);
        let Some((&start, &end)) = hole else { return false };
        self.holes.remove(&start);
        self.note_hole(start, serial);
        self.note_hole(serial + 1, end);
        true
    }

    fn note_hole(&mut self, start: u64, end: u64) {
        if start < end {
            self.holes.insert(start, end);
        }
        // A purged queue leaves a hole that nothing will fill.
        if self.holes.len() > MOST_HOLES {
            self.holes.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_goes_by_the_crc_32_of_zlib() {
        // The standard's check value for this text is 0xCBF43926.
        assert_eq!(Seat { index: 0, count: 251 }.of_tag("123456789"), 0xCBF4_3926 % 251);
    }

    #[test]
    fn each_number_is_admitted_once_in_whatever_order_it_comes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (mut stream, mut seen) = (Stream::above(10), std::collections::BTreeSet::new());
            for serial in (0..200).map(|_| random.u64(..60)) {
                assert_eq!(stream.admit(serial), serial > 10 && seen.insert(serial));
            }
        }
    }
}
