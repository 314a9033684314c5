//! Several partitions: a simulated world for each, with its own workers, store, queues and faults. Packs go from what
//! one world's broker has taken to another's inbox, repeats too, and partitions are handed over at random.

use crate::{
    Seen,
    faults::Planted,
    workload::{Letter, START},
    world::Simulation,
};
use correlay::{
    Millis,
    engine::Instance,
    files::SourceFile,
    message::Content,
    partition::{self, Neighbours, Partition, Settings},
    scenario::message_step,
    state::Seat,
    store::{Counters, Memory, Reader, Space},
};
use fastrand::Rng;
use serde_json::{Value, json};
use std::sync::Arc;

const PARCELS: u64 = 9;
const SCANS: u64 = 3;
const DEADLINE: Millis = 7 * 24 * 3_600_000;

struct Partitions {
    worlds: Vec<Simulation>,
    stores: Vec<Memory>,
    /// How much of what each world has published is carried.
    carried: Vec<usize>,
    handovers_left: u32,
    letters: u64,
    random: Rng,
}

impl Partitions {
    fn new(seed: u64, planted: Option<Planted>) -> Self {
        let mut random = Rng::with_seed(seed);
        let count = random.u32(2..4);
        let worlds: Vec<_> = (0..count).map(|_| Simulation::new(random.u64(..), planted, false)).collect();
        let stores: Vec<Memory> = worlds.iter().map(|each| each.world().database.memory.clone()).collect();
        let text = include_str!("../../examples/parcels/parcels.bpmn");
        let (model, shared) = (Arc::new(SourceFile::new("parcels.bpmn", text)), stores.clone());
        let neighbours = Neighbours(Arc::new(move |other| Ok(Box::new(shared[other as usize].clone()))));
        for (index, simulation) in (0..).zip(&worlds) {
            let mut world = simulation.world();
            world.config.files = vec![model.clone()];
            (world.config.settings.seat, world.config.settings.neighbours) =
                (Seat { index, count }, neighbours.clone());
            // The clients are played from here.
            world.clients.wake_at = Millis::MAX;
        }
        Self { carried: vec![0; worlds.len()], worlds, stores, handovers_left: random.u32(..8), letters: 0, random }
    }

    /// By the hop, directly, or to the wrong partition. Half have no id.
    fn send(&mut self, name: &str, parcel: u64, depot: u64) {
        let count = self.worlds.len();
        let own = Seat { index: 0, count: count as u32 }.of_tag(&format!("Parcel {parcel}")) as usize;
        self.letters += 1;
        let id = self.random.bool().then(|| self.letters.to_string());
        let step = json!({"message": name, "id": id, "payload": {"parcel": parcel, "depot": depot}});
        let letter =
            Letter { serial: self.letters, fingerprint: self.letters, input: message_step(&step.to_string()).unwrap() };
        let mut world = self.worlds[[0, own, (own + 1) % count][parcel as usize % 3]].world();
        world.rabbit.queues.last_mut().unwrap().publish(letter);
    }

    fn make_a_move(&mut self) -> Result<(), String> {
        let from = self.random.usize(..self.worlds.len());
        self.worlds[from].make_a_move()?;
        let mut world = self.worlds[from].world();
        let worker = self.random.usize(..world.workers.len());
        if let Some(handle) = world.workers[worker].handle.clone() {
            if self.handovers_left > 0 && handle.term().is_some() && self.random.u8(..60) == 0 {
                self.handovers_left -= 1;
                handle.set_wanted(false);
                world.note(format_args!("handover"));
                world.wake(worker);
            } else if self.random.u8(..30) == 0 {
                handle.set_wanted(true);
                if handle.status().paused {
                    world.set_paused(worker, false);
                }
            }
        }
        let new = world.rabbit.published[self.carried[from]..].to_vec();
        self.carried[from] += new.len();
        drop(world);
        for sent in new {
            if let Content::Forward { to, pack } = sent.content {
                let mut world = self.worlds[to as usize].world();
                world.note(format_args!("pack"));
                world.rabbit.queues[0].publish_pack(pack);
            }
        }
        Ok(())
    }

    fn run_until(&mut self, is_reached: impl Fn(&mut Self) -> bool) -> Result<(), String> {
        while !is_reached(self) {
            (0..20).try_for_each(|_| self.make_a_move())?;
        }
        Ok(())
    }

