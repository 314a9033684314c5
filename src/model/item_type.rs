//! The types that `itemDefinition`s give to messages and data objects.

use super::xml::unqualified;
use crate::{
    feel::{Json, Text, Value},
    files::did_you_mean,
};
use std::collections::BTreeMap;

const MAX_DEPTH: usize = 32;

/// The type that an `itemDefinition` gives to a message or a data object.
#[derive(Debug, Clone, PartialEq)]
pub struct ItemType {
    /// As the model writes it.
    pub name: Text,
    shape: Shape,
}

#[derive(Debug, Clone, PartialEq)]
enum Shape {
    Any,
    /// A type that is defined elsewhere, as in an XML Schema or a Java class: we know only its name.
    Opaque(Text),
    Simple(&'static str),
    List(Box<Shape>),
    Context(BTreeMap<Text, Shape>),
}

/// Each simple type, by the name that [`Value::type_name`] gives it, with its names in FEEL and XML Schema.
const SIMPLE: &[(&str, &[&str])] = &[
    ("text", &["string", "normalizedString", "token", "anyURI", "base64Binary", "hexBinary"]),
    ("number", &["number", "decimal", "double", "float"]),
    (
        "whole number",
        &[
            "integer",
            "int",
            "long",
            "short",
            "byte",
            "unsignedInt",
            "unsignedLong",
            "positiveInteger",
            "nonNegativeInteger",
        ],
    ),
    ("boolean", &["boolean", "bool"]),
    ("date", &["date"]),
    ("time", &["time"]),
    ("date and time", &["date and time", "dateTime"]),
    ("duration", &["duration"]),
    ("days and time duration", &["days and time duration", "dayTimeDuration"]),
    ("years and months duration", &["years and months duration", "yearMonthDuration"]),
];

impl ItemType {
    /// Reads a `structureRef`: a FEEL type, an XML Schema simple type, or the name of a type that we cannot see into.
    pub fn parse(structure: &str, is_collection: bool) -> Result<Self, String> {
        let mut rest = structure;
        let shape = parse_shape(&mut rest, 0)?;
        if !rest.trim().is_empty() {
            return Err(format!("the type ends before `{}`", rest.trim()));
        }
        Ok(match is_collection {
            true => Self { name: format!("list<{structure}>").into(), shape: Shape::List(Box::new(shape)) },
            false => Self { name: structure.into(), shape },
        })
    }

    pub(super) fn opaque(name: &str) -> Self {
        Self { name: name.into(), shape: Shape::Opaque(name.into()) }
    }

    /// Whether we know more of it than its name.
    pub fn is_checked(&self) -> bool {
        !matches!(self.shape, Shape::Opaque(_))
    }

    pub(super) fn has_field(&self, name: &str) -> bool {
        matches!(&self.shape, Shape::Context(fields) if fields.contains_key(name))
    }

    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        self.shape == other.shape || self.shape == Shape::Any || other.shape == Shape::Any
    }

    /// A value fits if it has every field of the type; it may have more. As in FEEL, a field or item that is null fits.
    /// The error says where it does not.
    pub fn check(&self, json: &Json) -> Result<(), String> {
        self.shape.check(&json.value()).map_err(|(path, fault)| match path.trim_start_matches('.') {
            "" => format!("the value {fault}"),
            path => format!("`{path}` {fault}"),
        })
    }
}

impl Shape {
    /// The error is the path to the fault, and the fault.
    fn check(&self, value: &Value) -> Result<(), (String, String)> {
        let part = |shape: &Shape, value: &Value| if value.is_null() { Ok(()) } else { shape.check(value) };
        let wanted = match (self, value) {
            (Self::Any | Self::Opaque(_), _) => return Ok(()),
            (Self::Simple(name), _) if is_a(name, value) => return Ok(()),
            (Self::List(item), Value::List(list)) => {
                return list.as_slice().iter().zip(1..).try_for_each(|(value, place): (_, u64)| {
                    part(item, value).map_err(|(path, fault)| (format!("[{place}]{path}"), fault))
                });
            }
            (Self::Context(fields), Value::Context(context)) => {
                return fields.iter().try_for_each(|(name, shape)| {
                    let checked = context
                        .get(name)
                        .map_or(Err((String::new(), "is missing".into())), |value| part(shape, &value));
                    checked.map_err(|(path, fault)| (format!(".{name}{path}"), fault))
                });
            }
            (Self::Simple(name), _) => name,
            (Self::List(_), _) => "list",
            (Self::Context(_), _) => "context",
        };
        Err((String::new(), format!("is {}, but its type is {wanted}", value.describe())))
    }
}

/// JSON holds dates, times and durations as ISO 8601 text.
fn is_a(name: &str, value: &Value) -> bool {
    match (name, value) {
        ("text", _) | (_, Value::Bool(_)) | ("number", _) => value.type_name() == name,
        ("whole number", Value::Number(_)) => !value.to_plain_text().contains('.'),
        (_, Value::Text(text)) => Value::temporal(text)
            .is_some_and(|read| read.type_name() == name || (name == "duration" && read.to_span().is_some())),
        _ => false,
    }
}

fn parse_shape(rest: &mut &str, depth: usize) -> Result<Shape, String> {
    if depth > MAX_DEPTH {
        return Err(format!("a type may nest at most {MAX_DEPTH} levels deep"));
    }
    let written = take_until(rest, &['<', '>', ',']);
    let name = unqualified(written);
    let has_parts = take(rest, '<');
    let shape = match name.to_ascii_lowercase().as_str() {
        "" => return Err("a type is missing".into()),
        "list" if has_parts => Shape::List(Box::new(parse_shape(rest, depth + 1)?)),
        "context" if has_parts => Shape::Context(parse_fields(rest, depth + 1)?),
        _ if has_parts => return Err(format!("only `list` and `context` take parts, and `{name}` does not")),
        "list" => Shape::List(Box::new(Shape::Any)),
        "context" => Shape::Context(BTreeMap::new()),
        "any" | "anytype" => Shape::Any,
        _ => match SIMPLE.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name))) {
            Some((simple, _)) => Shape::Simple(simple),
            None if depth == 0 && !name.contains(['{', '}']) => Shape::Opaque(name.into()),
            None => {
                let help = did_you_mean(name, SIMPLE.iter().flat_map(|(_, names)| names.iter().copied()));
                return Err(format!(
                    "the type `{written}` is unknown{}",
                    help.map_or(String::new(), |help| format!("; {help}"))
                ));
            }
        },
    };
    if has_parts && !take(rest, '>') {
        return Err(format!("`{name}<` is not closed"));
    }
    Ok(shape)
}

fn parse_fields(rest: &mut &str, depth: usize) -> Result<BTreeMap<Text, Shape>, String> {
    let mut fields = BTreeMap::new();
    loop {
        let name = take_until(rest, &[':', '<', '>', ',']).trim_matches(['"', '`']);
        if name.is_empty() || !take(rest, ':') {
            return Err(format!("the field `{name}` needs a name, a colon and a type"));
        }
        fields.insert(name.into(), parse_shape(rest, depth)?);
        if !take(rest, ',') {
            return Ok(fields);
        }
    }
}

fn take_until<'a>(rest: &mut &'a str, ends: &[char]) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    *rest = after;
    taken.trim()
}

fn take(rest: &mut &str, sign: char) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after).is_some()
}
