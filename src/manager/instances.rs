//! Finding instances, and all that can be told of one.

use super::{
    BufferedView, Error, HoldView, InstanceFilter, Manager, Moment, Page, Paging, Result, TimerView,
    filter::Among,
    page::{Stretch, numbered},
};
use crate::{
    engine::{Instance, InstanceId, State},
    feel::{Json, Text},
    inspect,
    message::JobRef,
    model::ElementIx,
    partition::Turn,
};
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// How many buffered messages an instance's detail shows.
const MOST_BUFFERED: usize = 20;

/// The public `instance` record.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct InstanceRecord {
    pub id: String,
    pub process: String,
    pub version: u32,
    pub state: State,
    pub tags: Vec<String>,
    /// The top-level variables.
    #[schema(value_type = Object)]
    pub variables: Json,
    /// An element id for each open event and each offered job.
    pub waiting: Vec<String>,
    /// An element id for each token on hold.
    pub on_hold: Vec<String>,
    /// How often each element has completed.
    pub completed: BTreeMap<String, u32>,
}

/// An instance, with all that it has open.
#[derive(Debug, Serialize, ToSchema)]
pub struct InstanceDetail {
    #[serde(flatten)]
    pub record: InstanceRecord,
    /// The instance that called it, or that it compensates for or stands in for.
    pub parent: Option<String>,
    /// The instances that it waits for.
    pub children: Vec<String>,
    pub scopes: Vec<LocalScope>,
    pub holds: Vec<HoldView>,
    pub timers: Vec<TimerView>,
    pub jobs: Vec<TaskView>,
    /// The correlation keys of its open events.
    pub keys: Vec<String>,
    /// The oldest buffered messages that seek one of its tags or keys.
    pub buffered: Vec<BufferedView>,
}

/// The variables of an inner scope.
#[derive(Debug, Serialize, ToSchema)]
pub struct LocalScope {
    pub element: String,
    #[schema(value_type = Object)]
    pub variables: Json,
}

/// The latest attempt at a task.
#[derive(Debug, Serialize, ToSchema)]
pub struct TaskView {
    /// What an answer names.
    pub id: String,
    pub element: String,
    #[serde(rename = "type")]
    pub job_type: String,
    pub attempt: u32,
    /// `false` once it is answered: between attempts, on hold, or while a suspension keeps the answer.
    pub offered: bool,
}

/// Something that happened to an instance.
#[derive(Debug, Serialize, ToSchema)]
pub struct HistoryLine {
    pub at: Moment,
    /// The internal id of the message that caused it.
    pub message: Option<u64>,
    /// Null for the instance as a whole.
    pub element: Option<String>,
    pub what: String,
}

impl InstanceRecord {
    fn of(instance: &Instance) -> Self {
        let ids = |elements: Vec<ElementIx>| elements.into_iter().map(|ix| element_id(instance, ix)).collect();
        Self {
            id: instance.id.to_string(),
            process: instance.version.process.id.to_string(),
            version: instance.version.number,
            state: instance.state,
            tags: instance.tags.iter().map(Text::to_string).collect(),
            variables: instance.variables().to_json(),
            waiting: ids(instance.waiting()),
            on_hold: ids(instance.on_hold()),
            completed: instance.completed().map(|(element, count)| (element.into(), count)).collect(),
        }
    }
}

pub(super) fn element_id(instance: &Instance, element: ElementIx) -> String {
    instance.version.process.element(element).id.to_string()
}

impl Manager {
    /// Oldest first.
    pub fn instances(&self, filter: &InstanceFilter, paging: Paging) -> Result<Page<InstanceRecord>> {
        self.select(filter, Among::All, paging, |instance| Some(InstanceRecord::of(instance)))
    }

    pub fn instance(&self, id: InstanceId) -> Result<InstanceDetail> {
        let detail = |turn: &mut Turn| {
            let instance = turn.state.lend(id)?;
            let keys: indexmap::IndexSet<&Text> = instance.waits().filter_map(|wait| wait.key.as_ref()).collect();
            let tags: Vec<Text> = instance.tags.iter().chain(keys.iter().copied()).cloned().collect();
            let buffered = inspect::buffered_with_tags(&mut turn.state, &turn.catalog, &tags, 0, MOST_BUFFERED);
            let scope = |(element, variables): (_, &crate::message::Variables)| LocalScope {
                element: element_id(&instance, element),
                variables: variables.to_json(),
            };
            let task = |job: crate::engine::JobView| TaskView {
                id: JobRef { instance: id, job: job.id }.to_string(),
                element: element_id(&instance, job.element),
                job_type: job.job_type.into(),
                attempt: job.attempt,
                offered: job.offered,
            };
            Some(InstanceDetail {
                record: InstanceRecord::of(&instance),
                parent: instance.parent().map(|parent| parent.to_string()),
                children: instance.children().iter().map(u64::to_string).collect(),
                scopes: instance.local_variables().map(scope).collect(),
                holds: instance.holds().map(|hold| HoldView::of(&instance, hold)).collect(),
                timers: instance.timers().map(|timer| TimerView::of(&instance, timer, turn.state.now)).collect(),
                jobs: instance.jobs().map(task).collect(),
                keys: keys.iter().map(|key| key.to_string()).collect(),
                buffered: BufferedView::load_all(turn, &buffered).into_iter().flatten().collect(),
            })
        };
        self.look_at(id, detail)?.ok_or_else(|| no_instance(id))
    }

    /// The latest things that happened to it, oldest first.
    pub fn history(&self, id: InstanceId) -> Result<Vec<HistoryLine>> {
        let history = self.look_at(id, |turn| turn.state.instance(id).map(Instance::history))?;
        let lines = history.ok_or_else(|| no_instance(id))?.into_iter().map(|entry| HistoryLine {
            at: Moment(entry.at),
            message: entry.message,
            element: entry.element.map(Into::into),
            what: entry.what.to_string(),
        });
        Ok(lines.collect())
    }

    /// A page of what `view` makes of the instances that pass `filter`.
    pub(super) fn select<T>(
        &self,
        filter: &InstanceFilter,
        among: Among,
        paging: Paging,
        view: impl Fn(&Instance) -> Option<T>,
    ) -> Result<Page<T>> {
        filter.check(&*self.catalog()?)?;
        self.page(paging, |turn, after, count| -> Stretch<T> {
            let ids = filter.candidates(turn, among, after.map_or(0, |entry| entry.0), count);
            turn.state.preload_instances(ids.iter().copied());
            let mut item = |id| turn.state.instance(id).filter(|found| filter.passes(found, among)).and_then(&view);
            ids.into_iter().map(|id| (numbered(id), item(id))).collect()
        })
    }
}

pub(super) fn no_instance(id: InstanceId) -> Error {
    Error::NotFound(format!("there is no instance {id}; a finished one is kept only for a while"))
}
