//! `correlay serve`: puts the store, the broker, the writers, the sources and the HTTP API together.

mod api;
mod log;
mod options;
mod writers;

pub use options::{Args, Storage, partition_count};

use crate::{
    amqp::{Address, Names},
    files,
    manager::Manager,
    partition,
    runtime::Config,
    sources::{self, Monitor, Readers},
};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::{
    process::ExitCode,
    time::{Duration, Instant},
};
use tracing::info;
use writers::{Plan, Writers};

pub fn run(args: Args) -> Result<ExitCode> {
    args.log.start();
    let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
    let result = runtime.block_on(serve(args));
    // A connection that hangs must not keep the process.
    runtime.shutdown_background();
    result.map(|()| ExitCode::SUCCESS)
}

async fn serve(args: Args) -> Result<()> {
    let mut signal = std::pin::pin!(stop_signal().into_diagnostic()?);
    let files = files::collect(&args.models)?;
    partition::validate(&files)?;
    let sources = sources::load(&files)?.resolved()?;
    let names = Names::new(&args.namespace).map_err(|problem| miette!(problem))?;
    let address = args.amqp.as_deref().map(Address::parse).transpose().map_err(|problem| miette!(problem))?;
    let location = args.storage.location(&args.namespace).into_diagnostic()?;
    if address.is_none() && !sources.broker.is_empty() {
        bail!(help = "give its URL with --amqp", "a source names an exchange or a queue, but there is no RabbitMQ");
    }
    let listener = args.http.bind()?;
    info!(version = env!("CARGO_PKG_VERSION"), namespace = args.namespace, store = %location, "starting");

    let label = api::label(&listener);
    let config = Config { label, files, settings: args.behaviour.settings(), batch: args.batch, ..Config::default() };
    let (count, drains) = (args.partitions, args.drain);
    let plan = Plan { count, location, address, names, sources: sources.broker.clone(), drains, config };
    let deadline = Instant::now() + Duration::from_millis(args.start_timeout.unsigned_abs());
    let writers = tokio::select! {
        writers = Writers::start(plan, deadline) => writers?,
        () = &mut signal => return Ok(()),
    };

    // Tables and folders are read where the first partition is, whose commits hold their checkpoints.
    let (leader, monitor) = (writers.handles[0].clone(), Monitor::default());
    let readers =
        (!drains).then(|| Readers::start(&sources, leader.clone(), &monitor)).transpose().into_diagnostic()?;
    let (manager, mut answering) = (Manager::new(writers.handles.clone(), args.behaviour.settings(), monitor), None);
    let serving = async {
        writers.deploy().await?;
        answering = (!drains).then(|| tokio::spawn(api::serve(listener, manager, leader)));
        writers.ended().await;
        Ok::<_, miette::Report>(())
    };
    let served = tokio::select! {
        () = signal => { info!("stopping"); Ok(()) }
        served = serving => served,
    };
    tokio::task::block_in_place(|| drop(readers));
    let (stopped, _) = tokio::join!(writers.stop(), futures_util::future::OptionFuture::from(answering));
    stopped.and(served)
}

/// Listens from now on, so that a signal during the start is a clean stop too.
#[cfg(unix)]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