    fn count(&mut self, group: Counters, name: &str) -> u64 {
        let counts = self.stores.iter_mut().flat_map(|store| store.counters(group).unwrap());
        counts.filter(|(counter, _)| counter == name).map(|(_, count)| count as u64).sum()
    }

    fn is_idle(&mut self) -> bool {
        self.worlds.iter().map(Simulation::world).all(|mut it| it.rabbit.is_idle() && it.database.has_published_all())
    }

    /// Each instance's process, parcel and stops, and whether it was delivered.
    fn instances(&mut self) -> Vec<String> {
        let summary = |instance: &Instance| {
            let mut record = Vec::new();
            instance.record(&mut record);
            let record: Value = serde_json::from_slice(&record).unwrap();
            let variables = &record["variables"];
            json!([record["process"], variables["parcel"], variables["stops"], record["completed"]["delivered"] == 1])
        };
        let mut found = Vec::new();
        for store in &mut self.stores {
            let keys = store.contents().records.into_keys().filter(|key| key.space == Space::Instance);
            let catalog = Partition::open(store, Settings::default()).unwrap().catalog();
            let read = partition::dry_run(store, catalog, &Settings::default(), 0, |turn| {
                found.extend(
                    keys.map(|key| summary(turn.state.instance(key.name.parse().unwrap()).unwrap()).to_string()),
                );
            });
            read.unwrap();
        }
        found.sort();
        found
    }

    fn play(&mut self) -> Result<(), String> {
        for depot in 0..=SCANS {
            for parcel in 0..PARCELS {
                self.send(if depot == 0 { "ParcelAnnounced" } else { "ParcelScanned" }, parcel, depot);
                (0..self.random.u8(..20)).try_for_each(|_| self.make_a_move())?;
            }
        }
        self.run_until(|all| all.count(Counters::Stats, "delivered") >= PARCELS * SCANS)?;

        // Every deadline passes while some deliveries are still in a queue. Those count.
        let is_delivered = |parcel: &u64| parcel % 3 < 2 && *parcel < PARCELS - 3;
        (0..PARCELS).filter(is_delivered).for_each(|parcel| self.send("ParcelDelivered", parcel, 0));
        self.worlds.iter().for_each(|each| each.world().wall = START + DEADLINE);
        let stops: Vec<u64> = (1..=SCANS).collect();
        let claims =
            (0..PARCELS).filter(|parcel| !is_delivered(parcel)).map(|parcel| json!(["claim", parcel, stops, false]));
        let parcels = (0..PARCELS).map(|parcel| json!(["parcel", parcel, stops, is_delivered(&parcel)]));
        let mut expected: Vec<String> = claims.chain(parcels).map(|summary| summary.to_string()).collect();
        expected.sort();
        self.run_until(|all| all.count(Counters::Stats, "jobs") >= expected.len() as u64 - PARCELS && all.is_idle())?;
        self.run_until(|all| all.count(Counters::Elements, "all/completed") >= PARCELS && all.is_idle())?;
        let found = self.instances();
        if found == expected { Ok(()) } else { Err(format!("found {found:?}, expected {expected:?}")) }
    }
}

fn run(seed: u64, planted: Option<Planted>) -> Result<Vec<Seen>, String> {
    let mut partitions = Partitions::new(seed, planted);
    let result = partitions.play();
    partitions.worlds.iter().for_each(Simulation::end);
    result.map(|()| partitions.worlds.iter().map(|each| each.world().seen.clone()).collect())
}

#[test]
fn each_forward_takes_effect_once_in_order_and_before_a_deadline_under_any_fault() {
    let seeds = crate::seeds(crate::depth::by_depth("0..15", "0..60"));
    let is_many = seeds.end - seeds.start >= 60;
    let runs = seeds.flat_map(|seed| run(seed, None).unwrap_or_else(|error| panic!("CORRELAY_SEEDS={seed}: {error}")));
    let seen: std::collections::BTreeSet<String> = runs.flat_map(Seen::into_keys).collect();
    for what in ["pack", "handover", "fault: Kill", "fault: BrokerKill", "fault: Freeze", "fault: LostReply"] {
        assert!(!is_many || seen.contains(what), "the seeds never got to {what}");
    }
}

#[test]
fn a_lost_pack_and_an_early_timer_are_caught() {
    for planted in [Planted::NoConfirms, Planted::TimersBeforeBacklog] {
        assert!((0..500).any(|seed| run(seed, Some(planted)).is_err()), "{planted:?} went unnoticed");
    }
}
