//! `correlay serve`: puts the store, the broker, the writer, the sources and the HTTP API together.

mod api;
mod log;
mod options;

pub use options::Args;

use crate::{
    amqp::{Address, Broker, BrokerFault, Names, Rabbit},
    files,
    manager::Manager,
    partition,
    runtime::{Config, Handle, SystemHost, Writer},
    sources::{self, Monitor, Readers},
    store::Fault,
};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::{
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};
use tokio::sync::oneshot;
use tracing::{info, warn};

const START_RETRY: Duration = Duration::from_millis(250);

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

    let for_readers = location.clone();
    let (handle, requests) = Handle::new(Box::new(move || for_readers.reader(0)));
    let rabbit = address.map(|address| {
        let handle = handle.clone();
        Rabbit::new(address, names, sources.broker.clone(), tokio::runtime::Handle::current(), move || handle.wake())
    });
    let deadline = Instant::now() + Duration::from_millis(args.start_timeout.unsigned_abs());
    let connect = async {
        let open = async || tokio::task::block_in_place(|| location.writer(0));
        let store =
            until_reached(deadline, open, |fault| matches!(fault, Fault::Unreachable(_))).await.into_diagnostic()?;
        if let Some(rabbit) = &rabbit {
            until_reached(
                deadline,
                async || rabbit.probe().await,
                |fault| matches!(fault, BrokerFault::Unreachable(_)),
            )
            .await?;
        }
        Ok::<_, miette::Report>(store)
    };
    let store = tokio::select! {
        store = connect => store?,
        () = &mut signal => return Ok(()),
    };

    let label = api::label(&listener);
    let config = Config { label, files, settings: args.behaviour.settings(), batch: args.batch, ..Config::default() };
    let broker = rabbit.map(|rabbit| Box::new(rabbit) as Box<dyn Broker>);
    let writer = Writer::new(config, store, broker, Box::new(SystemHost::default()), (handle.clone(), requests));
    let (finish, finished) = oneshot::channel();
    thread::Builder::new().name("writer".into()).spawn(move || finish.send(writer.run())).into_diagnostic()?;
    let monitor = Monitor::default();
    let readers = Readers::start(&sources, handle.clone(), &monitor).into_diagnostic()?;
    let manager = Manager::new(vec![handle.clone()], args.behaviour.settings(), monitor);
    let answering = tokio::spawn(api::serve(listener, manager, handle.clone()));

    tokio::select! {
        () = signal => info!("stopping"),
        () = handle.stopping() => {}
    }
    tokio::task::block_in_place(|| drop(readers));
    handle.stop();
    let (finished, _) = tokio::join!(finished, answering);
    Ok(finished.map_err(|_| miette!("the writer ended by a bug in Correlay"))??)
}

/// Services that are started together come up in any order, so one that cannot be reached gets some time.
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
                tokio::time::sleep(START_RETRY).await;
            }
            result => return result,
        }
    }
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
