//! One workload, from a fresh namespace to its removal.

use super::{
    Measurement, Plan, Size, Workload,
    models::JOB_TYPE,
    worker::Worker,
    workloads::{Goal, Messages},
};
use crate::{
    amqp::{Address, BrokerFault, Client, Names, Sandbox},
    store::{Counters, Location, Reader, redis},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure, miette};
use std::{
    env, fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use tokio::{task::JoinSet, time::sleep};

/// How long the counters may stand still.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(5);
/// The publisher waits for confirms in rounds of this many bytes, with a few rounds under way.
const ROUND_BYTES: usize = 150_000;
const ROUNDS: usize = 4;

/// Plays the workload, unless `interrupt` comes first. The namespace is removed however that ends.
pub async fn measure(
    plan: &Plan,
    workload: &Workload,
    progress: &ProgressBar,
    interrupt: impl Future<Output = ()>,
) -> Result<Measurement> {
    let namespace = format!("correlay-bench-{:08x}", uuid::Uuid::new_v4().as_fields().0);
    let names = Names::new(&namespace).map_err(|problem| miette!(problem))?;
    let address = Address::parse(&plan.amqp).map_err(|problem| miette!(problem))?;
    let location = Location::redis(&plan.redis, &namespace, redis::Options::default()).into_diagnostic()?;
    let shrink = |amount: u64| amount.div_ceil(workload.weight);
    let mut trial = Trial {
        plan,
        workload,
        size: Size { count: shrink(plan.size.count), waiting: shrink(plan.size.waiting) },
        progress,
        reader: location.reader(0).into_diagnostic()?,
        sandbox: Sandbox::connect(&address, names.clone()).await?,
        folder: env::temp_dir().join(&namespace),
        location,
        address,
        names,
        worker: None,
        worker_peak_bytes: None,
        clients: JoinSet::new(),
    };
    let result = tokio::select! {
        biased;
        () = interrupt => Err(miette!("interrupted")),
        result = trial.play() => result,
    };
    let removed = trial.remove().await.wrap_err_with(|| {
        format!("remove what is left: the queues and exchanges `{namespace}.*`, and the keys `{{{namespace}:0}}:*`")
    });
    match (result, removed) {
        (Err(error), Err(left)) => Err(left.wrap_err(error)),
        (result, removed) => removed.and(result),
    }
}

struct Trial<'a> {
    plan: &'a Plan,
    workload: &'a Workload,
    size: Size,
    progress: &'a ProgressBar,
    address: Address,
    names: Names,
    sandbox: Sandbox,
    location: Location,
    reader: Box<dyn Reader>,
    /// Holds the models and the worker's log.
    folder: PathBuf,
    worker: Option<Worker>,
    worker_peak_bytes: Option<u64>,
    /// The publisher and the jobs' worker.
    clients: JoinSet<Result<(), BrokerFault>>,
}

