//! Messages that want an answer.

use crate::{
    engine::{
        Effect, Instance,
        holds::Progress,
        instance::Request,
        run::Run,
        step::{Data, Step},
    },
    feel::{Json, Text, Value},
    model::{ElementIx, Trigger},
};

/// A request's scope and its id.
type Key = (u64, u64);

impl Run<'_> {
    /// Schedules `next` for the token that an event has reached, and opens a request if the message is one.
    pub(in crate::engine) fn receive(&mut self, token: u64, event: ElementIx, data: Data, next: impl Fn(Data) -> Step) {
        let trigger = self.process.element(event).trigger();
        let is_answered = matches!(trigger, Some(Trigger::Message(message)) if message.is_request);
        let (true, Data::Message(message)) = (is_answered, &data) else { return self.then(token, next(data)) };
        let Some(to) = message.reply_to.clone() else { return self.then(token, next(data)) };
        let is_scope = |&scope: &u64| self.instance.container(scope).is_some();
        let request = (self.instance.outwards(token).find(is_scope).unwrap_or(Instance::TOP), self.host.next_id());
        let correlation_id = message.correlation_id.clone();
        self.instance.live.callers.insert((to.clone(), correlation_id.clone(), request.1));
        self.instance.live.requests.insert(request, Request { event, to, correlation_id });
        self.then(token, Step::Admit { event, request, then: Box::new(next(data)) });
    }

    pub(in crate::engine) fn admit(&mut self, token: u64, event: ElementIx, key: Key, then: &Step) -> Progress {
        let live = &self.instance.live;
        if let Some(Request { to, correlation_id, .. }) = live.requests.get(&key) {
            let caller = |id| (to.clone(), correlation_id.clone(), id);
            if live.callers.range(caller(0)..caller(key.1)).next().is_some() {
                let detail = format!("a request from `{to}` with the same correlation id is still open");
                return self
                    .raise_error(token, "conflictingRequest", &detail, Data::None)
                    .map_err(|stuck| stuck.at(event));
            }
        }
        self.then(token, then.clone());
        Ok(())
    }

    /// Answers the oldest request that came in at `event`, in the nearest scope that has one.
    pub(super) fn reply(&mut self, token: u64, event: ElementIx, name: Text, payload: Json) {
        let is_for_event = |(_, request): &(&Key, &Request)| request.event == event;
        let requests = &self.instance.live.requests;
        let oldest_in = |scope| requests.range((scope, 0)..=(scope, u64::MAX)).find(is_for_event);
        // From inside the event's scope only that run's requests are in reach, so that no run answers another's caller.
        let home = self.process.element(event).parent;
        let is_home = |&scope: &u64| home == (scope != Instance::TOP).then(|| self.token(scope).element);
        let found = match self.instance.outwards(token).find(is_home) {
            Some(scope) => oldest_in(scope),
            None => requests.iter().find(is_for_event),
        };
        if let Some(key) = found.map(|(key, _)| *key) {
            self.answer(key, name, payload);
        }
    }

    /// Tells the callers of scopes that are ending, oldest first.
    pub(in crate::engine) fn abandon_requests(&mut self, scopes: &[u64]) {
        let requests = &self.instance.live.requests;
        if requests.is_empty() {
            return;
        }
        let open = scopes.iter().flat_map(|&scope| requests.range((scope, 0)..=(scope, u64::MAX)));
        let mut open: Vec<(Key, ElementIx)> = open.map(|(key, request)| (*key, request.event)).collect();
        open.sort_unstable_by_key(|((_, id), _)| *id);
        for (key, event) in open {
            let reason = format!("the scope of `{}` ended before it answered", self.process.element(event).id);
            let payload = Json::object([("reason".into(), Json::from_value(&Value::text(&reason)))]);
            self.answer(key, "error".into(), payload);
        }
    }

    fn answer(&mut self, key: Key, name: Text, payload: Json) {
        let Some(Request { to, correlation_id, .. }) = self.instance.live.requests.remove(&key) else { return };
        self.instance.live.callers.remove(&(to.clone(), correlation_id.clone(), key.1));
        self.emit(Effect::Replied { to, correlation_id, name, payload });
    }
}
