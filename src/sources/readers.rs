//! The threads that read tables and folders.

use super::{
    Failure, Monitor, Sink, Sources, folder,
    relay::{Relay, Shared, TICK},
    status::Gauge,
    table,
};
use std::{
    io,
    sync::{Arc, atomic::Ordering, mpsc},
    thread,
    time::{Duration, Instant},
};

const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A reader that hangs on a database is left behind: its checkpoint makes that as safe as a crash.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

/// Reads for as long as it lives. Drop it before the sink stops, so that the last chunks are marked as done.
pub struct Readers {
    shared: Arc<Shared>,
    /// Disconnects when the last thread ends.
    running: mpsc::Receiver<()>,
}

impl Readers {
    /// How many there are for `sources`. They are numbered from 0.
    pub fn count(sources: &Sources) -> usize {
        sources.event_stores().len() + sources.folders.len()
    }

    pub fn start(sources: &Sources, sink: impl Sink + 'static, monitor: &Monitor) -> io::Result<Self> {
        let shared = Arc::new(Shared { sink: Box::new(sink), stopping: false.into(), owners: Default::default() });
        let (alive, running) = mpsc::channel();
        let readers = Self { shared, running };
        let stores = sources.event_stores();
        let first_folder = stores.len();
        for (number, (store, sources)) in stores.into_iter().enumerate() {
            let reader = table::Reader::new(store, &sources, monitor);
            readers.spawn(number, alive.clone(), reader.gauges(), move |relay| reader.run(relay))?;
        }
        for (number, source) in (first_folder..).zip(&sources.folders) {
            let mut reader = folder::Reader::new(source, monitor);
            readers.spawn(number, alive.clone(), vec![reader.gauge.clone()], move |relay| reader.run(relay))?;
        }
        Ok(readers)
    }

    fn spawn(
        &self,
        number: usize,
        alive: mpsc::Sender<()>,
        gauges: Vec<Gauge>,
        read: impl FnMut(&Relay) -> Result<(), Failure> + Send + 'static,
    ) -> io::Result<()> {
        let shared = self.shared.clone();
        let work = move || {
            supervise(&shared, number, &gauges, read);
            drop(alive);
        };
        thread::Builder::new().name("source".into()).spawn(work).map(drop)
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::Relaxed);
        let _ = self.running.recv_timeout(STOP_PATIENCE);
    }
}

/// Runs `read` whenever this worker is the writer, and again after each failure.
fn supervise(shared: &Shared, reader: usize, gauges: &[Gauge], mut read: impl FnMut(&Relay) -> Result<(), Failure>) {
    let mut pause = TICK;
    while !shared.stopping.load(Ordering::Relaxed) {
        let start = Instant::now();
        if let Some(relay) = shared.sink.term().map(|term| Relay { shared, term, reader })
            && let Err(Failure::Other(problem)) = read(&relay)
        {
            relay.caught_up();
            for gauge in gauges {
                gauge.update(|status| status.faults += 1);
                gauge.report(Some(problem.clone()));
            }
            pause = if start.elapsed() > LONGEST_RETRY { TICK } else { LONGEST_RETRY.min(pause * 2) };
            if relay.sleep(pause).is_ok() {
                continue;
            }
        }
        gauges.iter().for_each(Gauge::stand_by);
        thread::sleep(TICK);
    }
}
