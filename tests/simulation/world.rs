//! The clock and the workers, and the scheduler that picks by the seed who moves next.

use crate::{
    Seen,
    broker::{Rabbit, SimulatedBroker},
    clients::Clients,
    faults::{Call, Fate, Mishap, Planted},
    store::{Database, SimulatedStore},
    workload::{self, Theme},
};
use correlay::{
    Millis,
    partition::Settings,
    runtime::{Config, Handle, Host, Next, Writer},
};
use fastrand::Rng;
use futures_util::FutureExt;
use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard},
};
use uuid::Uuid;

/// A run is going nowhere if it takes more moves than this, or if nothing happens for this long.
const MOST_MOVES: u32 = 50_000;
const LONGEST_LULL: Millis = 60_000;
/// How long nothing must happen for a run to be over.
const CALM: Millis = 1000;

pub struct World {
    pub random: Rng,
    /// The steady clock, which rules leases and every wait.
    pub steady: Millis,
    /// The time of day. It moves only between rounds, so that faults cannot shift what is due when.
    pub wall: Millis,
    pub theme: &'static Theme,
    pub config: Config,
    pub fate: Fate,
    pub planted: Option<Planted>,
    pub rabbit: Rabbit,
    pub database: Database,
    pub clients: Clients,
    pub workers: Vec<Worker>,
    pub seen: Seen,
    /// When something was last committed, connected or delivered, or went wrong.
    pub active_at: Millis,
    violation: Option<String>,
    moves: u32,
    traced: bool,
}

#[derive(Default)]
pub struct Worker {
    /// Present while its process runs.
    pub handle: Option<Handle>,
    /// Taken out during a step.
    writer: Option<Box<Writer>>,
    is_stepping: bool,
    is_woken: bool,
    wake_at: Millis,
}

enum Move {
    Worker(usize),
    Connection(usize),
    LateRequest,
    Clients,
}

/// A handle on the world, for the simulated parts of each writer.
#[derive(Clone)]
pub struct Simulation(Arc<Mutex<World>>);

