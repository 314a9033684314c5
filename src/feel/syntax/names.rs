//! Names that the grammar cannot find by itself.
//!
//! `a-b` is a subtraction and `days in week` a test, unless something is known by that name. So before parsing, the
//! signs and spaces in each use of such a name are masked with `_`. Offsets stay the same, and the builder reads
//! names from the original text.

use std::collections::BTreeSet;

use crate::feel::Text;

/// A longer name with signs or keywords in it needs backticks.
const MAX_NAME_BYTES: usize = 128;
const KEYWORDS: [&str; 19] = [
    "and",
    "or",
    "between",
    "instance",
    "in",
    "then",
    "else",
    "return",
    "satisfies",
    "true",
    "false",
    "null",
    "if",
    "for",
    "some",
    "every",
    "function",
    "AND",
    "OR",
];

fn is_name_start(c: char) -> bool {
    matches!(c, 'a'..='z' | 'A'..='Z' | '_' | '?' | '$' | '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}' | '\u{F8}'..='\u{1FFF}'
        | '\u{2070}'..='\u{218F}' | '\u{2600}'..='\u{2FEF}' | '\u{3001}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FEFE}'
        | '\u{FF00}'..='\u{EFFFF}')
}

pub(super) fn is_name_part(c: char) -> bool {
    is_name_start(c) || matches!(c, '0'..='9' | '\u{B7}' | '\u{200C}' | '\u{200D}' | '\u{203F}' | '\u{2040}')
}

fn is_sign(c: char) -> bool {
    matches!(c, '.' | '/' | '-' | '’' | '\'' | '+' | '*')
}

/// The name that some source text spells: without backticks, or with single spaces between its words.
pub(super) fn normalise(text: &str) -> Text {
    match text.strip_circumfix('`', '`') {
        Some(quoted) => quoted.into(),
        None => text.split_whitespace().collect::<Vec<_>>().join(" ").into(),
    }
}

/// The start of `text` that could be a name.
fn name_run(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(MAX_NAME_BYTES)];
    text.split(|c| !(is_name_part(c) || is_sign(c) || c == ' ')).next().unwrap_or_default()
}

fn needs_mask(name: &str) -> bool {
    name.starts_with(is_name_start)
        && name.ends_with(is_name_part)
        && name_run(name) == name
        && (name.contains(is_sign) || (name.contains(' ') && name.split(' ').any(|word| KEYWORDS.contains(&word))))
}

/// The source with known names masked. A key of a context, or a parameter, is known from the place where it stands.
pub(super) fn mask(source: &str, known_names: &[Text]) -> String {
    let mut known: BTreeSet<&str> = known_names.iter().map(Text::as_str).filter(|name| needs_mask(name)).collect();
    let (mut masked, mut rest) = (String::with_capacity(source.len()), source);
    let (mut may_be_key, mut in_parameters) = (false, false);
    while let Some(first) = rest.chars().next() {
        let mut length = token_length(rest, first);
        if may_be_key {
            let (key, written) = match first {
                '"' => (rest[..length].trim_matches('"'), length),
                _ => (name_run(rest).trim_end(), name_run(rest).len()),
            };
            let ends: &[char] = if in_parameters { &[':', ',', ')'] } else { &[':'] };
            if needs_mask(key) && rest[written..].trim_start().starts_with(ends) {
                known.insert(key);
            }
        }
        match longest_known(rest, &known) {
            Some(name) => {
                length = name;
                masked.extend(std::iter::repeat_n('_', length));
            }
            None => masked.push_str(&rest[..length]),
        }
        let defines = &rest[..length] == "function" && rest[length..].trim_start().starts_with('(');
        in_parameters = defines || (in_parameters && first != ')');
        may_be_key = matches!(first, '{' | ',')
            || (in_parameters && first == '(')
            || (may_be_key && (first.is_whitespace() || first == '/'));
        rest = &rest[length..];
    }
    masked
}

/// The length of the longest known name that `text` begins with.
fn longest_known(text: &str, known: &BTreeSet<&str>) -> Option<usize> {
    if known.is_empty() || !text.starts_with(is_name_start) {
        return None;
    }
    let run = name_run(text);
    let ends = std::iter::once(run.len()).chain(run.rmatch_indices(|c| !is_name_part(c)).map(|(at, _)| at));
    ends.into_iter().find(|&end| known.contains(&run[..end]) && !text[end..].starts_with(is_name_part))
}

/// The length of the word, string, quoted name, comment or single character at the start of `text`.
fn token_length(text: &str, first: char) -> usize {
    let through = |from: usize, end: &str| text[from..].find(end).map(|at| from + at + end.len());
    let end = match first {
        '"' => {
            let mut escaped = true;
            let closes = |byte: u8| {
                let closes = !escaped && byte == b'"';
                escaped = !escaped && byte == b'\\';
                closes
            };
            text.bytes().position(closes).map(|at| at + 1)
        }
        '`' => through(1, "`"),
        '/' if text.starts_with("//") => through(2, "\n"),
        '/' if text.starts_with("/*") => through(2, "*/"),
        _ if is_name_part(first) => text.find(|c| !is_name_part(c)),
        _ => Some(first.len_utf8()),
    };
    end.unwrap_or(text.len())
}
