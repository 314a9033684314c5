//! YAML files, with errors located.

use super::{Problem, Problems, SourceFile, suggestion};
use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter, budget::BudgetBreach};
use std::{ops::Range, sync::Arc};

/// How many events a file's aliases may stand for, all together.
const MAX_ALIASED_EVENTS: usize = 100_000;
const QUOTE_IT: &str =
    "put a value in single quotes if it begins with a quote, a bracket or `*`, or holds `: ` or ` #`";

/// Reads a file's one document. serde-saphyr's default budget bounds its nesting and its size.
pub fn yaml<T: DeserializeOwned>(file: &Arc<SourceFile>) -> Result<T, Problems> {
    let mut options = serde_saphyr::Options::default();
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_EVENTS;
    if let Some(budget) = &mut options.budget {
        // One anchor that hundreds of rules use is ordinary, and the limit above bounds what aliases cost.
        budget.enforce_alias_anchor_ratio = false;
        budget.max_merge_keys = budget.max_aliases;
    }
    serde_saphyr::from_str_with_options(&file.text, options).map_err(|error| {
        let mut error = error.without_snippet();
        let span = error.location().as_ref().map_or(0..0, yaml_span);
        while let Error::AliasError { error: within, .. } = error {
            error = within;
        }
        match error {
            Error::SerdeUnknownField { field, expected, .. } => {
                Problem::new(file, span, format!("unknown key `{field}`")).with_help(suggestion(field, expected))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                Problem::new(file, span, format!("unknown value `{variant}`")).with_help(suggestion(variant, expected))
            }
            Error::Unexpected { expected: "sequence start", .. } => Problem::new(file, span, "this must be a list")
                .with_help("write it as `[first, second]`, or begin each item with `- ` on a line of its own"),
            Error::Unexpected { expected: "mapping start", .. } => {
                Problem::new(file, span, "this must be keys with their values").with_help("write each as `key: value`")
            }
            Error::Unexpected { expected: "string scalar", .. } => {
                Problem::new(file, span, "this must be text").with_help(QUOTE_IT)
            }
            Error::UnknownAnchor { .. } => {
                Problem::new(file, span, "this reads as an alias, and there is no such anchor").with_help(QUOTE_IT)
            }
            Error::Budget { breach: BudgetBreach::Depth { depth }, .. } => {
                Problem::new(file, span, format!("this is nested more than {} levels deep", depth - 1))
                    .with_help("join conditions with `and`, in place of an `except` within an `except`")
            }
            Error::Budget { breach, .. } => {
                let what = match breach {
                    BudgetBreach::Aliases { aliases } => format!("more than {} aliases", aliases - 1),
                    BudgetBreach::Anchors { anchors } => format!("more than {} anchors", anchors - 1),
                    BudgetBreach::Events { events } => format!("more than {} values, lists and mappings", events - 1),
                    _ => "more than can be read".into(),
                };
                Problem::new(file, span, format!("the file has {what}")).with_help("make it shorter, or split it")
            }
            Error::AliasReplayLimitExceeded { .. } => {
                let message = format!("aliases stand for more than {MAX_ALIASED_EVENTS} values, lists and mappings");
                Problem::new(file, span, message).with_help("use fewer aliases within anchors, or split the file")
            }
            Error::Eof { .. } => Problem::new(file, span, "the file is empty, or cut short"),
            Error::ExternalMessage { .. } => Problem::new(file, span, UserMessageFormatter.format_message(error))
                .with_help(format!("indent with spaces, and {QUOTE_IT}")),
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
