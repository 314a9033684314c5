//! The connection that declares and publishes.

use super::{
    BrokerFault, Event, Parcel,
    consumer::shared,
    dispatch::Dispatch,
    encode::Publication,
    outlet::{Outlet, not_taken},
    routes::Routes,
    session::Events,
    topology::{self, declare_outlet, inspect},
};
use crate::{
    Millis,
    feel::Text,
    message::{Content, Outgoing},
};
use lapin::Confirmation;
use std::{collections::BTreeSet, sync::Arc, time::Duration};
use tokio::{sync::mpsc::UnboundedReceiver, time::MissedTickBehavior};

/// How often the backlog is counted, and what a full queue has rejected is tried again.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(2);

pub(super) enum Order {
    Publish(Parcel),
    Mark(Millis),
    DeclareJobs(Vec<Text>),
}

pub(super) struct Publisher {
    outlet: Outlet,
    dispatch: Dispatch,
    routes: Arc<Routes>,
    /// The job types whose queues this session has declared.
    declared: BTreeSet<Text>,
}

impl Publisher {
    pub async fn new(outlet: Outlet, routes: Arc<Routes>) -> Result<Self, BrokerFault> {
        topology::declare(&outlet.connection, &routes).await?;
        Ok(Self { outlet, dispatch: Dispatch::new(routes.clone()), routes, declared: BTreeSet::new() })
    }

    /// Carries out orders until the connection fails. Those that come meanwhile share the next round of confirms.
    pub async fn run(&mut self, orders: &mut UnboundedReceiver<Order>, events: &Events) -> Result<(), BrokerFault> {
        let mut upkeep = tokio::time::interval(UPKEEP_INTERVAL);
        upkeep.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut round = Vec::new();
            tokio::select! {
                1.. = orders.recv_many(&mut round, usize::MAX) => self.obey(round, events).await?,
                _ = upkeep.tick() => {
                    events.tell(Event::Backlog(self.backlog().await?));
                    self.dispatch.retry(&mut self.outlet, events).await?;
                }
                fault = &mut self.outlet.failure => return Err(fault),
            }
        }
    }

    pub async fn obey(&mut self, orders: Vec<Order>, events: &Events) -> Result<(), BrokerFault> {
        let (mut parcels, mut marks) = (Vec::new(), Vec::new());
        for order in orders {
            match order {
                Order::Publish(parcel) => parcels.push(parcel),
                Order::Mark(until) => marks.push(until),
                Order::DeclareJobs(job_types) => self.declare_jobs(&job_types).await?,
            }
        }
        // A job's type may be an expression, so its queue may be new.
        let job_types = parcels.iter().flat_map(|parcel| &parcel.messages).filter_map(job_type);
        self.declare_jobs(&job_types.filter(|each| !self.declared.contains(*each)).cloned().collect::<Vec<_>>())
            .await?;

        let mut markers = Vec::new();
        for until in marks {
            markers.extend(self.routes.queues.iter().map(|queue| Publication::marker(&queue.name, Some(until))));
        }
        if !self.outlet.send(markers).await?.iter().all(Confirmation::is_ack) {
            return Err(not_taken());
        }
        self.dispatch.send(&mut self.outlet, parcels, events).await
    }

    async fn declare_jobs(&mut self, job_types: &[Text]) -> Result<(), BrokerFault> {
        for job_type in job_types {
            // A type that cannot be a queue's name fails each of its jobs instead.
            if self.declared.insert(job_type.clone())
                && let Ok(queue) = self.routes.names.jobs(job_type)
            {
                declare_outlet(&self.outlet.connection, queue).await?;
            }
        }
        Ok(())
    }

    async fn backlog(&mut self) -> Result<u64, BrokerFault> {
        let mut backlog = 0;
        for queue in &self.routes.queues {
            let found = inspect(&self.outlet.channel, &queue.name).await?;
            if !queue.ours && found.consumer_count() > 1 {
                return Err(shared(&queue.name));
            }
            backlog += u64::from(found.message_count());
        }
        Ok(backlog)
    }

    pub async fn close(self) -> Result<(), BrokerFault> {
        self.outlet.connection.close().await
    }
}

fn job_type(outgoing: &Outgoing) -> Option<&Text> {
    match &outgoing.content {
        Content::Job(offer) => Some(&offer.job_type),
        _ => None,
    }
}
