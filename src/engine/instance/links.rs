//! What a decoded instance needs before it can run: the links that are not stored, and proof that its numbers lead somewhere.

use super::{Instance, Phase, Token};
use crate::{
    engine::step::Step,
    model::{ElementIx, FlowIx, Process},
};
use smallvec::SmallVec;

impl Instance {
    /// Builds each token's children and what it owns. `None` if a number leads nowhere.
    pub(super) fn link(&mut self) -> Option<()> {
        self.fits_its_model().then_some(())?;
        let live = &mut self.live;
        live.waits.iter_mut().for_each(|(id, wait)| wait.id = *id);
        let requests = live.requests.iter();
        live.callers
            .extend(requests.map(|((_, id), request)| (request.to.clone(), request.correlation_id.clone(), *id)));
        let mut owners = SmallVec::<(u64, u64), 4>::new();
        owners.extend(live.waits.iter().map(|(id, wait)| (*id, wait.scope)));
        owners.extend(live.timers.iter().map(|(id, timer)| (*id, timer.token)));
        owners.extend(live.conditions.iter().map(|(id, condition)| (*id, condition.token)));
        owners.extend(live.jobs.iter().map(|(id, job)| (*id, job.token)));
        owners.extend(live.holds.iter().map(|(id, hold)| (*id, hold.token)));
        // A token closes what it owns by age, whether or not it has been stored.
        owners.sort_unstable();
        let tokens: SmallVec<_, 4> = live.tokens.iter().map(|(id, token)| (*id, token.parent, token.element)).collect();
        for (id, token) in owners {
            self.find_mut(token)?.owned.push(id);
            self.event_of(id).is_none_or(|event| has_element(&self.version.process, event)).then_some(())?;
        }
        for (id, parent, element) in tokens {
            let key = (parent < id && id <= self.live.last_token).then(|| self.child_key(element, id))?;
            self.find_mut(parent)?.children.insert(key);
        }
        Some(())
    }

    /// Whether the model has the elements and flows that tokens, holds, requests and compensations name.
    fn fits_its_model(&mut self) -> bool {
        let (process, live) = (&self.version.process, &mut self.live);
        let has = |element| has_element(process, element);
        let mut undo: Vec<_> = live.undo.values().collect();
        let mut all_undo = std::iter::from_fn(|| undo.pop().inspect(|entry| undo.extend(&entry.inner)));
        all_undo.all(|entry| has(entry.activity) && has(entry.handler))
            && token_fits(process, &mut self.top)
            && live.tokens.values_mut().all(|token| token_fits(process, token))
            && live.holds.values_mut().all(|hold| has(hold.element) && step_fits(process, &mut hold.retry))
            && live.parked.values_mut().all(|(_, step)| step_fits(process, step))
            && live.requests.values().all(|request| has(request.event))
    }
}

fn has_element(process: &Process, element: ElementIx) -> bool {
    (element as usize) < process.elements.len()
}

fn step_fits(process: &Process, step: &mut Step) -> bool {
    step.events_mut().into_iter().all(|event| has_element(process, *event))
}

fn token_fits(process: &Process, token: &mut Token) -> bool {
    let leads_to = |flow: FlowIx, target| process.flows.get(flow as usize).is_some_and(|flow| flow.target == target);
    has_element(process, token.element)
        && !matches!(token.phase, Phase::Arrived(Some(flow)) if !leads_to(flow, token.element))
        && token.rare.as_mut().is_none_or(|rare| {
            let mut joins = rare.joins.iter();
            joins.all(|(&at, join)| has_element(process, at) && join.marks.keys().all(|&flow| leads_to(flow, at)))
                && rare.parked.iter_mut().flatten().all(|step| step_fits(process, step))
        })
}
