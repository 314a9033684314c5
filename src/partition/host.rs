//! Runs the engine, and routes its effects to indexes, the agenda and the outbox.

use super::{Trace, Turn, agenda::Thrown, timers::entry};
use crate::{
    Millis,
    correlate::{Channel, waits},
    engine::{self, Cause, Command, Effect, Host, Instance, InstanceId, Refusal, Version},
    feel::{Json, Text},
    message::{Content, Message},
    model::Binding,
    store::Index,
};
use std::sync::Arc;

impl Turn<'_> {
    /// Runs a command until every instance that it reaches is at rest, with its tags and waits indexed.
    pub(super) fn run(&mut self, cause: Cause, command: Command) -> Result<(), Refusal> {
        let catalog = self.catalog.clone();
        self.cause = cause.clone();
        if let Command::Start { message, .. } | Command::Deliver { message, .. } = &command {
            self.payload_bytes += message.payload.as_str().len();
        }
        let result = engine::apply(self, &catalog.rules, &cause, command);
        self.settle_touched(&catalog.directory);
        result
    }

    fn throw(&mut self, channel: Channel, name: Text, payload: Json) {
        let message = Message { traceparent: self.cause.traceparent.clone(), ..Message::new(name, payload) };
        let generation = self.agenda.chain.generation + 1;
        self.agenda.thrown.push(Thrown { message: Arc::new(message), channel, generation });
    }

    fn publish_caused(&mut self, content: Content) {
        self.publish(self.cause.traceparent.clone(), content);
    }
}

impl Host for Turn<'_> {
    fn now(&self) -> Millis {
        self.state.now
    }

    fn next_id(&mut self) -> u64 {
        self.state.totals.next_id()
    }

    fn next_instance_id(&mut self) -> InstanceId {
        self.state.totals.instances = self.state.totals.seat.id_after(self.state.totals.instances);
        self.state.totals.instances
    }

    fn resolve(&self, process: &str, binding: &Binding, caller: &Version) -> Option<Arc<Version>> {
        let fits = |version: &&Arc<Version>| match binding {
            Binding::Latest => true,
            Binding::Deployment => version.deployment <= caller.deployment,
            Binding::VersionTag(tag) => version.process.version_tag.as_ref() == Some(tag),
        };
        self.state.versions.of(process).rfind(fits).cloned()
    }

    fn take(&mut self, id: InstanceId) -> Option<Box<Instance>> {
        self.state.lend(id)
    }

    fn put(&mut self, instance: Box<Instance>) {
        self.touched.of(instance.id);
        self.state.save(instance);
    }

    fn may_throw(&mut self) -> bool {
        self.agenda.chain.may_throw(self.settings.loop_limit)
    }

    fn loop_limit(&self) -> u64 {
        self.settings.loop_limit
    }

    fn retries(&self) -> u32 {
        self.settings.retries
    }

    fn emit(&mut self, effect: Effect) {
        let store = &mut self.state.store;
        match effect {
            Effect::WaitOpened { instance, wait } => self.touched.of(instance).opened.push(wait),
            Effect::WaitClosed { instance, wait, filed } => waits::unfile(&mut self.state, instance, wait, &filed),
            Effect::ReadingChanged { instance, scope, reading } => {
                self.touched.of(instance).written.push((scope, reading))
            }
            Effect::TimerSet { instance, timer, due } => store.add(Index::Schedule, entry(due, timer, instance)),
            Effect::TimerCleared { instance, timer, due } => store.remove(Index::Schedule, entry(due, timer, instance)),
            Effect::Held { instance, hold, since } => store.add(Index::Holds, entry(since, hold, instance)),
            Effect::Released { instance, hold, since } => store.remove(Index::Holds, entry(since, hold, instance)),
            Effect::JobOffered(offer) => {
                self.ledger.count("jobs");
                self.ledger.tell(|| Trace::Job {
                    job: offer.job,
                    job_type: offer.job_type.clone(),
                    element: offer.element.clone(),
                    attempt: offer.attempt,
                });
                self.publish_caused(Content::Job(offer));
            }
            Effect::JobClosed { job } => self.dequeue_job(job),
            Effect::Thrown { name, payload } => {
                self.ledger.tell(|| Trace::Sent {
                    name: name.clone(),
                    payload: payload.clone(),
                    reply_to: None,
                    correlation_id: None,
                });
                self.throw(Channel::Message, name, payload);
            }
            Effect::Signalled { name, payload } => self.throw(Channel::Signal, name, payload),
            Effect::Replied { to, correlation_id, name, payload } => {
                self.ledger.tell(|| Trace::Sent {
                    name: name.clone(),
                    payload: payload.clone(),
                    reply_to: Some(to.clone()),
                    correlation_id: correlation_id.clone(),
                });
                self.publish_caused(Content::Reply { to, correlation_id, name, payload });
            }
            Effect::Announced { name, body } => self.publish_caused(Content::Milestone { name, body }),
        }
    }
}
