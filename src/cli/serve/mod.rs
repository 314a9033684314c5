//! `correlay serve`: a server with its HTTP side, its log and its signals.

mod api;
mod log;
mod options;

pub use options::{Args, Storage, partition_count};

use crate::server::{Plan, Server};
use miette::{IntoDiagnostic, Result};
use std::{process::ExitCode, time::Duration};
use tracing::info;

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
    let location = args.storage.location(&args.namespace).into_diagnostic()?;
    let mut plan = Plan::load(&args.models, &args.namespace, args.amqp.as_deref(), location)?;
    let listener = args.http.bind()?;
    (plan.count, plan.drains) = (args.partitions, args.drain);
    (plan.config.label, plan.config.settings, plan.config.batch) =
        (api::label(&listener), args.behaviour.settings(), args.batch);
    let server = tokio::select! {
        server = Server::start(plan, Duration::from_millis(args.start_timeout.unsigned_abs())) => server?,
        () = &mut signal => return Ok(()),
    };

    let mut answering = None;
    let serving = async {
        server.deployed().await?;
        let answer = || tokio::spawn(api::serve(listener, server.manager.clone(), server.leader().clone()));
        answering = (!args.drain).then(answer);
        server.ended().await;
        Ok::<_, miette::Report>(())
    };
    let served = tokio::select! {
        () = signal => { info!("stopping"); Ok(()) }
        served = serving => served,
    };
    let (stopped, _) = tokio::join!(server.stop(), futures_util::future::OptionFuture::from(answering));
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
