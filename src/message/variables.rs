use crate::feel::{Json, Text};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
};

/// Named values. A clone shares their text, so many jobs can carry one large variable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables(BTreeMap<Text, Json>);

impl Variables {
    /// An object's fields; anything else has none.
    pub fn of(object: &Json) -> Self {
        object.fields().into_iter().collect()
    }

    pub fn to_json(&self) -> Json {
        Json::object(self.entries())
    }

    pub fn entries(&self) -> impl Iterator<Item = (Text, Json)> {
        self.iter().map(|(name, value)| (name.clone(), value.clone()))
    }
}

impl FromIterator<(Text, Json)> for Variables {
    fn from_iter<I: IntoIterator<Item = (Text, Json)>>(entries: I) -> Self {
        let mut variables = Self::default();
        variables.extend(entries);
        variables
    }
}

impl Deref for Variables {
    type Target = BTreeMap<Text, Json>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Variables {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
