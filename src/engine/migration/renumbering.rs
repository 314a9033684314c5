//! Gives all that an instance stores the numbers of another version's elements and flows.

use crate::{
    engine::{
        Instance, Version,
        instance::{Phase, Token, Undo},
        step::Step,
    },
    feel::Text,
    model::{Element, ElementIx, FlowIx, Kind, Process},
};
use std::{collections::BTreeMap, mem::discriminant, sync::Arc};

/// Finds each element's counterpart in the new version.
pub(super) struct Renumbering<'a> {
    pub from: &'a Process,
    to: &'a Process,
    counterparts: Vec<Option<ElementIx>>,
}

impl<'a> Renumbering<'a> {
    pub fn new(from: &'a Process, to: &'a Process, renames: &[(Text, Text)]) -> Result<Self, String> {
        let mut by_id: BTreeMap<&str, ElementIx> = to.elements.iter().map(|element| &*element.id).zip(0..).collect();
        let renamed = renames.iter().map(|(old, new)| match by_id.get(&**new) {
            Some(&ix) => Ok((&**old, ix)),
            None => Err(format!("`{old}` is mapped to `{new}`, which that version does not have")),
        });
        by_id.extend(renamed.collect::<Result<Vec<_>, String>>()?);
        let counterparts = from.elements.iter().map(|element| by_id.get(&*element.id).copied()).collect();
        Ok(Self { from, to, counterparts })
    }

    /// The counterpart, if it is the same kind of element.
    pub fn alike(&self, old: ElementIx) -> Option<ElementIx> {
        let shape = |element: &Element| {
            let role = match element.kind {
                Kind::SubProcess { is_handler, isolated, .. } => (is_handler, isolated),
                _ => (false, false),
            };
            let looping = element.multi_instance.as_ref().map(|multi| multi.sequential);
            (discriminant(&element.kind), element.trigger().map(discriminant), looping, role)
        };
        let new = (*self.counterparts.get(old as usize)?)?;
        (shape(self.from.element(old)) == shape(self.to.element(new))).then_some(new)
    }

    /// Renumbers something active, which must have a counterpart of its kind in the same scope.
    fn active(&self, element: &mut ElementIx) -> Result<(), String> {
        let old = self.from.element(*element);
        let id = &old.id;
        let new = match (self.counterparts[*element as usize], self.alike(*element)) {
            (None, _) => return Err(format!("`{id}` is active, and that version has no such element; map it to one")),
            (Some(new), None) => {
                return Err(format!("`{id}` is active, and `{}` is another kind of element", self.to.element(new).id));
            }
            (_, Some(new)) => new,
        };
        if old.parent.map(|parent| self.counterparts[parent as usize]) != self.to.element(new).parent.map(Some) {
            return Err(format!("`{id}` is active, and `{}` is in another scope", self.to.element(new).id));
        }
        *element = new;
        Ok(())
    }

    fn flow(&self, old: FlowIx) -> Result<FlowIx, String> {
        let (flow, mut target) = (self.from.flow(old), self.from.flow(old).target);
        self.active(&mut target)?;
        let mut incoming = self.to.element(target).incoming.iter().copied();
        let by_id = incoming.clone().find(|&new| self.to.flow(new).id == flow.id);
        let by_source = incoming.find(|&new| Some(self.to.flow(new).source) == self.counterparts[flow.source as usize]);
        by_id.or(by_source).ok_or_else(|| format!("a token waits on the flow `{}`, which that version lacks", flow.id))
    }

    /// Renumbers all of `moved` but its open events, which are the plan's.
    pub fn apply(&self, before: &Instance, moved: &mut Instance, version: &Arc<Version>) -> Result<(), String> {
        moved.version = version.clone();
        for id in before.subtree(Instance::TOP) {
            self.token(id, moved.token_mut(id))?;
        }
        let live = &mut moved.live;
        for hold in live.holds.values_mut() {
            self.step(&mut hold.retry)?;
            let fallback = before.token(hold.token).element;
            hold.element = self.alike(hold.element).or(self.alike(fallback)).unwrap_or_default();
        }
        live.parked.values_mut().try_for_each(|(_, step)| self.step(step))?;
        self.undo(live.undo.values_mut().collect())?;
        for ((scope, _, age), entry) in Vec::from_iter(live.undo.keys().copied()).into_iter().zip(live.undo.take_all())
        {
            live.undo.insert((scope, entry.activity, age), entry);
        }
        live.requests.values_mut().try_for_each(|request| self.active(&mut request.event))?;

        let mut retired = Vec::<Text>::new();
        let mut past = |old: ElementIx| {
            let id = before.element_id(old);
            let current = self.counterparts.get(old as usize).copied().unwrap_or_else(|| self.to.find(id));
            current.unwrap_or_else(|| {
                let place = retired.iter().position(|known| known == id).unwrap_or_else(|| {
                    retired.push(id.into());
                    retired.len() - 1
                });
                (self.to.elements.len() + place) as ElementIx
            })
        };
        live.history.renumber(&mut past);
        let mut counts = BTreeMap::<ElementIx, u32>::new();
        for &(old, count) in &live.completed {
            counts.entry(past(old)).and_modify(|sum| *sum = sum.saturating_add(count)).or_insert(count);
        }
        (live.completed, live.retired) = (counts.into_iter().collect(), retired);
        moved.regroup_children();
        Ok(())
    }

    fn token(&self, id: u64, token: &mut Token) -> Result<(), String> {
        if id == Instance::TOP {
            let start = self.alike(token.element).filter(|start| self.to.root.starts.contains(start));
            token.element = start.or(self.to.root.starts.first().copied()).ok_or("that version has no start event")?;
        } else {
            self.active(&mut token.element)?;
        }
        if let Phase::Arrived(Some(flow)) = &mut token.phase {
            *flow = self.flow(*flow)?;
        }
        let Some(rare) = &mut token.rare else { return Ok(()) };
        rare.lookout = None;
        for (old, count) in std::mem::take(&mut rare.joins).into_values().flat_map(|join| join.marks) {
            let flow = self.flow(old)?;
            rare.joins.entry(self.to.flow(flow).target).or_default().marks.insert(flow, count);
        }
        rare.parked.iter_mut().flatten().try_for_each(|step| self.step(step))
    }

    fn undo(&self, mut pending: Vec<&mut Undo>) -> Result<(), String> {
        while let Some(Undo { activity, handler, inner, .. }) = pending.pop() {
            let id = &self.from.element(*activity).id;
            let lacking = || format!("`{id}` can still be compensated, and that version lacks it or its handler");
            let new = self.counterparts[*activity as usize].ok_or_else(lacking)?;
            *handler = self.alike(*handler).or(self.to.element(new).compensation_handler).ok_or_else(lacking)?;
            *activity = new;
            pending.extend(inner);
        }
        Ok(())
    }

    fn step(&self, step: &mut Step) -> Result<(), String> {
        step.events_mut().into_iter().try_for_each(|event| self.active(event))
    }
}
