use super::{Hooked, START, file};
use correlay::{
    engine::Instance,
    message::Outgoing,
    partition::{self, Command, Input, Partition, Reply, Settings, Turn},
    scenario::message_step,
    store::{Counters, Found, Index, Memory, Reader, Reads},
};
use serde_json::Value;
use std::assert_matches;

/// Feeds a partition batch by batch, as `serve` does.
pub struct Driver {
    pub store: Memory,
    pub now: i64,
    pub outgoing: Vec<Outgoing>,
    pub round_trips: usize,
    pub tag_reads: usize,
    pub records_read: usize,
    pub pages_read: usize,
    /// Of the journal, by [`Self::look`] too.
    pub entries_read: usize,
    /// Of indexes.
    pub entries_written: usize,
    pub commits: usize,
    /// The most bytes of records that one commit has read, and that one has written.
    pub heaviest: (usize, usize),
    /// Whether all that is in memory is forgotten after each commit.
    pub reopen: bool,
    partition: Partition,
    /// A change takes effect at the next restart.
    pub settings: Settings,
}

impl Driver {
    pub fn new(model: &str, settings: Settings) -> Self {
        let mut store = Memory::default();
        let partition = Partition::open(&mut store, settings.clone()).unwrap();
        let mut driver = Self {
            store,
            now: START,
            outgoing: Vec::new(),
            round_trips: 0,
            tag_reads: 0,
            records_read: 0,
            pages_read: 0,
            entries_read: 0,
            entries_written: 0,
            commits: 0,
            heaviest: (0, 0),
            reopen: false,
            partition,
            settings,
        };
        let reply = driver.feed(&[Self::deployment(model, false)]).remove(0);
        assert_matches!(reply, Reply::Deployed(_));
        driver
    }

    pub fn deployment(model: &str, at_start: bool) -> Input {
        Input::Command(Command::Deploy { files: vec![file("model.bpmn", model)], at_start })
    }

    /// Applies `inputs` as one batch, or as many as it takes, and all that they leave to do.
    pub fn feed(&mut self, mut inputs: &[Input]) -> Vec<Reply> {
        let mut replies = Vec::new();
        while !inputs.is_empty() || self.partition.is_busy() {
            let consumed = self.commit(inputs, &mut replies);
            inputs = &inputs[consumed..];
        }
        replies
    }

    /// One commit; tells how many inputs it held.
    pub fn commit(&mut self, inputs: &[Input], replies: &mut Vec<Reply>) -> usize {
        let mut read = 0;
        let count = |reads: &Reads, found: &mut Found| {
            read += found.records.iter().flatten().map(|record| record.len()).sum::<usize>();
            self.round_trips += 1;
            self.records_read += reads.records.len();
            self.pages_read += reads.pages.len();
            self.tag_reads += reads.pages.iter().filter(|page| matches!(page.index, Index::Tag(_))).count();
        };
        let mut reader = Hooked::after_read(&self.store, count);
        let batch = self.partition.apply(&mut reader, self.now, inputs).unwrap();
        self.entries_read += reader.entries_read;
        drop(reader);
        self.store.apply(&batch.writes);
        let written = batch.writes.records.iter().flat_map(|(_, record)| record).map(|record| record.len()).sum();
        self.heaviest = (self.heaviest.0.max(read), self.heaviest.1.max(written));
        self.entries_written += batch.writes.indexes.iter().map(|it| it.add.len() + it.remove.len()).sum::<usize>();
        self.commits += 1;
        self.outgoing.extend(batch.outgoing);
        replies.extend(batch.replies);
        if self.reopen {
            self.restart();
        }
        batch.consumed
    }

    pub fn restart(&mut self) {
        self.partition = Partition::open(&mut self.store, self.settings.clone()).unwrap();
    }

    /// Feeds `message` steps as one batch.
    pub fn send(&mut self, steps: impl IntoIterator<Item = Value>) -> Vec<Reply> {
        self.feed(&steps.into_iter().map(|step| message_step(&step.to_string()).unwrap()).collect::<Vec<_>>())
    }

    pub fn advance(&mut self, millis: i64) {
        self.now += millis;
        self.feed(&[Input::Due { until: self.now }]);
    }

    pub fn next_due(&self) -> Option<i64> {
        self.partition.next_due()
    }

    pub fn look<T>(&mut self, look: impl FnOnce(&mut Turn) -> T) -> T {
        let mut reader = Hooked::after_read(&self.store, |_, _| {});
        let seen = partition::dry_run(&mut reader, self.partition.catalog(), &self.settings, self.now, look).unwrap();
        self.entries_read += reader.entries_read;
        seen
    }

    /// The record of every instance that is kept.
    pub fn instances(&mut self) -> Vec<Value> {
        let record = |instance: &Instance| {
            let mut record = Vec::new();
            instance.record(&mut record);
            serde_json::from_slice(&record).unwrap()
        };
        self.look(|turn| {
            (1..=turn.state.totals.instances).filter_map(|id| turn.state.instance(id).map(record)).collect()
        })
    }

    /// How many the private indexes have whose names begin so.
    pub fn entries(&self, prefix: &str) -> usize {
        let indexes = self.store.contents().indexes.into_iter();
        indexes.filter(|(index, _)| matches!(index, Index::Private(name) if name.starts_with(prefix))).count()
    }

    pub fn stat(&mut self, name: &str) -> i64 {
        self.store.counters(Counters::Stats).unwrap().into_iter().find(|(stat, _)| stat == name).unwrap().1
    }
}
