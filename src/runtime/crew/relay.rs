//! Takes a submission to whichever worker owns its partition, and waits out a handover.

use super::Shares;
use crate::{
    amqp::{CallError, Switchboard},
    partition::Input,
    runtime::{
        Handle, SubmitError,
        request::{Note, Outcome, answered},
    },
};
use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};
use uuid::Uuid;

/// Long enough for the lease of a worker that has died to lapse.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(50);

#[derive(Serialize, Deserialize)]
struct Call {
    partition: usize,
    inputs: Vec<Input>,
    note: Option<Note>,
}

#[derive(Clone)]
pub(in crate::runtime) struct Relay {
    worker: Uuid,
    shares: watch::Receiver<Shares>,
    switchboard: Option<Switchboard>,
    runtime: tokio::runtime::Handle,
}

impl Relay {
    pub(super) fn install(
        handles: &[Handle],
        worker: Uuid,
        shares: watch::Receiver<Shares>,
        switchboard: Option<Switchboard>,
    ) {
        if let Some(switchboard) = switchboard.clone() {
            let handles = handles.to_vec();
            tokio::spawn(switchboard.listen(move |body| answer(&handles, &body).boxed()));
        }
        let relay = Self { worker, shares, switchboard, runtime: tokio::runtime::Handle::current() };
        handles.iter().enumerate().for_each(|(partition, handle)| handle.set_relay(relay.clone(), partition));
    }

    pub fn send(
        &self,
        own: Handle,
        partition: usize,
        inputs: Vec<Input>,
        note: Option<Note>,
    ) -> oneshot::Receiver<Outcome> {
        let (relay, (answer, answered)) = (self.clone(), oneshot::channel());
        self.runtime.spawn(async move { answer.send(relay.deliver(&own, Call { partition, inputs, note }).await) });
        answered
    }

    /// Tries again only after an answer which says that nothing took effect.
    async fn deliver(&self, own: &Handle, call: Call) -> Outcome {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let other = self.shares.borrow().worker_of(call.partition).filter(|worker| *worker != self.worker);
            let outcome = match (other, &self.switchboard) {
                (Some(worker), Some(switchboard)) if own.term().is_none() => ask(switchboard, worker, &call).await,
                (Some(_), None) => return answered(own.request_here(call.inputs, call.note, None)).await,
                _ => answered(own.request_here(call.inputs.clone(), call.note.clone(), None)).await,
            };
            let is_changing_hands = matches!(outcome, Err(SubmitError::Standby { .. } | SubmitError::Stopping));
            if !is_changing_hands || own.is_stopping() || Instant::now() >= deadline {
                return outcome;
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

async fn ask(switchboard: &Switchboard, worker: Uuid, call: &Call) -> Outcome {
    let body = postcard::to_vec(call).map_err(|error| SubmitError::Unavailable(error.to_string()))?;
    match switchboard.call(worker, &body).await {
        Ok(answer) => serde_json::from_slice(&answer).unwrap_or(Err(SubmitError::InDoubt)),
        Err(CallError::NotSent) => Err(SubmitError::Standby { owner: None }),
        Err(error @ CallError::TooLarge(_)) => Err(SubmitError::Unavailable(error.to_string())),
        Err(CallError::Unanswered) => Err(SubmitError::InDoubt),
    }
}

/// Answers another worker's call. It is never passed on again.
fn answer(handles: &[Handle], body: &[u8]) -> impl Future<Output = Vec<u8>> + Send + use<> {
    let call = postcard::from_bytes_exact::<Call>(body).ok();
    let request = call.and_then(|call| Some(handles.get(call.partition)?.request_here(call.inputs, call.note, None)));
    let unreadable = || Err(SubmitError::Unavailable("the partition's owner runs another release of Correlay".into()));
    let outcome = answered(request.unwrap_or_else(unreadable));
    outcome.map(|outcome| serde_json::to_vec(&outcome).unwrap_or_else(|error| error.to_string().into()))
}
