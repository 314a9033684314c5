//! One run of a process: a tree of tokens, with all that they have open.

mod census;
mod codec;
mod history;
mod join;
mod links;
mod log;
mod memo;
mod phase;
mod table;
mod token;
mod tree;
mod variables;
mod view;

pub use history::{Happening, HistoryEntry};

pub use log::LogChange;
pub use memo::Memo;
pub(super) use phase::Phase;
pub(super) use token::*;
pub use view::{HoldView, JobView, TimerKind, TimerView};

use super::{
    InstanceId, Version, Wait,
    step::{Data, Step},
};
use crate::{
    feel::{Json, Text},
    message::named,
    model::{Container, ElementIx, Kind},
};
use history::History;
use log::Log;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use std::{collections::BTreeSet, sync::Arc};
use table::Table;

named! {
    /// Where an instance stands as a whole.
    State {
        Active = "active",
        Suspended = "suspended",
        Completed = "completed",
        Terminated = "terminated",
    }
}

impl State {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Active | Self::Suspended)
    }
}

#[derive(Debug, Clone)]
pub struct Instance {
    pub id: InstanceId,
    pub version: Arc<Version>,
    pub state: State,
    /// Correlation keeps them up to date; the engine only stores them.
    pub tags: Vec<Text>,
    /// The tags that its start event gave it for life.
    pub fixed_tags: Vec<Text>,
    /// How often its tags have changed beside many waits, as far as correlation cares to count.
    pub retaggings: u8,
    pub memo: Option<Box<Memo>>,
    top: Token,
    pub(super) live: Live,
}

/// What only the engine reads. The fields that are most often empty come last, where they take no room in the store.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Live {
    pub history: History,
    /// How often each element has completed, in the order of the elements.
    pub completed: SmallVec<(ElementIx, u32), 4>,
    pub last_token: u64,
    pub tokens: Table<u64, Box<Token>>,
    pub waits: Table<u64, Box<Wait>>,
    pub jobs: Table<u64, Job>,
    pub timers: Table<u64, Box<Timer>>,
    pub caller: Option<Caller>,
    /// The waits of handlers with which another handler could conflict. Some may have closed since.
    pub claims: Vec<u64>,
    pub holds: Table<u64, Box<Hold>>,
    pub conditions: Table<u64, Condition>,
    /// By scope and id.
    pub requests: Table<(u64, u64), Request>,
    /// The same requests by `reply_to`, correlation id and id.
    #[serde(skip)]
    pub callers: BTreeSet<(Text, Option<Text>, u64)>,
    /// The queues of isolated scopes, by the isolated scope around them and by arrival. The first of each is running.
    pub turns: Table<(u64, u64), (u64, Data)>,
    pub procedures: Table<u64, Box<Procedure>>,
    /// The steps that wait for the suspended instance to continue, each with its token, in order.
    pub parked: Table<u64, (u64, Step)>,
    /// By multi-instance body and position: an element of the collection until its run starts, later the run's output.
    pub slots: Table<(u64, u32), Json>,
    /// The completed activities that can be compensated, by scope, activity and age.
    pub undo: Table<(u64, ElementIx, u64), Undo>,
    /// Ids of elements that a migration left behind. The history and the counts number them after the model's own.
    pub retired: Vec<Text>,
    pub log: Option<Box<Log>>,
}

impl Instance {
    /// The scope of the whole instance.
    pub const TOP: u64 = 0;

    pub(super) fn new(id: InstanceId, version: Arc<Version>, start: ElementIx) -> Box<Self> {
        let top = Token::new(Self::TOP, start, Phase::Active);
        let (tags, fixed_tags, live) = Default::default();
        Box::new(Self { id, version, state: State::Active, tags, fixed_tags, retaggings: 0, memo: None, top, live })
    }

    pub(super) fn has_token(&self, id: u64) -> bool {
        id == Self::TOP || self.live.tokens.contains_key(&id)
    }

    pub(super) fn find_mut(&mut self, id: u64) -> Option<&mut Token> {
        if id == Self::TOP { Some(&mut self.top) } else { self.live.tokens.get_mut(&id).map(|token| &mut **token) }
    }

    /// The id must be that of a live token. A step's token is checked before the step is taken, and all ids that are
    /// stored in an instance are checked when it is decoded.
    pub(super) fn token(&self, id: u64) -> &Token {
        if id == Self::TOP { &self.top } else { &self.live.tokens[&id] }
    }

    #[expect(clippy::expect_used, reason = "as for `token`")]
    pub(super) fn token_mut(&mut self, id: u64) -> &mut Token {
        self.find_mut(id).expect("the token is live")
    }

    pub(super) fn add_token(&mut self, scope: u64, element: ElementIx, phase: Phase) -> u64 {
        self.live.last_token += 1;
        let id = self.live.last_token;
        self.live.tokens.insert(id, Box::new(Token::new(scope, element, phase)));
        let key = self.child_key(element, id);
        self.unstored_mut(scope).children.insert(key);
        id
    }

