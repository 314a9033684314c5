//! The engine on its own: a host that keeps instances in memory and collects effects.

use bytes::Bytes;
use correlay::{
    Millis,
    engine::{self, Cause, Command, Effect, Host, Instance, InstanceId, Listener, Refusal, Version},
    feel::Json,
    files::SourceFile,
    message::Message,
    model::{self, Binding},
};
use std::{collections::BTreeMap, sync::Arc};

/// Far below the default, which an unoptimised build takes seconds to reach.
pub const LOOP_LIMIT: u64 = 2_000;

#[derive(Default)]
pub struct Solo {
    pub now: Millis,
    pub cause: Cause,
    pub versions: Vec<Arc<Version>>,
    /// By id, which counts from 1.
    pub instances: Vec<Option<Box<Instance>>>,
    pub effects: Vec<Effect>,
    pub last_id: u64,
    /// In the place of [`LOOP_LIMIT`].
    pub loop_limit: Option<u64>,
    /// The logs of large instances, by instance and segment.
    pub logs: BTreeMap<(InstanceId, u64), Bytes>,
}

pub fn json(text: &str) -> Json {
    Json::parse(text.to_string().into()).unwrap()
}

pub fn source(name: &str, text: &str) -> Arc<SourceFile> {
    Arc::new(SourceFile::new(name, text))
}

impl Solo {
    pub fn with(bpmn: &str) -> Self {
        let mut solo = Self::default();
        solo.deploy(bpmn);
        solo
    }

    pub fn deploy(&mut self, bpmn: &str) {
        for process in model::load(&source("model.bpmn", bpmn)).unwrap_or_else(|problems| panic!("{problems}")) {
            let number = self.newest(&process.id).map_or(1, |version| version.number + 1);
            let position = self.versions.len();
            self.versions.push(Arc::new(Version { number, deployment: 1, position, process_position: 0, process }));
        }
    }

    pub fn newest(&self, process: &str) -> Option<Arc<Version>> {
        self.versions.iter().rfind(|version| version.process.id == process).cloned()
    }

    pub fn apply(&mut self, listener: &dyn Listener, command: Command) -> Result<(), Refusal> {
        let cause = self.cause.clone();
        engine::apply(self, listener, &cause, command)
    }

    /// Starts the first process at its first start event.
    pub fn start(&mut self, listener: &dyn Listener, message: &Message) -> InstanceId {
        let (version, id) = (self.versions[0].clone(), self.instances.len() as u64 + 1);
        let event = version.process.root.starts[0];
        self.apply(listener, Command::Start { version, event, message, tags: Vec::new() }).unwrap();
        id
    }

    pub fn instance(&self, id: InstanceId) -> &Instance {
        self.instances[id as usize - 1].as_deref().unwrap()
    }

    pub fn encode(&mut self, id: InstanceId) -> Bytes {
        let mut stored = Vec::new();
        let log = self.instances[id as usize - 1].as_mut().unwrap().encode(&mut stored);
        log.dropped.for_each(|segment| drop(self.logs.remove(&(id, segment)).unwrap()));
        self.logs.extend(log.added.map(|(segment, bytes)| ((id, segment), bytes)));
        stored.into()
    }

    pub fn decode(&self, id: InstanceId, stored: &Bytes) -> Result<Instance, String> {
        let version = |process: &str, number| {
            self.versions.iter().find(|version| version.process.id == process && version.number == number).cloned()
        };
        Instance::decode(stored, &version, &mut |segments| {
            segments.map_while(|segment| self.logs.get(&(id, segment)).cloned()).collect()
        })
    }
}

impl Host for Solo {
    fn now(&self) -> Millis {
        self.now
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn next_instance_id(&mut self) -> InstanceId {
        self.instances.push(None);
        self.instances.len() as u64
    }

    fn resolve(&self, process: &str, _: &Binding, _: &Version) -> Option<Arc<Version>> {
        self.newest(process)
    }

    fn take(&mut self, id: InstanceId) -> Option<Box<Instance>> {
        self.instances.get_mut(id as usize - 1)?.take()
    }

    fn put(&mut self, instance: Box<Instance>) {
        let place = instance.id as usize - 1;
        self.instances[place] = Some(instance);
    }

    fn may_throw(&mut self) -> bool {
        true
    }

    fn loop_limit(&self) -> u64 {
        self.loop_limit.unwrap_or(LOOP_LIMIT)
    }

    fn retries(&self) -> u32 {
        5
    }

    fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }
}
