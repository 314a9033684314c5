//! Functions on regular expressions, which FEEL takes from XPath.

use std::{
    cell::RefCell,
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::{Builtin, Call, builtin};
use crate::feel::{
    LimitError, Value,
    limits::{MAX_BACKTRACKS, MAX_STEPS},
};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("matches", "input, pattern, flags?", |call| {
        let (input, pattern) = (call.text(0)?, pattern(call, 2)?);
        let found = pattern.regex.is_match(input);
        pattern.searched(call, found).map(Value::Bool)
    }),
    builtin("replace", "input, pattern, replacement, flags?", replace),
    builtin("split", "string, delimiter", split),
    builtin("extract", "string, pattern", |call| {
        let (input, pattern, mut found) = (call.text(0)?, pattern(call, 2)?, Vec::new());
        for each in pattern.regex.find_iter(input) {
            let each = pattern.searched(call, each)?;
            found.push(call.new_text(each.as_str())?);
        }
        call.new_list(found)
    }),
];

const MAX_PATTERN_BYTES: usize = 16 * 1024;
/// Sizes of a compiled pattern, each with the steps that it costs. One Unicode class repeated 200 times needs the second.
const PROGRAM_SIZES: [(usize, u64); 2] = [(1 << 20, 50_000), (32 << 20, 1_000_000)];
/// Steps for a search with a pattern that needs backtracking, and with any other.
const BACKTRACKING_STEPS: u64 = 2_000;
const SEARCH_STEPS: u64 = 4;
/// The cache holds more than one evaluation can pay to compile, so that none compiles a pattern again and again.
const CACHED_STEPS: u64 = MAX_STEPS * 2;

struct Pattern {
    regex: Regex,
    /// Whether the flag `q` made the pattern and its replacement plain text.
    literal: bool,
    compile_steps: u64,
    search_steps: u64,
}

/// What compiling some text with some flags gave.
struct Compiled {
    source: String,
    flags: String,
    steps: u64,
    pattern: Result<Rc<Pattern>, String>,
}

thread_local! {
    /// Only saves time: an evaluation is charged the same whether or not its patterns are here.
    static CACHE: RefCell<HashMap<u64, Compiled>> = RefCell::default();
}

impl Pattern {
    fn compile(source: &str, flags: &str) -> Result<Self, String> {
        if let Some(flag) = flags.chars().find(|flag| !"smixq".contains(*flag)) {
            return Err(format!("`{flag}` is not one of the flags s, m, i, x and q"));
        }
        if source.len() > MAX_PATTERN_BYTES {
            return Err(format!("it is longer than the limit of {} KiB", MAX_PATTERN_BYTES >> 10));
        }
        let body = if flags.contains('q') { fancy_regex::escape(source).into() } else { translate(source, flags)? };
        let modes: String =
            "smi".chars().filter(|mode| flags.contains(*mode)).map(|mode| format!("(?{mode})")).collect();
        let build = |(size, steps)| {
            let mut builder = RegexBuilder::new(&format!("{modes}{body}"));
            builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(size).build().map(|regex| (regex, steps))
        };
        let (regex, compile_steps) =
            build(PROGRAM_SIZES[0]).or_else(|_| build(PROGRAM_SIZES[1])).map_err(|error| error.to_string())?;
        let linear = regex_syntax::ast::parse::Parser::new().parse(&body).is_ok();
        let search_steps = if linear { SEARCH_STEPS } else { BACKTRACKING_STEPS };
        Ok(Self { literal: flags.contains('q'), regex, compile_steps, search_steps })
    }

    /// Charges one search, and stops the evaluation if it backtracked past the limit.
    fn searched<T>(&self, call: &mut Call, result: fancy_regex::Result<T>) -> Option<T> {
        call.machine.spend(self.search_steps)?;
        result.map_err(|_| call.machine.stop(LimitError::Backtracking)).ok()
    }
}

/// The second argument, compiled with the flags in argument `flags`.
fn pattern(call: &mut Call, flags: usize) -> Option<Rc<Pattern>> {
    let (source, flags) = (call.text(1)?, call.nullable(flags, Call::text)?.unwrap_or_default());
    let mut hasher = DefaultHasher::new();
    (source, flags).hash(&mut hasher);
    let key = hasher.finish();
    call.machine.spend(SEARCH_STEPS)?;
    let (steps, pattern) = CACHE.with_borrow_mut(|cache| {
        if let Some(known) = cache.get(&key).filter(|known| known.source == source && known.flags == flags) {
            return (known.steps, known.pattern.clone());
        }
        if cache.values().map(|known| known.steps).sum::<u64>() > CACHED_STEPS {
            cache.clear();
        }
        let pattern = Pattern::compile(source, flags).map(Rc::new);
        let steps = pattern.as_ref().map_or(PROGRAM_SIZES[1].1, |pattern| pattern.compile_steps);
        cache.insert(key, Compiled { source: source.into(), flags: flags.into(), steps, pattern: pattern.clone() });
        (steps, pattern)
    });
    if !call.machine.patterns.contains(&key) {
        call.machine.spend(steps)?;
        call.machine.patterns.push(key);
    }
    pattern.map_or_else(|problem| call.fail(|| format!("cannot use the pattern: {problem}")), Some)
}

