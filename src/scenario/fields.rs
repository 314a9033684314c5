//! The fields of a step, each read as the type that it must have.

use crate::{
    feel::{Json, Text},
    files::suggestion,
};
use bytes::Bytes;
use indexmap::IndexMap;
use serde_json::value::RawValue;

/// An object's fields, not yet decoded. A null field counts as absent.
pub(super) struct Fields<'a>(IndexMap<Text, &'a RawValue, foldhash::fast::RandomState>);

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text).map(Self)
    }

    pub fn allow(&self, kind: &str, known: &[&str]) -> Result<(), String> {
        match self.0.keys().find(|key| *key != kind && !known.contains(&key.as_str())) {
            Some(key) if known.is_empty() => Err(format!("`{kind}` takes no other field, but there is `{key}`")),
            Some(key) => Err(format!("`{kind}` has no field `{key}`; {}", suggestion(key, known))),
            None => Ok(()),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(Text::as_str)
    }

    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|raw| raw.get()).filter(|raw| *raw != "null")
    }

    pub fn json(&self, name: &str) -> Result<Option<Json>, String> {
        let parse = |raw: &str| {
            Json::parse(Bytes::copy_from_slice(raw.as_bytes())).map_err(|error| format!("`{name}`: {error}"))
        };
        self.raw(name).map(parse).transpose()
    }

    pub fn object(&self, name: &str) -> Result<Option<Json>, String> {
        match self.json(name)? {
            Some(json) if !json.is_object() => Err(format!("`{name}` must be an object")),
            json => Ok(json),
        }
    }

    /// Text, or a number as a tag would show it.
    pub fn text(&self, name: &str) -> Result<Option<Text>, String> {
        match self.raw(name) {
            Some(raw) if raw.starts_with(|first: char| first == '-' || first.is_ascii_digit()) => {
                Ok(self.json(name)?.and_then(|number| number.value().to_tag()))
            }
            _ => self.typed(name, "text"),
        }
    }

    pub fn typed<T: serde::Deserialize<'a>>(&self, name: &str, wanted: &str) -> Result<Option<T>, String> {
        self.raw(name).map(serde_json::from_str).transpose().map_err(|_| format!("`{name}` must be {wanted}"))
    }
}
