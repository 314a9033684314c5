//! What correlation reads of an instance's variables, so that a write to anything else costs it nothing.

use super::{Element, ElementIx};
use crate::feel::{Expression, Json, Path, Text, Value};
use foldhash::HashMap;
use indexmap::IndexMap;

/// A variable, or a fixed path into one, that the process's `tags` or some Filter 3 reads.
#[derive(Debug, Default)]
pub struct Reading {
    pub path: Path,
    pub gives_tags: bool,
    /// The events whose Filter 3 reads it.
    pub events: Vec<ElementIx>,
}

/// All of one process, each given by its place.
#[derive(Debug)]
pub struct Readings {
    all: Vec<Reading>,
    by_variable: HashMap<Text, Vec<usize>>,
}

impl Readings {
    pub(super) fn new(tags: Option<&Expression>, elements: &[Element]) -> Self {
        let filters =
            (0..).zip(elements).filter_map(|(ix, it)| Some((Some(ix), it.message_event()?.data_filter.as_ref()?)));
        let mut all = IndexMap::<&Path, Reading>::new();
        for (event, expression) in tags.map(|tags| (None, tags)).into_iter().chain(filters) {
            for path in expression.reads() {
                let reading = all.entry(path).or_insert_with(|| Reading { path: path.clone(), ..Reading::default() });
                reading.gives_tags |= event.is_none();
                reading.events.extend(event);
            }
        }
        let mut by_variable = HashMap::<_, Vec<_>>::default();
        all.keys().enumerate().for_each(|(place, path)| by_variable.entry(path[0].clone()).or_default().push(place));
        Self { all: all.into_values().collect(), by_variable }
    }

    pub fn get(&self, place: usize) -> &Reading {
        &self.all[place]
    }

    /// Those that a write of a variable may change. `values` are its old and new one, where both are at hand.
    pub fn changed(&self, variable: &str, values: Option<(&Json, &Json)>) -> impl Iterator<Item = usize> {
        let places = self.by_variable.get(variable).into_iter().flatten().copied();
        places.filter(move |place| values.is_none_or(|(old, new)| differ_at(old, new, &self.all[*place].path[1..])))
    }
}

fn differ_at(old: &Json, new: &Json, fields: &[Text]) -> bool {
    match fields.split_first() {
        Some((field, rest)) if old.is_object() && new.is_object() => {
            let [old, new] = [old, new].map(|whole| Json::from_value(&whole.field(field).unwrap_or(Value::Null)));
            differ_at(&old, &new, rest)
        }
        _ => old != new,
    }
}
