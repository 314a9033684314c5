//! A writer for each partition, each on a thread of its own, and the crew that they belong to.

use super::Plan;
use crate::{
    amqp::{Broker, BrokerFault, Intake, Rabbit},
    partition::{self, Command, Input, Neighbours, Reply, Settings},
    runtime::{self, Config, Courier, Crew, Fatal, Handle, SystemHost, Writer},
    sources::Readers,
    state::{Seat, Totals},
    store::Fault,
};
use futures_util::future::{join_all, select_all};
use miette::{IntoDiagnostic, Result, miette};
use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tokio::{sync::oneshot, task::block_in_place};
use tracing::{Span, info, info_span, warn};

const RETRY: Duration = Duration::from_millis(250);

pub struct Writers {
    /// By partition; never empty.
    pub handles: Vec<Handle>,
    threads: Vec<oneshot::Receiver<Result<(), Fatal>>>,
    plan: Plan,
}

impl Writers {
    /// Services that cannot be reached are tried again until `deadline`.
    pub async fn start(plan: Plan, deadline: Instant) -> Result<Self> {
        let Plan { count, ref location, ref address, ref names, .. } = plan;
        let may_pass = |fault: &Fault| matches!(fault, Fault::Unreachable(_));
        // The count is checked before any other partition is opened, which would leave a file behind.
        let open = async || {
            block_in_place(|| {
                let mut leader = location.writer(0)?;
                partition::check_count(&mut *leader, count)?;
                let totals = Totals::read(&mut *leader)?.unwrap_or_default();
                let stores = [Ok(leader)].into_iter().chain((1..count).map(|partition| location.writer(partition)));
                Ok((totals.most_partitions, stores.collect::<Result<Vec<_>, Fault>>()?))
            })
        };
        let (most_partitions, stores) = until_reached(deadline, open, may_pass).await.into_diagnostic()?;

        let for_readers = location.clone();
        let neighbours = Neighbours(Arc::new(move |partition| for_readers.reader(partition)));
        let handle = |partition| {
            let open = neighbours.0.clone();
            Handle::new(Box::new(move || open(partition)))
        };
        let (handles, requests): (Vec<_>, Vec<_>) = (0..count).map(handle).unzip();
        let rabbit = |index: u32| {
            let (seat, handle) = (Seat { index, count }, handles[index as usize].clone());
            let intake = Intake { seat, most_partitions, sources: plan.sources.broker.clone(), drains: plan.drains };
            let runtime = tokio::runtime::Handle::current();
            Some(Rabbit::new(address.clone()?, names.clone(), intake, runtime, move || handle.wake()))
        };
        if let Some(leader) = rabbit(0) {
            let may_pass = |fault: &BrokerFault| matches!(fault, BrokerFault::Unreachable(_));
            until_reached(deadline, async || leader.probe().await, may_pass).await?;
        }

        let mut threads = Vec::new();
        if count > 1 {
            let join =
                async || block_in_place(|| Crew::join(&handles, location, address.clone().zip(Some(names.clone()))));
            let crew = until_reached(deadline, join, may_pass).await.into_diagnostic()?;
            let (lease, leader) = (Duration::from_millis(plan.config.lease.unsigned_abs()), handles[0].clone());
            threads.push(spawn("crew".into(), Span::none(), move || crew.run(lease).inspect_err(|_| leader.stop()))?);
        }
        for (index, (store, requests)) in (0..).zip(stores.into_iter().zip(requests)) {
            let courier = || Courier::new(&handles, index as usize, tokio::runtime::Handle::current());
            let broker = match rabbit(index) {
                Some(rabbit) => Some(Box::new(rabbit) as Box<dyn Broker>),
                None => (count > 1).then(|| Box::new(courier()) as Box<dyn Broker>),
            };
            let seat = Seat { index, count };
            let settings = Settings { seat, neighbours: neighbours.clone(), ..plan.config.settings.clone() };
            let readers = if seat.leads() && !plan.drains { Readers::count(&plan.sources) } else { 0 };
            let (config, host) = (Config { settings, readers, ..plan.config.clone() }, Box::new(SystemHost::default()));
            let writer = Writer::new(config, store, broker, host, (handles[index as usize].clone(), requests));
            let span = if count > 1 { info_span!("partition", number = index) } else { Span::none() };
            threads.push(spawn(format!("writer-{index}"), span, move || writer.run())?);
        }
        Ok(Self { handles, threads, plan })
    }

    /// Runs `work` on a thread of its own, which the stop waits for.
    pub fn beside(&mut self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let work = move || {
            work();
            Ok(())
        };
        self.threads.push(spawn(name.into(), Span::none(), work)?);
        Ok(())
    }

    /// A writer deploys when it takes the lease. But one of several workers may never lead, and yet its models count.
    pub async fn deploy(&self) -> Result<()> {
        let deploy = Input::Command(Command::Deploy { files: self.plan.config.files.clone(), at_start: true });
        for handle in self.handles.iter().filter(|_| self.plan.count > 1) {
            match handle.submit_async(vec![deploy.clone()].into()).await.as_deref() {
                Ok([Reply::Refused(reason)]) => return Err(miette!("the models cannot be deployed: {reason}")),
                Ok(_) => {}
                Err(error) => {
                    warn!("this worker's models may not be deployed yet: {error}");
                    break;
                }
            }
        }
        Ok(())
    }

    pub async fn ended(&self) {
        tokio::select! {
            _ = select_all(self.handles.iter().map(|handle| Box::pin(handle.stopping()))) => {}
            () = self.drained(), if self.plan.drains => info!("nothing is on its way any more"),
        }
    }

    async fn drained(&self) {
        let under_way = || {
            let readers = self.handles.iter().map(Handle::reader).collect::<Result<Vec<_>, _>>();
            runtime::under_way(&mut readers?, &self.plan.names)
        };
        while !matches!(block_in_place(under_way), Ok(None)) {
            tokio::time::sleep(RETRY).await;
        }
    }

    pub async fn stop(self) -> Result<()> {
        self.handles.iter().for_each(Handle::stop);
        let results = join_all(self.threads).await.into_iter();
        results
            .into_iter()
            .try_for_each(|result| Ok(result.map_err(|_| miette!("a writer ended by a bug in Correlay"))??))
    }
}

fn spawn(
    name: String,
    span: Span,
    work: impl FnOnce() -> Result<(), Fatal> + Send + 'static,
) -> Result<oneshot::Receiver<Result<(), Fatal>>> {
    let (finish, finished) = oneshot::channel();
    thread::Builder::new().name(name).spawn(move || finish.send(span.in_scope(work))).into_diagnostic()?;
    Ok(finished)
}

async fn until_reached<T, E: std::fmt::Display>(
    deadline: Instant,
    attempt: impl AsyncFn() -> Result<T, E>,
    may_pass: impl Fn(&E) -> bool,
) -> Result<T, E> {
    let mut has_warned = false;
    loop {
        match attempt().await {
            Err(fault) if may_pass(&fault) && Instant::now() < deadline => {
                if !std::mem::replace(&mut has_warned, true) {
                    warn!("{fault}; trying again until the --start-timeout");
                }
                tokio::time::sleep(RETRY).await;
            }
            result => return result,
        }
    }
}