/// The Unicode blocks that `\p{IsName}` can name.
const BLOCKS: [(&str, &str); 10] = [
    ("BasicLatin", r"\x00-\x7F"),
    ("Latin-1Supplement", r"\x80-\xFF"),
    ("LatinExtended-A", r"\x{100}-\x{17F}"),
    ("LatinExtended-B", r"\x{180}-\x{24F}"),
    ("Greek", r"\x{370}-\x{3FF}"),
    ("Cyrillic", r"\x{400}-\x{4FF}"),
    ("Hebrew", r"\x{590}-\x{5FF}"),
    ("Arabic", r"\x{600}-\x{6FF}"),
    ("GeneralPunctuation", r"\x{2000}-\x{206F}"),
    ("CJKUnifiedIdeographs", r"\x{4E00}-\x{9FFF}"),
];

/// Rewrites what XPath spells differently from the regex crates.
fn translate(source: &str, flags: &str) -> Result<String, String> {
    let (mut out, mut rest, mut classes) = (String::new(), source.chars().peekable(), 0usize);
    let ignored = |c: char, classes| classes == 0 && flags.contains('x') && c.is_ascii_whitespace();
    while let Some(c) = rest.find(|c| !ignored(*c, classes)) {
        match c {
            '\\' => match rest.find(|c| !ignored(*c, classes)).ok_or("it ends with a backslash")? {
                '0'..='9' if classes > 0 => return Err("a back-reference cannot stand in a character class".into()),
                class @ ('p' | 'P') if rest.next_if_eq(&'{').is_some() => {
                    let name: String =
                        rest.by_ref().take_while(|c| *c != '}').filter(|c| !ignored(*c, classes)).collect();
                    out += &match BLOCKS.iter().find(|(block, _)| name.strip_prefix("Is") == Some(block)) {
                        Some((_, block)) => format!("[{}{block}]", if class == 'P' { "^" } else { "" }),
                        None => format!("\\{class}{{{name}}}"),
                    };
                }
                literal @ ('<' | '>') => out.push(literal),
                other => out.extend(['\\', other]),
            },
            '.' if classes == 0 && !flags.contains('s') => out += r"[^\n\r]",
            '-' if classes > 0 && rest.peek() == Some(&'[') => out += "--",
            '~' if classes > 0 => out += r"\x7E",
            _ => {
                classes = (classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                out.push(c);
            }
        }
    }
    Ok(out)
}

fn replace(call: &mut Call) -> Option<Value> {
    let (input, replacement, pattern) = (call.text(0)?, call.text(2)?, pattern(call, 3)?);
    let (mut out, mut copied) = (String::new(), 0);
    for groups in pattern.regex.captures_iter(input) {
        let groups = pattern.searched(call, groups)?;
        let whole = groups.get(0)?;
        out += &input[copied..whole.start()];
        copied = whole.end();
        let mut rest = replacement;
        call.machine.spend(replacement.len() as u64 / 8)?;
        while !rest.is_empty() {
            let piece = if pattern.literal { std::mem::take(&mut rest) } else { next_piece(&mut rest, &groups) };
            call.machine.allocate(piece.len())?;
            out += piece;
        }
    }
    call.new_text(&(out + &input[copied..]))
}

/// Takes plain text, `$` and the number of a group, or an escaped `$` or backslash from the front of a replacement.
fn next_piece<'a>(rest: &mut &'a str, groups: &Captures<'a, str>) -> &'a str {
    let digit = |byte: u8| usize::from(byte - b'0');
    let group = |number| groups.get(number).map_or("", |group| group.as_str());
    let (piece, length) = match *rest.as_bytes() {
        [b'$', a @ b'0'..=b'9', b @ b'0'..=b'9', ..] if digit(a) * 10 + digit(b) < groups.len() => {
            (group(digit(a) * 10 + digit(b)), 3)
        }
        [b'$', a @ b'0'..=b'9', ..] => (group(digit(a)), 2),
        [b'\\', b'$' | b'\\', ..] => (&rest[1..2], 2),
        _ => {
            let length =
                rest.bytes().skip(1).position(|byte| matches!(byte, b'$' | b'\\')).map_or(rest.len(), |at| at + 1);
            (&rest[..length], length)
        }
    };
    *rest = &rest[length..];
    piece
}

fn split(call: &mut Call) -> Option<Value> {
    let (input, pattern) = (call.text(0)?, pattern(call, 2)?);
    let (mut parts, mut start) = (Vec::new(), 0);
    for delimiter in pattern.regex.find_iter(input) {
        let delimiter = pattern.searched(call, delimiter)?;
        // An empty delimiter separates characters, so there is none before the first or after the last.
        if !delimiter.range().is_empty() || (1..input.len()).contains(&delimiter.start()) {
            parts.push(call.new_text(&input[start..delimiter.start()])?);
            start = delimiter.end();
        }
    }
    parts.push(call.new_text(&input[start..])?);
    call.new_list(parts)
}
