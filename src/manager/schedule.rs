//! What is scheduled, and what is on hold.

use super::{InstanceFilter, Manager, Moment, Page, Paging, Result, filter::Among, instances::element_id};
use crate::{
    Millis,
    engine::{self, HoldKind, Instance},
    feel::Text,
    model::Trigger,
    partition::{StartTimer, Turn},
    store::{Entry, Index},
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// A timer that is this late is overdue; sooner than that it is merely on its way through the inbox.
pub(super) const GRACE: Millis = 1000;

/// Which holds are meant. All that is given must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HoldFilter {
    /// The id of the instance's process.
    pub process: Option<String>,
    /// The id of the element that is on hold.
    pub element: Option<String>,
    /// A tag of the instance.
    pub tag: Option<String>,
}

/// A token that cannot go on until it is replayed.
#[derive(Debug, Serialize, ToSchema)]
pub struct HoldView {
    pub id: u64,
    pub instance: String,
    pub process: String,
    pub element: String,
    pub tags: Vec<String>,
    pub since: Moment,
    pub kind: HoldKind,
    pub reason: String,
}

/// Something that is to happen at a set time.
#[derive(Debug, Serialize, ToSchema)]
pub struct TimerView {
    pub id: u64,
    pub due: Moment,
    /// Its time has passed: the scheduler is paused, or a backlog goes first.
    pub overdue: bool,
    /// `start` of a process, timer `event`, `retry` of a failed job, or `deadline` of a task.
    pub kind: &'static str,
    /// Null for a start.
    pub instance: Option<String>,
    pub process: String,
    pub element: String,
    /// The timer's expression, or why the job is tried again.
    pub detail: Option<String>,
}

impl HoldView {
    pub(super) fn of(instance: &Instance, hold: engine::HoldView) -> Self {
        Self {
            id: hold.id,
            instance: instance.id.to_string(),
            process: instance.version.process.id.to_string(),
            element: element_id(instance, hold.element),
            tags: instance.tags.iter().map(Text::to_string).collect(),
            since: Moment(hold.since),
            kind: hold.kind,
            reason: hold.reason.into(),
        }
    }
}

impl TimerView {
    pub(super) fn of(instance: &Instance, timer: engine::TimerView, now: Millis) -> Self {
        let element = instance.version.process.element(timer.element);
        let last_failure = || {
            instance.history().into_iter().rev().find_map(|entry| {
                let is_it = entry.element.as_ref() == Some(&element.id);
                (is_it && matches!(entry.what, engine::Happening::Failed { .. })).then(|| entry.what.to_string())
            })
        };
        Self {
            id: timer.id,
            due: Moment(timer.due),
            overdue: timer.due < now - GRACE,
            kind: timer.kind.name(),
            instance: Some(instance.id.to_string()),
            process: instance.version.process.id.to_string(),
            element: element.id.to_string(),
            detail: if timer.kind == engine::TimerKind::Retry { last_failure() } else { source(element.trigger()) },
        }
    }

    fn load(turn: &mut Turn, Entry(due, id, instance): Entry) -> Option<Self> {
        let (due, now) = (due as Millis, turn.state.now);
        if instance != 0 {
            let instance = turn.state.instance(instance)?;
            return instance
                .timers_from(id)
                .next()
                .filter(|timer| timer.id == id)
                .map(|timer| Self::of(instance, timer, now));
        }
        let timer = StartTimer::load(&mut turn.state, id)?;
        let process = &turn.catalog.versions.all().get(timer.version_position)?.process;
        let element = process.element(timer.event);
        Some(Self {
            id,
            due: Moment(due),
            overdue: due < now - GRACE,
            kind: "start",
            instance: None,
            process: process.id.to_string(),
            element: element.id.to_string(),
            detail: source(element.trigger()),
        })
    }
}

fn source(trigger: Option<&Trigger>) -> Option<String> {
    let Some(Trigger::Timer(timer)) = trigger else { return None };
    let expression = timer.expression();
    Some(expression.as_constant().map_or_else(|| expression.source().into(), |value| value.to_plain_text().to_string()))
}

impl Manager {
    /// Timers, the next one first.
    pub fn schedule(&self, paging: Paging) -> Result<Page<TimerView>> {
        self.page(paging, |turn, after, count| {
            let entries = turn.state.store.entries(&Index::Schedule, after, count);
            turn.state.preload_instances(entries.iter().map(|entry| entry.2).filter(|instance| *instance != 0));
            entries.into_iter().map(|entry| (entry, TimerView::load(turn, entry))).collect()
        })
    }

    /// The timers of start events, which a long schedule would bury.
    pub fn start_timers(&self) -> Result<Vec<TimerView>> {
        let of_partition = |turn: &mut Turn| {
            let catalog = turn.catalog.clone();
            let ids: Vec<u64> = catalog
                .versions
                .each_newest()
                .flat_map(|version| turn.state.tally(version).start_timers.clone())
                .collect();
            let view = |id| {
                let due = StartTimer::load(&mut turn.state, id)?.due;
                TimerView::load(turn, Entry(due as u64, id, 0))
            };
            ids.into_iter().filter_map(view).collect::<Vec<_>>()
        };
        let mut timers: Vec<TimerView> = self.look_at_all(of_partition)?.into_iter().flatten().collect();
        timers.sort_by_key(|timer| timer.due);
        Ok(timers)
    }

    /// The oldest hold first; with a filter, those of the oldest instance first.
    pub fn holds(&self, filter: &HoldFilter, paging: Paging) -> Result<Page<HoldView>> {
        if *filter != HoldFilter::default() {
            return self.filtered_holds(filter, paging);
        }
        self.page(paging, |turn, after, count| {
            let entries = turn.state.store.entries(&Index::Holds, after, count);
            turn.state.preload_instances(entries.iter().map(|entry| entry.2));
            let mut view = |Entry(_, id, instance)| {
                let instance = turn.state.instance(instance)?;
                instance.holds_from(id).next().filter(|hold| hold.id == id).map(|hold| HoldView::of(instance, hold))
            };
            entries.into_iter().map(|entry| (entry, view(entry))).collect()
        })
    }

    /// Its places are `Entry(instance, hold, 0)`.
    fn filtered_holds(
        &self,
        HoldFilter { process, element, tag }: &HoldFilter,
        paging: Paging,
    ) -> Result<Page<HoldView>> {
        let filter = InstanceFilter {
            process: process.clone(),
            on_hold: element.clone(),
            tag: tag.clone(),
            ..Default::default()
        };
        filter.check(&*self.catalog()?)?;
        self.page(paging, |turn, after, count| {
            // The page before may have ended among the holds of one instance.
            let ids = filter.candidates(turn, Among::OnHold, after.map_or(0, |at| at.0.saturating_sub(1)), count + 1);
            turn.state.preload_instances(ids.iter().copied());
            let mut stretch = Vec::new();
            for id in ids {
                stretch.push((Entry(id, 0, 0), None));
                let Some(instance) = turn.state.instance(id).filter(|found| filter.passes(found, Among::OnHold)) else {
                    continue;
                };
                let holds = instance.holds_from(after.filter(|at| at.0 == id).map_or(0, |at| at.1.saturating_add(1)));
                let views = holds.map(|hold| HoldView::of(instance, hold));
                let views = views.filter(|view| element.as_ref().is_none_or(|wanted| *wanted == view.element));
                stretch.extend(views.map(|view| (Entry(id, view.id, 0), Some(view))).take(count));
            }
            stretch.retain(|(entry, _)| Some(*entry) > after);
            stretch
        })
    }
}