    pub(super) fn remove_token(&mut self, id: u64) {
        if let Some(token) = self.live.tokens.remove(&id) {
            let key = self.child_key(token.element, id);
            let scope = self.unstored_mut(token.parent);
            scope.children.remove(&key);
            if scope.has_joins()
                && !scope.occupies(token.element)
                && let Some(lookout) = scope.lookout()
            {
                lookout.emptied(token.element);
            }
            self.live.slots.extract((id, 0)..=(id, u32::MAX), |_, _| true);
            self.take_undo(id, |_| true);
        }
    }

    /// For what a scope derives and does not store, such as its children: a change of that does not rewrite it.
    pub(super) fn unstored_mut(&mut self, scope: u64) -> &mut Token {
        self.live.tokens.get_unstored_mut(&scope).map_or(&mut self.top, |token| token)
    }

    /// Takes from a scope what can be undone of the `wanted` activities, oldest first.
    pub(super) fn take_undo(&mut self, scope: u64, wanted: impl Fn(ElementIx) -> bool) -> Vec<Undo> {
        let undo = &mut self.live.undo;
        let from = |activity| undo.range((scope, activity, 0)..(scope + 1, 0, 0)).map(|(key, _)| *key);
        let activities = std::iter::successors(from(0).next(), |last| from(last.1 + 1).next()).map(|key| key.1);
        let of_activity = |activity| from(activity).take_while(move |key| key.1 == activity);
        let mut keys = Vec::from_iter(activities.filter(|activity| wanted(*activity)).flat_map(of_activity));
        keys.sort_unstable_by_key(|(_, _, age)| *age);
        keys.iter().filter_map(|key| undo.remove(key)).collect()
    }

    pub(super) fn add_undo(&mut self, scope: u64, entries: Vec<Undo>) {
        for entry in entries {
            // Tokens' ids only grow, and so can tell the age.
            self.live.last_token += 1;
            self.live.undo.insert((scope, entry.activity, self.live.last_token), entry);
        }
    }

    /// Keeps a step until the instance continues.
    pub(super) fn park(&mut self, token: u64, step: Step) {
        let place = self.live.parked.last_key_value().map_or(0, |(place, _)| place + 1);
        self.live.parked.insert(place, (token, step));
    }

    fn child_key(&self, element: ElementIx, id: u64) -> (Option<ElementIx>, u64) {
        ((!self.version.process.element(element).is_handler()).then_some(element), id)
    }

    /// Whether the token stands for a whole multi-instance activity.
    pub(super) fn is_body(&self, id: u64) -> bool {
        let token = self.token(id);
        token.position.is_none() && self.version.process.element(token.element).multi_instance.is_some()
    }

    /// What the token holds, if it is the top or a sub-process.
    pub(super) fn container(&self, id: u64) -> Option<&Container> {
        let process = &self.version.process;
        match &process.element(self.token(id).element).kind {
            _ if id == Self::TOP => Some(&process.root),
            Kind::SubProcess { body, .. } if !self.is_body(id) => Some(body),
            _ => None,
        }
    }

    /// The start events of a scope's handlers.
    pub(super) fn handler_events(&self, scope: u64) -> impl Iterator<Item = ElementIx> {
        let handlers = self.container(scope).into_iter().flat_map(|container| &container.handlers);
        handlers.filter_map(|&handler| match &self.version.process.element(handler).kind {
            Kind::SubProcess { body, .. } => body.starts.first().copied(),
            _ => None,
        })
    }

    /// Whether an event leaves its scope or activity running, and so can happen again.
    pub(super) fn repeats(&self, event: ElementIx) -> bool {
        let kind = &self.version.process.element(event).kind;
        matches!(kind, Kind::Start { interrupting: false, .. } | Kind::Boundary { interrupting: false, .. })
    }

    /// The event behind an open wait, timer or condition.
    pub(super) fn event_of(&self, id: u64) -> Option<ElementIx> {
        let live = &self.live;
        match live.timers.get(&id).map(|timer| &timer.purpose) {
            Some(Purpose::Event { event, .. }) => Some(*event),
            _ => self.wait(id).map(|wait| wait.element).or_else(|| Some(live.conditions.get(&id)?.event)),
        }
    }

    pub(super) fn count(&mut self, element: ElementIx) {
        let completed = &mut self.live.completed;
        match completed.binary_search_by_key(&element, |(element, _)| *element) {
            Ok(found) => completed[found].1 = completed[found].1.saturating_add(1),
            Err(place) => completed.insert(place, (element, 1)),
        }
    }

    /// Files each token under its new element, after a migration.
    pub(super) fn regroup_children(&mut self) {
        // A job shows at the element of its token.
        self.live.jobs.touch_all();
        for scope in self.subtree(Self::TOP) {
            let children = self.token(scope).children.iter();
            self.token_mut(scope).children =
                children.map(|&(_, id)| self.child_key(self.token(id).element, id)).collect();
        }
    }
}
