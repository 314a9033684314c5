//! Deployments. The leading partition decides on them, and the others copy its catalog, so all number versions alike.

use super::{Catalog, Reply, Turn, hop::Cargo};
use crate::{
    engine::Version,
    files::SourceFile,
    state::{Cache, Patience, Seat, Tally, Totals, Transaction, names},
    store::{Entry, Fault, Reader},
};
use std::{fmt, sync::Arc};

/// Reads the other partitions. Only a deployment does.
#[derive(Clone)]
pub struct Neighbours(pub Arc<Open>);

type Open = dyn Fn(u32) -> Result<Box<dyn Reader>, Fault> + Send + Sync;

impl Default for Neighbours {
    fn default() -> Self {
        Self(Arc::new(|partition| Err(Fault::Unusable(format!("partition {partition} cannot be read from here")))))
    }
}

impl fmt::Debug for Neighbours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Neighbours")
    }
}

impl Neighbours {
    fn read<T>(&self, partition: u32, read: impl FnOnce(&mut Transaction) -> Result<T, Fault>) -> Result<T, Fault> {
        let (mut cache, mut reader) = (Cache::default(), self.0(partition)?);
        let mut store = Transaction::new(&mut cache, &mut *reader, Patience::Endless);
        let result = read(&mut store);
        store.check().and(result)
    }
}

/// Refuses a store that has another count of partitions. Tells whether it has one at all, which a new store has not.
pub fn check_count(reader: &mut dyn Reader, count: u32) -> Result<bool, Fault> {
    Totals::read(reader)?.map(|totals| check_totals(&totals, count)).transpose().map(|found| found.is_some())
}

fn check_totals(totals: &Totals, count: u32) -> Result<(), Fault> {
    let stored = totals.seat.count;
    match totals.resizing.map(|resizing| resizing.to) {
        Some(to) => Err(Fault::Unusable(format!(
            "the change from {stored} to {to} partitions is not finished: run `correlay resize {to}` again"
        ))),
        None if stored != count => Err(Fault::Unusable(format!(
            "the store's count of partitions is {stored}, and this worker's is {count}: start it with \
             `--partitions {stored}`, or stop all workers and run `correlay resize {count}`"
        ))),
        None => Ok(()),
    }
}

impl Turn<'_> {
    pub(super) fn deploy(&mut self, files: &[Arc<SourceFile>], at_start: bool) -> Reply {
        if at_start {
            self.take_seat();
        }
        if !self.state.totals.seat.leads() {
            self.follow_leader();
            return Reply::Deployed(Vec::new());
        }
        let (catalog, report) = match self.catalog.deploy(files, at_start) {
            Ok(deployed) => deployed,
            Err(problems) => return Reply::Refused(problems.to_string()),
        };
        if let Some(catalog) = catalog {
            if let Some(refusal) = self.stranding(&catalog) {
                return Reply::Refused(refusal);
            }
            catalog.save(&mut self.state.store, self.catalog.deployments(), files);
            self.install(catalog);
            self.state.totals.seat.others().for_each(|other| self.forward(other, &Cargo::Deployed));
            self.work();
        }
        Reply::Deployed(report)
    }

    /// A new store takes the worker's count of partitions, and any other must have it.
    fn take_seat(&mut self) {
        let seat = self.settings.seat;
        if self.state.store.bytes(&names::totals()).is_none() {
            self.state.totals.seat = seat;
        }
        self.state.store.unless_failed(check_totals(&self.state.totals, seat.count));
    }

    /// Catches up with the leader's deployments.
    pub(super) fn follow_leader(&mut self) {
        let (count, known) = (self.state.totals.seat.count, self.catalog.deployments());
        let newer = self.settings.neighbours.read(0, |leader| {
            let totals = leader.get_json(&names::totals());
            check_totals(&totals.ok_or_else(|| Fault::Unreachable("partition 0 has not started yet".into()))?, count)?;
            Ok(self.catalog.newer(leader)?.map(|catalog| (catalog.files(leader, known), catalog)))
        });
        if let Some((files, catalog)) = self.state.store.unless_failed(newer).flatten() {
            catalog.save(&mut self.state.store, known, &files);
            self.install(catalog);
            self.work();
        }
    }

    /// Makes a catalog with further deployments the present one.
    pub(super) fn install(&mut self, catalog: Catalog) {
        // A pack's header must count every deployment by which its items were routed.
        self.send_packs();
        let (versions, seat) = (catalog.versions.clone(), self.state.totals.seat);
        self.state.versions = versions.clone();
        let before = std::mem::replace(&mut self.catalog, Arc::new(catalog));
        self.ledger.show_all_counts();
        let known = before.versions.all().len();
        let mut changed = Vec::from_iter(moved(&before, &self.catalog, seat).chain(versions.since(known)).cloned());
        changed.retain(|version| versions.is_newest(version));
        changed.sort_by_key(|version| version.position);
        self.state.store.preload(changed.iter().map(|version| names::tally(&version.process.id)));
        for version in changed {
            self.schedule_starts(&version);
            if self.state.tally(&version).buffered > 0 && self.catalog.directory.has_new_events(&version, known) {
                self.agenda.covering = Some(Entry::default());
            }
        }
    }

    /// Why `next` cannot be deployed: it would leave instances or messages where nothing reaches them.
    fn stranding(&mut self, next: &Catalog) -> Option<String> {
        let (catalog, seat) = (self.catalog.clone(), self.state.totals.seat);
        for version in moved(&catalog, next, seat) {
            let (id, own) = (&version.process.id, self.state.tally(version));
            let (mut running, mut buffered, mut under_way) = (own.running.values().sum::<u64>(), own.buffered, false);
            for other in seat.others() {
                let found = self.settings.neighbours.read(other, |store| {
                    store.preload([names::tally(id), names::totals()]);
                    let tally: Tally = store.get(&names::tally(id)).unwrap_or_default();
                    Ok((tally, store.get_json::<Totals>(&names::totals()).unwrap_or_default()))
                });
                let (tally, mut totals) = self.state.store.unless_failed(found)?;
                running += tally.running.values().sum::<u64>();
                buffered += tally.buffered;
                under_way |= totals.stream(seat.index).received < self.state.totals.stream(other).needed;
            }
            let way_out = if running + buffered > 0 {
                format!(
                    "It has {running} running instances and {buffered} buffered messages: let them end, or deploy the \
                     new model under another process id"
                )
            } else if under_way {
                "Messages that may start it are on their way between partitions: try again in a quiet moment".into()
            } else {
                continue;
            };
            let (from, to) = (describe(&catalog, version, seat), describe(next, version, seat));
            return Some(format!(
                "this would change the placement of `{id}`. It is {from}, and would be {to}. {way_out}"
            ));
        }
        None
    }
}

/// The processes that `after`, the successor of `before`, places elsewhere, each as its newest version in `before`.
fn moved<'a>(before: &'a Catalog, after: &'a Catalog, seat: Seat) -> impl Iterator<Item = &'a Arc<Version>> {
    let home = move |catalog: &Catalog, version| catalog.placement.of(version).partition(seat);
    let known = after.placement.touched.iter().map(|position| &after.versions.newest_at(*position).process.id);
    let known = known.filter_map(|id| before.versions.newest(id));
    known.filter(move |version| !seat.is_alone() && home(before, version) != home(after, version))
}

fn describe(catalog: &Catalog, version: &Version, seat: Seat) -> String {
    match catalog.placement.of(version) {
        super::Place::ByTag => "spread by tag".into(),
        super::Place::Whole { home, because } => format!("whole in partition {}, because {because}", seat.of_tag(home)),
    }
}
