//! YAML files, with errors located.

use super::{Problem, Problems, SourceFile, suggestion};
use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter};
use std::{ops::Range, sync::Arc};

/// Reads a file's one document. serde-saphyr's default budget bounds nesting and what aliases may expand to.
pub fn yaml<T: DeserializeOwned>(file: &Arc<SourceFile>) -> Result<T, Problems> {
    serde_saphyr::from_str(&file.text).map_err(|error| {
        let error = error.without_snippet();
        let span = error.location().as_ref().map_or(0..0, yaml_span);
        match error {
            Error::SerdeUnknownField { field, expected, .. } => {
                Problem::new(file, span, format!("unknown key `{field}`")).with_help(suggestion(field, expected))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                Problem::new(file, span, format!("unknown value `{variant}`")).with_help(suggestion(variant, expected))
            }
            _ => Problem::new(file, span, UserMessageFormatter.format_message(error)),
        }
        .into()
    })
}

/// The bytes that a location covers, such as a [`serde_saphyr::Spanned`]'s `referenced`.
pub fn yaml_span(location: &Location) -> Range<usize> {
    let span = location.span();
    let start = span.byte_offset().unwrap_or(span.offset()) as usize;
    start..start + span.byte_len().unwrap_or(span.len()) as usize
}
