//! Which of the events that listen for one name have to look at a message.

use super::Listener;
use crate::{
    feel::{Env, Expression, Value},
    message::Message,
};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;

/// Fewer events than this are simply tried in turn, which also leaves fuller evidence.
const WORTH_A_SWITCH: usize = 8;

/// Events are given by their positions in the directory.
#[derive(Debug)]
pub(super) struct Selection {
    pub all: Vec<u32>,
    unswitched: Vec<u32>,
    switches: Vec<Switch>,
}

/// Events whose Filter 1 each demand a constant of one expression: one look-up rules out all but a few.
#[derive(Debug)]
struct Switch {
    subject: Expression,
    constant_type: &'static str,
    members: Vec<u32>,
    by_constant: HashMap<Vec<u8>, Vec<u32>>,
}

impl Selection {
    /// Each listener comes with whether its version is the newest of its process.
    pub fn new(listeners: &[(&Listener, bool)]) -> Self {
        // An old version may no longer listen, a computed name may be another, and a type is checked before Filter 1,
        // so those are always looked at.
        let demands_of = |&(listener, is_newest): &(&Listener, bool)| {
            let eligible =
                is_newest && listener.name.is_some() && listener.event().is_some_and(|e| e.item_type.is_none());
            let conjuncts = listener.payload_filter().filter(|_| eligible).into_iter().flat_map(Expression::conjuncts);
            conjuncts.filter_map(demand).collect::<Vec<_>>()
        };
        let demands: Vec<_> = listeners.iter().map(demands_of).collect();
        let mut constants: HashMap<_, HashSet<_>> = HashMap::default();
        for (subject, constant) in demands.iter().flatten() {
            constants.entry((subject.source(), constant.type_name())).or_default().insert(key_of(constant));
        }
        let variety =
            |(subject, constant): &&(Expression, Value)| constants[&(subject.source(), constant.type_name())].len();
        let all = Vec::from_iter(listeners.iter().map(|(listener, _)| listener.position));
        let (mut switches, mut unswitched) = (BTreeMap::new(), Vec::new());
        for (position, demands) in all.iter().zip(&demands) {
            let Some((subject, constant)) =
                demands.iter().max_by_key(variety).filter(|best| variety(best) >= WORTH_A_SWITCH)
            else {
                unswitched.push(*position);
                continue;
            };
            let constant_type = constant.type_name();
            let switch = switches.entry((subject.source(), constant_type)).or_insert_with(|| Switch {
                subject: subject.clone(),
                constant_type,
                members: Vec::new(),
                by_constant: HashMap::default(),
            });
            switch.members.push(*position);
            switch.by_constant.entry(key_of(constant)).or_default().push(*position);
        }
        Self { all, unswitched, switches: switches.into_values().collect() }
    }

    /// Adds the events that have to look at `message`, and tells of how many Filter 1 is sure to be false.
    pub fn select(&self, message: &Message, env: Env, selected: &mut SmallVec<u32, 4>) -> usize {
        let before = selected.len();
        selected.extend(&self.unswitched);
        self.switches.iter().for_each(|switch| selected.extend(switch.possible(message, env)));
        self.all.len() - (selected.len() - before)
    }
}

impl Switch {
    fn possible(&self, message: &Message, env: Env) -> &[u32] {
        match self.subject.evaluate(message, env) {
            Ok(value) if value.type_name() == self.constant_type => {
                self.by_constant.get(&key_of(&value)).map_or(&[], Vec::as_slice)
            }
            // Comparing another type gives null, not false, and that has to be told.
            _ => &self.members,
        }
    }
}

/// `subject = constant`, for a text or a number.
fn demand(conjunct: Expression) -> Option<(Expression, Value)> {
    let (left, right) = conjunct.as_equality()?;
    [(&left, &right), (&right, &left)].into_iter().find_map(|(subject, constant)| {
        let constant = constant.as_constant().filter(|value| matches!(value, Value::Text(_) | Value::Number(_)))?;
        subject.is_pure().then(|| (subject.clone(), constant.clone()))
    })
}

fn key_of(value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    value.equality_key(&mut key);
    key
}