impl Trial<'_> {
    async fn play(&mut self) -> Result<Measurement> {
        let Workload { name, timed, goal, outcomes, prepared, has_jobs, .. } = *self.workload;
        let redis_bytes_per_instance = self.prepare().await?;
        if !self.plan.live {
            self.publish_backlog(timed).await?;
        }
        if has_jobs {
            self.clients.spawn(Sandbox::connect(&self.address, self.names.clone()).await?.complete_jobs(JOB_TYPE));
        }
        self.start_worker().await?;

        let (start, dead_before, cpu_before) = (Instant::now(), self.counter("dead")?, self.cpu_seconds());
        if self.plan.live {
            self.clients.spawn(self.publisher(timed, ProgressBar::hidden()));
        }
        self.reach("measuring", goal.0, goal.1(self.size)).await?;
        let (seconds, cpu, dead) = (start.elapsed().as_secs_f64(), self.cpu_seconds(), self.counter("dead")?);

        let sent = self.total(prepared) + self.total(timed);
        self.stop_worker().await?;
        for (counter, expected) in self.values(outcomes).chain(self.values(&[goal])).chain([("received", sent)]) {
            let found = self.counter(counter)?;
            ensure!(found == expected, "the outcomes are wrong: `{counter}` is {found}, and should be {expected}");
        }
        let count = self.total(timed).max(goal.1(self.size));
        let [worker_micros, redis_micros] = [0, 1].map(|of| Some((cpu[of]? - cpu_before[of]?) * 1e6 / count as f64));
        Ok(Measurement {
            workload: name,
            count,
            seconds,
            per_second: count as f64 / seconds,
            ratio: None,
            worker_micros,
            redis_micros,
            worker_peak_bytes: self.worker_peak_bytes,
            redis_bytes_per_instance,
            dead: dead - dead_before,
        })
    }

    /// Leaves the worker stopped. Gives Redis's bytes for each instance, if instances are all that was prepared.
    async fn prepare(&mut self) -> Result<Option<u64>> {
        let Workload { prepared, ready, .. } = *self.workload;
        self.show("deploying", 0);
        write_models(self.workload, &self.folder).into_diagnostic().wrap_err("the models cannot be written")?;
        self.start_worker().await?;
        let total = self.total(prepared);
        self.stop_worker().await?;
        if total == 0 {
            return Ok(None);
        }
        let before = self.location.usage();
        self.publish_backlog(prepared).await?;
        self.start_worker().await?;
        for (counter, value) in [("received", total)].into_iter().chain(self.values(ready.as_slice())) {
            self.reach("preparing", counter, value).await?;
        }
        self.stop_worker().await?;
        let [Messages(_, order)] = prepared else { return Ok(None) };
        let grown = before.zip(self.location.usage()).map(|(before, after)| after.bytes.saturating_sub(before.bytes));
        let variables: u64 = (0..total).map(|id| order(id).body().len() as u64).sum();
        Ok(grown.filter(|_| total > 1).map(|bytes| bytes.saturating_sub(variables) / total))
    }

    /// Returns once it consumes.
    async fn start_worker(&mut self) -> Result<()> {
        let worker = self.worker.insert(Worker::start(self.plan, self.names.namespace(), &self.folder)?);
        let start = Instant::now();
        while !self.sandbox.is_served().await? {
            worker.check()?;
            ensure!(start.elapsed() < PATIENCE, "the worker does not begin to consume{}", worker.complaints());
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn stop_worker(&mut self) -> Result<()> {
        let Some(worker) = self.worker.take() else { return Ok(()) };
        self.worker_peak_bytes = self.worker_peak_bytes.max(worker.peak_bytes());
        worker.stop().await?;
        while self.sandbox.is_served().await? {
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn publish_backlog(&self, messages: &'static [Messages]) -> Result<()> {
        self.show("publishing", self.total(messages));
        Ok(self.publisher(messages, self.progress.clone()).await?)
    }

    /// Publishes each kind of message in turn, for orders in a scattered order.
    fn publisher(
        &self,
        messages: &'static [Messages],
        progress: ProgressBar,
    ) -> impl Future<Output = Result<(), BrokerFault>> + use<> {
        const LARGE_PRIME: u64 = 2_147_483_647;
        let (address, names, size) = (self.address.clone(), self.names.clone(), self.size);
        async move {
            let client = Client::connect(&address, names).await?;
            for &Messages(amount, make) in messages {
                let (amount, round) = (amount(size), ROUND_BYTES.div_ceil(make(0).body().len()));
                let orders = stream::iter(0..amount).map(|place| place * LARGE_PRIME % amount.max(size.waiting));
                let (client, progress) = (&client, &progress);
                let publish = |round: Vec<_>| async move {
                    client.publish(&round).await.map(|()| progress.inc(round.len() as u64))
                };
                orders.map(make).chunks(round).map(Ok).try_for_each_concurrent(ROUNDS, publish).await?;
            }
            client.close().await
        }
    }

    /// Waits until the counter has at least this value.
    async fn reach(&mut self, stage: &str, counter: &str, value: u64) -> Result<()> {
        self.show(stage, value);
        let (mut last, mut moved) = (None, Instant::now());
        loop {
            let now = self.counter(counter)?;
            if now >= value {
                return Ok(());
            }
            self.progress.set_position(now);
            while let Some(ended) = self.clients.try_join_next() {
                ended.into_diagnostic()??;
            }
            self.worker.as_mut().map(Worker::check).transpose()?;
            if moved.elapsed() > PATIENCE {
                let so_far = Some((now, self.counter("received")?));
                if std::mem::replace(&mut last, so_far) == so_far {
                    let complaints = self.worker.as_ref().map(Worker::complaints).unwrap_or_default();
                    bail!("`{counter}` stands still at {now} of {value}{complaints}");
                }
                moved = Instant::now();
            }
            sleep(POLL).await;
        }
    }

    fn counter(&mut self, name: &str) -> Result<u64> {
        let group = if name.contains('/') { Counters::Elements } else { Counters::Stats };
        let counters = self.reader.counters(group).into_diagnostic()?;
        Ok(counters.iter().find(|(found, _)| found == name).map_or(0, |(_, value)| value.unsigned_abs()))
    }

    /// Of the worker, and of Redis.
    fn cpu_seconds(&self) -> [Option<f64>; 2] {
        [self.worker.as_ref().and_then(Worker::cpu_seconds), self.location.usage().map(|usage| usage.cpu_seconds)]
    }

    fn total(&self, messages: &[Messages]) -> u64 {
        messages.iter().map(|Messages(amount, _)| amount(self.size)).sum()
    }

    fn values<'g>(&self, goals: &'g [Goal]) -> impl Iterator<Item = (&'static str, u64)> + use<'g> {
        let size = self.size;
        goals.iter().map(move |(counter, amount)| (*counter, amount(size)))
    }

    fn show(&self, stage: &str, length: u64) {
        self.progress.set_message(format!("{}: {stage}", self.workload.name));
        self.progress.set_length(length);
        self.progress.set_position(0);
    }

    /// Tries each place, even if another fails.
    async fn remove(mut self) -> Result<()> {
        self.show("cleaning up", 0);
        self.clients.shutdown().await;
        self.worker = None;
        fs::remove_dir_all(&self.folder).ok();
        let erased = self.location.erase(0).into_diagnostic();
        // The old connection may be what failed.
        Sandbox::connect(&self.address, self.names).await?.remove(&[JOB_TYPE]).await?;
        erased
    }
}

fn write_models(workload: &Workload, folder: &Path) -> std::io::Result<()> {
    fs::create_dir(folder)?;
    if let Some(rules) = workload.rules {
        fs::write(folder.join("order.rules.yaml"), rules())?;
    }
    let mut models = (workload.models)().into_iter().enumerate();
    models.try_for_each(|(number, model)| fs::write(folder.join(format!("{number}.bpmn")), model.bpmn()))
}