impl Simulation {
    pub fn new(seed: u64, planted: Option<Planted>, traced: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let theme = Theme::draw(&mut random);
        let settings = Settings {
            slice: if random.bool() { random.usize(1..12) } else { 10_000 },
            cache_bytes: if random.u8(..4) == 0 { 0 } else { 1 << 20 },
            milestones: theme.milestones(&mut random),
            ..Settings::default()
        };
        let config = Config { files: theme.files.clone(), settings, batch: random.usize(1..16), ..Config::default() };
        Self(Arc::new(Mutex::new(World {
            steady: 0,
            wall: workload::START,
            theme,
            config,
            fate: Fate::draw(&mut random),
            planted,
            rabbit: Rabbit::new(1 + usize::from(random.u8(..4) == 0), random.u16(2..30)),
            database: Database::default(),
            clients: Clients::new(random.usize(3..8)),
            workers: (0..random.usize(1..4)).map(|_| Worker::default()).collect(),
            seen: Seen::new(),
            active_at: 0,
            violation: None,
            moves: 0,
            traced,
            random,
        })))
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Runs until the clients have sent everything and all has come to rest.
    pub fn run(&self) -> Result<(), String> {
        while !self.world().is_over() {
            self.advance(Millis::MAX);
        }
        self.end();
        self.world().violation.take().map_or(Ok(()), Err)
    }

    /// For a world that is one of several, and may wait long for the others.
    pub fn make_a_move(&self) -> Result<(), String> {
        let now = self.world().steady;
        self.world().active_at = now;
        self.advance(now + CALM);
        self.world().violation.take().map_or(Ok(()), Err)
    }

    /// The writers hold the world, and lock it when they are dropped.
    pub fn end(&self) {
        let workers = self.world().workers.iter_mut().map(|worker| worker.writer.take()).collect::<Vec<_>>();
        drop(workers);
    }

    /// Comes before each call that `worker` makes to the store or the broker. Gives the world, unless the worker is
    /// dead, and the mishap that struck.
    pub fn call(&self, worker: usize, call: Call) -> Option<(MutexGuard<'_, World>, Option<Mishap>)> {
        let mut guard = self.world();
        let world = &mut *guard;
        world.workers[worker].handle.as_ref()?;
        let mishap = world.fate.strike(&mut world.random, call);
        if let Some(mishap) = mishap {
            world.note(format_args!("fault: {mishap:?}"));
            world.active_at = world.steady;
            world.suffer(worker, mishap);
        }
        if mishap == Some(Mishap::Freeze) {
            let until = world.steady + world.random.i64(1..20_000);
            world.silence_connections(worker, until);
            drop(guard);
            // The rest of the world goes on inside this call.
            while self.world().lasts_until(until) {
                self.advance(until);
            }
            guard = self.world();
            // The worker has yet to find out what happened meanwhile, so the run is not over.
            guard.active_at = guard.steady;
        }
        guard.workers[worker].handle.is_some().then_some((guard, mishap))
    }

    /// Makes one move, or else moves the clock, but not past `limit`.
    fn advance(&self, limit: Millis) {
        let mut world = self.world();
        match world.pick(limit) {
            None => {}
            Some(Move::Connection(connection)) => world.serve_connection(connection),
            Some(Move::LateRequest) => world.land_late_request(),
            Some(Move::Clients) => world.move_clients(),
            Some(Move::Worker(worker)) => {
                drop(world);
                self.step(worker);
            }
        }
    }

    fn step(&self, number: usize) {
        let running = {
            let worker = &mut self.world().workers[number];
            (worker.is_stepping, worker.is_woken) = (true, false);
            worker.writer.take().map(|writer| (writer, worker.handle.is_some()))
        };
        let (mut writer, is_alive) = running.unwrap_or_else(|| (self.start(number), true));
        let next = if is_alive { writer.step() } else { Ok(Next::Stopped) };
        let mut guard = self.world();
        let world = &mut *guard;
        let next = next.unwrap_or_else(|fatal| {
            world.violate(format!("a worker gave up: {fatal}"));
            Next::Stopped
        });
        let worker = &mut world.workers[number];
        worker.is_stepping = false;
        match if worker.handle.is_some() { next } else { Next::Stopped } {
            Next::Now => (worker.writer, worker.wake_at) = (Some(writer), world.steady),
            Next::Sleep(time) => (worker.writer, worker.wake_at) = (Some(writer), world.steady + time),
            Next::Stopped => {
                (worker.handle, worker.is_woken) = (None, false);
                worker.wake_at = world.steady + world.random.i64(0..3000);
                world.trace(format_args!("worker {number} has ended"));
                drop(guard);
                drop(writer);
            }
        }
    }

    fn start(&self, worker: usize) -> Box<Writer> {
        let (config, memory) = {
            let world = self.world();
            (world.config.clone(), world.database.memory.clone())
        };
        let (handle, requests) = Handle::new(Box::new(move || Ok(Box::new(memory.clone()))));
        self.world().workers[worker].handle = Some(handle.clone());
        let store = Box::new(SimulatedStore { simulation: self.clone(), worker });
        let broker = Box::new(SimulatedBroker { simulation: self.clone(), worker });
        Box::new(Writer::new(config, store, Some(broker), Box::new(self.clone()), (handle, requests)))
    }
}

impl Host for Simulation {
    fn now(&self) -> Millis {
        self.world().wall
    }

    fn steady(&self) -> Millis {
        self.world().steady
    }

    fn new_id(&mut self) -> Uuid {
        Uuid::from_u128(self.world().random.u128(..))
    }
}

impl World {
    pub fn trace(&self, what: fmt::Arguments) {
        if self.traced {
            println!("{:>7} ms  {what}", self.steady);
        }
    }

