//! Syntax errors that say what was expected, what was found, and how FEEL spells what was probably meant.

use std::ops::Range;

use pest::error::{Error, ErrorVariant, InputLocation};

use super::{Rule, names::is_name_part};
use crate::feel::limits::MAX_NESTING;

/// Why source text cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    /// Byte offsets in the source.
    pub span: Range<usize>,
    pub help: Option<String>,
}

impl SyntaxError {
    pub(super) fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span, help: None }
    }

    pub(super) fn with_help(self, help: Option<String>) -> Self {
        Self { help, ..self }
    }

    pub(super) fn too_deep(source: &str, at: usize) -> Self {
        let message = format!("the expression is nested past the limit of {MAX_NESTING} levels");
        Self::new(message, at..source.ceil_char_boundary(at + 1))
    }

    pub(super) fn from_pest(error: &Error<Rule>, source: &str) -> Self {
        // pest's only other error is that the stack ran low.
        let ErrorVariant::ParsingError { positives, .. } = &error.variant else { return Self::too_deep(source, 0) };
        let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
        let (before, rest) = source.split_at(source.floor_char_boundary(at));
        let word = rest.find(|c| !is_name_part(c)).unwrap_or(rest.len());
        let token = &rest[..rest.ceil_char_boundary(word.clamp(1, 40))];
        let found = if token.is_empty() { "the end".into() } else { format!("`{token}`") };
        let message = format!("expected {}, found {found}", expectations(positives));
        Self::new(message, before.len()..before.len() + token.len())
            .with_help(hint(before, token, rest).map(Into::into))
    }
}

fn expectations(rules: &[Rule]) -> String {
    let after_value = rules.contains(&Rule::arithmetic);
    let either_bracket = rules.contains(&Rule::close_paren) && rules.contains(&Rule::close_bracket);
    let mut words: Vec<&str> = Vec::new();
    for rule in rules {
        let word = match rule {
            Rule::then => "`then`",
            Rule::else_word => "`else`",
            Rule::return_word => "`return`",
            Rule::satisfies => "`satisfies`",
            Rule::comma => "`,`",
            Rule::colon => "`:`",
            Rule::close_paren | Rule::close_bracket if either_bracket => "a closing bracket",
            Rule::close_paren => "`)`",
            Rule::close_bracket => "`]`",
            Rule::close_brace => "`}`",
            Rule::close_angle => "`>`",
            Rule::range_end => "`]`, `)`",
            Rule::EOI => "the end",
            _ if after_value => "an operator",
            Rule::r#in => "`in`",
            Rule::type_of | Rule::type_name => "a type",
            Rule::label | Rule::entry | Rule::key | Rule::parameter | Rule::iteration => "a name",
            _ => "a value",
        };
        if !words.contains(&word) {
            words.push(word);
        }
    }
    if words.contains(&"a value") {
        words.retain(|word| *word != "a name");
    }
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        Some((only, [])) => (*only).into(),
        None => "a value".into(),
    }
}

fn hint(before: &str, token: &str, rest: &str) -> Option<&'static str> {
    Some(match token {
        "=" if before.ends_with('=') => "FEEL compares with a single `=`",
        "=" if before.trim().is_empty() => "leave out the leading `=`",
        ">" if before.ends_with('<') => "write `!=`",
        "&" | "AND" => "write `and`",
        "|" | "OR" => "write `or`",
        "!" => "write `not(…)`",
        "not" => "write `not(x in …)`",
        "%" => "write `modulo(a, b)`",
        "^" => "write `**`",
        "'" | "‘" | "“" | "”" => "text stands in straight double quotes",
        "\"" if !rest[1..].contains('"') => "this text has no closing quote",
        "/" if rest.starts_with("/*") => "this comment has no closing `*/`",
        "$" | "#" | "{" if before.ends_with(['$', '#']) || rest[1..].starts_with('{') => "write FEEL, without `${…}`",
        "null" | "true" | "false" => "compare with `=` or `!=`",
        _ => return None,
    })
}
