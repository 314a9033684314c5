//! The tables of a large instance, stored beside its record as a log, so that a step writes only the rows that it changed.
//!
//! The first segment has all rows, and each commit adds one with its changes. When those outweigh the first, the log
//! starts over, so a step costs a constant on average. A segment never changes, which spares readers a lock.

use super::{Instance, Live, census::Census, table::Logged};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Past this many private bytes, the tables leave the record. They return at half as many.
pub(super) const MAX_INLINE_BYTES: usize = 8_192;
/// What a segment weighs beyond its bytes. It bounds how many have to be read to load an instance.
const SEGMENT_WEIGHT: usize = 512;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(in crate::engine) struct Log {
    segments: Range<u64>,
    /// The size of the first segment, and the weight of those after it.
    base: usize,
    growth: usize,
    /// Over all segments. It tells a reader that the log has started over since it read the record.
    checksum: u64,
    #[serde(skip)]
    pub(super) census: Census,
}

/// What must be committed together with an instance's record.
#[derive(Debug, Default)]
pub struct LogChange {
    /// The numbers of the segments to delete.
    pub dropped: Range<u64>,
    pub added: Option<(u64, Bytes)>,
}

impl Log {
    fn add(&mut self, segment: Vec<u8>) -> Option<(u64, Bytes)> {
        self.checksum = xxh3_64_with_seed(&segment, self.checksum);
        self.segments.end += 1;
        Some((self.segments.end - 1, segment.into()))
    }
}

impl Live {
    fn tables(&mut self) -> [&mut dyn Logged; 12] {
        [
            &mut self.tokens,
            &mut self.waits,
            &mut self.jobs,
            &mut self.timers,
            &mut self.holds,
            &mut self.conditions,
            &mut self.requests,
            &mut self.turns,
            &mut self.procedures,
            &mut self.parked,
            &mut self.slots,
            &mut self.undo,
        ]
    }

    fn segment(&mut self, all: bool) -> Vec<u8> {
        let mut out = Vec::new();
        self.tables().into_iter().for_each(|table| table.write(all, &mut out));
        out
    }

    /// Fills the tables from the log, if there is one. `None` unless `read` gives exactly the segments that were written.
    pub(super) fn replay_log(&mut self, read: &mut dyn FnMut(Range<u64>) -> Vec<Bytes>) -> Option<()> {
        let Some(log) = &self.log else { return Some(()) };
        // Only damage could make a record name more segments than its weights allow.
        let count = log.segments.end.checked_sub(log.segments.start)?;
        (count <= 1 + (log.growth.min(u32::MAX as usize) / SEGMENT_WEIGHT) as u64).then_some(())?;
        let segments = read(log.segments.clone());
        (segments.iter().fold(0, |seed, segment| xxh3_64_with_seed(segment, seed)) == log.checksum).then_some(())?;
        for segment in &segments {
            self.tables().into_iter().try_fold(&segment[..], |rest, table| table.replay(rest))?;
        }
        Some(())
    }
}

impl Instance {
    /// The size of the tables that are not in the instance's record, when they were last written whole.
    pub fn logged_bytes(&self) -> usize {
        self.live.log.as_ref().map_or(0, |log| log.base)
    }

    /// The numbers of the segments that are stored beside the record.
    pub fn log_segments(&self) -> Range<u64> {
        self.live.log.as_ref().map_or(0..0, |log| log.segments.clone())
    }

    /// From here on, changes are noted.
    pub(super) fn follow_log(&mut self) {
        if self.live.log.is_some() {
            self.live.tables().into_iter().for_each(|table| table.set_logged(true));
            self.take_census();
        }
    }

    /// Adds the changes to the log, if there is one.
    pub(super) fn extend_log(&mut self) -> LogChange {
        self.update_census();
        let Some(mut log) = self.live.log.take() else { return LogChange::default() };
        let segment = self.live.segment(false);
        // A table without changes writes its length, which is zero.
        let has_changes = segment.iter().any(|byte| *byte != 0);
        log.growth += if has_changes { segment.len() + SEGMENT_WEIGHT } else { 0 };
        if log.growth > log.base || !self.state.is_running() {
            return self.start_log(log.segments);
        }
        let added = if has_changes { log.add(segment) } else { None };
        self.live.log = Some(log);
        LogChange { dropped: 0..0, added }
    }

    /// Replaces the segments `dropped` with one that has all rows, or with none if the record can take them.
    /// A finished instance has no log, so that deleting its record leaves nothing behind.
    pub(super) fn start_log(&mut self, dropped: Range<u64>) -> LogChange {
        let segment = self.live.segment(true);
        if segment.len() < MAX_INLINE_BYTES / 2 || !self.state.is_running() {
            self.live.tables().into_iter().for_each(|table| table.set_logged(false));
            return LogChange { dropped, added: None };
        }
        let log = Log { segments: dropped.end..dropped.end, base: segment.len(), ..Log::default() };
        let added = self.live.log.insert(Box::new(log)).add(segment);
        self.take_census();
        LogChange { dropped, added }
    }
}