    /// Traces something of interest, and counts it.
    pub fn note(&mut self, what: fmt::Arguments) {
        self.trace(what);
        *self.seen.entry(what.to_string()).or_default() += 1;
    }

    /// Fails the run. A panic would not do, since the writer catches those.
    pub fn violate(&mut self, what: String) {
        self.violation.get_or_insert(what);
    }

    pub fn wake(&mut self, worker: usize) {
        let worker = &mut self.workers[worker];
        worker.is_woken = worker.handle.is_some();
    }

    pub fn kill(&mut self, worker: usize) {
        self.wake(worker);
        self.workers[worker].handle = None;
    }

    /// Pauses or resumes intake through this worker, without waiting for the answer.
    pub fn set_paused(&mut self, worker: usize, paused: bool) {
        self.workers[worker].handle.as_ref().map(|handle| handle.set_paused(paused).now_or_never());
        self.wake(worker);
    }

    fn suffer(&mut self, worker: usize, mishap: Mishap) {
        // Both short and long against the lease.
        let longest = if self.random.bool() { 300 } else { 12_000 };
        let until = self.steady + self.random.i64(1..longest);
        match mishap {
            Mishap::CleanRestart => {
                self.workers[worker].handle.iter().for_each(Handle::stop);
                self.wake(worker);
            }
            Mishap::Pause => self.set_paused(worker, true),
            Mishap::Kill => self.kill(worker),
            Mishap::PowerCut => {
                self.silence_connections(worker, Millis::MAX);
                self.kill(worker);
            }
            Mishap::BrokerKill => self.kill_broker(until),
            Mishap::BrokerStall => self.rabbit.stalled_until = until,
            Mishap::ConnectionCut => self.cut_connections(worker),
            Mishap::StoreOutage => self.database.down_until = until,
            Mishap::StoreFull => self.database.full_until = until,
            // These are for the call itself to act out.
            Mishap::Freeze | Mishap::LostReply | Mishap::LateRequest => {}
        }
    }

    fn pick(&mut self, limit: Millis) -> Option<Move> {
        self.moves += 1;
        if self.moves > MOST_MOVES || self.steady > self.active_at + LONGEST_LULL {
            self.violate("the work is never finished: a message is lost, or the workers are stuck".into());
        }
        let workers = self.workers.iter().enumerate().filter(|(_, worker)| !worker.is_stepping);
        let moves = workers
            .map(|(number, worker)| (if worker.is_woken { 0 } else { worker.wake_at }, Move::Worker(number)))
            .chain(self.rabbit.turns().map(|(at, connection)| (at, Move::Connection(connection))))
            .chain(self.database.next_landing().map(|at| (at, Move::LateRequest)))
            .chain([(self.clients.wake_at, Move::Clients)]);
        let (mut picked, mut ready, mut next) = (None, 0, limit);
        for (at, candidate) in moves {
            next = next.min(at);
            if at <= self.steady {
                ready += 1;
                picked = if self.random.u32(..ready) == 0 { Some(candidate) } else { picked };
            }
        }
        self.steady = if picked.is_some() { self.steady + i64::from(self.random.u8(..4) == 0) } else { next };
        self.database.memory.set_time(self.steady);
        picked
    }

    fn lasts_until(&self, time: Millis) -> bool {
        self.steady < time && self.violation.is_none()
    }

    fn is_over(&mut self) -> bool {
        let is_serving = |handle: &Handle| {
            let status = handle.status();
            status.connected == Some(true) && !status.paused && status.store_trouble.is_none() && !handle.is_stopping()
        };
        self.violation.is_some()
            || (self.clients.are_done()
                && self.steady > self.active_at.max(self.database.down_until).max(self.database.full_until) + CALM
                && self.rabbit.is_idle()
                && self.workers.iter().filter_map(|worker| worker.handle.as_ref()).any(is_serving)
                && self.database.has_published_all())
    }
}
