use crate::support::{START, file, model};
use correlay::{
    engine::Instance,
    message::{Content, Outgoing},
    partition::{self, Command, Input, Neighbours, Partition, Reply, Settings},
    scenario::message_step,
    state::{Seat, Totals},
    store::{Counters, Memory, Reader, Space},
};
use serde_json::Value;
use std::{assert_matches, collections::VecDeque, sync::Arc};

/// Partitions in memory, with an inbox each.
pub struct Cluster {
    pub stores: Vec<Memory>,
    pub inboxes: Vec<VecDeque<Input>>,
    /// All but what the partitions send each other.
    pub published: Vec<Outgoing>,
    pub now: i64,
    partitions: Vec<Partition>,
    random: fastrand::Rng,
}

pub fn deployment(body: &str, at_start: bool) -> Input {
    Input::Command(Command::Deploy { files: vec![file("model.bpmn", &model(body))], at_start })
}

pub fn message(step: Value) -> Input {
    message_step(&step.to_string()).unwrap()
}

pub fn settings(stores: &[Memory], index: usize) -> Settings {
    let (seat, stores) = (Seat { index: index as u32, count: stores.len() as u32 }, stores.to_vec());
    let neighbours = Neighbours(Arc::new(move |other| Ok(Box::new(stores[other as usize].clone()))));
    Settings { seat, neighbours, ..Settings::default() }
}

impl Cluster {
    pub fn new(body: &str, count: usize) -> Self {
        let mut cluster = Self {
            stores: Vec::new(),
            inboxes: Vec::new(),
            published: Vec::new(),
            now: START,
            partitions: Vec::new(),
            random: fastrand::Rng::with_seed(count as u64),
        };
        cluster.start(body, (0..count).map(|_| Memory::default()).collect());
        cluster
    }

    pub fn start(&mut self, body: &str, stores: Vec<Memory>) {
        let open = |index: usize| Partition::open(&mut stores[index].clone(), settings(&stores, index)).unwrap();
        self.partitions = (0..stores.len()).map(open).collect();
        self.inboxes = vec![VecDeque::new(); stores.len()];
        self.stores = stores;
        for index in 0..self.stores.len() {
            let reply = self.apply(index, deployment(body, true));
            assert_matches!(reply, Reply::Deployed(_));
        }
        self.settle();
    }

    /// Gives one partition an input, ahead of its inbox. What it forwards stays in the others' inboxes.
    pub fn apply(&mut self, index: usize, input: Input) -> Reply {
        loop {
            if let Some(reply) = self.commit(index, std::slice::from_ref(&input)).pop() {
                return reply;
            }
        }
    }

    /// As through `correlay.in`.
    pub fn send(&mut self, step: Value) {
        self.inboxes[0].push_back(message(step));
        self.settle();
    }

    pub fn command_all(&mut self, command: &Command) {
        for index in 0..self.stores.len() {
            self.apply(index, Input::Command(command.clone()));
        }
        self.settle();
    }

    /// Moves the clock, and stops wherever something is due.
    pub fn advance(&mut self, millis: i64) {
        let end = self.now + millis;
        while self.now < end {
            self.now = self.partitions.iter().filter_map(Partition::next_due).fold(end, i64::min);
            self.inboxes.iter_mut().for_each(|inbox| inbox.push_back(Input::Due { until: self.now }));
            self.settle();
        }
    }

    /// Lets the partitions work, in a random order, until all is quiet.
    pub fn settle(&mut self) {
        loop {
            let has_work = |index: &usize| {
                let partition = &self.partitions[*index];
                !self.inboxes[*index].is_empty()
                    || partition.is_busy()
                    || partition.next_due().is_some_and(|due| due <= self.now)
            };
            let ready: Vec<usize> = (0..self.stores.len()).filter(has_work).collect();
            let Some(index) = self.random.choice(ready) else { return };
            if self.inboxes[index].is_empty() && !self.partitions[index].is_busy() {
                self.inboxes[index].push_back(Input::Due { until: self.now });
            }
            self.work_off(index);
        }
    }

    pub fn work_off(&mut self, index: usize) {
        let inputs = Vec::from(self.inboxes[index].clone());
        let consumed = self.commit(index, &inputs).len();
        self.inboxes[index].drain(..consumed);
    }

    fn commit(&mut self, index: usize, inputs: &[Input]) -> Vec<Reply> {
        let batch = self.partitions[index].apply(&mut self.stores[index], self.now, inputs).unwrap();
        self.stores[index].apply(&batch.writes);
        for outgoing in batch.outgoing {
            let Content::Forward { to, pack } = &outgoing.content else {
                self.published.push(outgoing);
                continue;
            };
            // An outbox may send a pack again.
            for _ in 0..self.random.usize(1..3) {
                self.inboxes[*to as usize].extend(partition::unpack(pack).unwrap());
            }
        }
        batch.replies
    }

    /// The records of one partition's instances.
    pub fn instances_of(&mut self, index: usize) -> Vec<Value> {
        let keys: Vec<_> = self.stores[index].contents().records.keys().cloned().collect();
        let ids = keys.iter().filter(|key| key.space == Space::Instance).map(|key| key.name.parse().unwrap());
        let record = |instance: &Instance| {
            let mut record = Vec::new();
            instance.record(&mut record);
            serde_json::from_slice(&record).unwrap()
        };
        let catalog = self.partitions[index].catalog();
        partition::dry_run(&mut self.stores[index], catalog, &Settings::default(), self.now, |turn| {
            ids.map(|id| record(turn.state.instance(id).unwrap())).collect()
        })
        .unwrap()
    }

    pub fn instances(&mut self) -> Vec<Value> {
        (0..self.stores.len()).flat_map(|index| self.instances_of(index)).collect()
    }

    /// A count of `stats`, over all partitions.
    pub fn stat(&mut self, name: &str) -> i64 {
        let counts = self.stores.iter_mut().flat_map(|store| store.counters(Counters::Stats).unwrap());
        counts.filter(|(stat, _)| stat == name).map(|(_, count)| count).sum()
    }

    pub fn seat(&mut self) -> Seat {
        Totals::read(&mut self.stores[0]).unwrap().unwrap().seat
    }

    /// A tag that lives in a partition.
    pub fn tag_in(&mut self, index: u32) -> String {
        let seat = self.seat();
        (0..).map(|number| format!("t{number}")).find(|tag| seat.of_tag(tag) == index).unwrap()
    }
}
