//! Functions on regular expressions, which FEEL takes from XPath.

use std::{
    cell::RefCell,
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use fancy_regex::{Captures, CompileError, Regex, RegexBuilder};

use super::{Builtin, Call, builtin, dialect::translate};
use crate::feel::{
    LimitError, Value,
    limits::{MAX_BACKTRACKS, MAX_STEPS},
};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("matches", "input, pattern, flags?", |call| {
        let (input, pattern) = (call.text(0)?, pattern(call, 2)?);
        let found = match pattern.by_line {
            true => pattern
                .regex
                .find(input)
                .map(|first| first.is_some_and(|first| !pattern.is_past_last_line(input, first.start()))),
            false => pattern.regex.is_match(input),
        };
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
    /// Whether the flag `m` made `^` and `$` the ends of lines.
    by_line: bool,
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
        let body = if flags.contains('q') {
            fancy_regex::escape(source).into()
        } else {
            translate(source, flags.contains('x'))?
        };
        let modes: String =
            "smi".chars().filter(|mode| flags.contains(*mode)).map(|mode| format!("(?{mode})")).collect();
        let build = |(size, steps)| {
            // With `R`, a carriage return ends a line too, so `.` does not match it.
            let mut builder = RegexBuilder::new(&format!("(?R){modes}{body}"));
            builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(size).build().map(|regex| (regex, steps))
        };
        let (regex, compile_steps) =
            build(PROGRAM_SIZES[0]).or_else(|_| build(PROGRAM_SIZES[1])).map_err(|error| problem(&error))?;
        let linear = regex_syntax::ast::parse::Parser::new().parse(&body).is_ok();
        let search_steps = if linear { SEARCH_STEPS } else { BACKTRACKING_STEPS };
        let by_line = flags.contains('m') && source.contains(['^', '$']);
        Ok(Self { literal: flags.contains('q'), by_line, regex, compile_steps, search_steps })
    }

    /// No line begins after a final line break, though the regex crates find an empty one there.
    fn is_past_last_line(&self, input: &str, at: usize) -> bool {
        self.by_line && at == input.len() && input.ends_with('\n')
    }

    /// Charges one search, and stops the evaluation if it backtracked past the limit.
    fn searched<T>(&self, call: &mut Call, result: fancy_regex::Result<T>) -> Option<T> {
        call.machine.spend(self.search_steps)?;
        result.map_err(|_| call.machine.stop(LimitError::Backtracking)).ok()
    }
}

/// The library's own words for a fault that the engine below it found are "error parsing pattern 0".
fn problem(error: &fancy_regex::Error) -> String {
    if let fancy_regex::Error::CompileError(error) = error
        && let CompileError::InnerError(inner) = &**error
    {
        return match inner.syntax_error() {
            Some(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
            Some(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
            _ => format!("once compiled, it is past the limit of {} MiB", PROGRAM_SIZES[1].0 >> 20),
        };
    }
    error.to_string()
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

fn replace(call: &mut Call) -> Option<Value> {
    let (input, replacement, pattern) = (call.text(0)?, call.text(2)?, pattern(call, 3)?);
    let (mut out, mut copied) = (String::new(), 0);
    for groups in pattern.regex.captures_iter(input) {
        let groups = pattern.searched(call, groups)?;
        let whole = groups.get(0)?;
        if pattern.is_past_last_line(input, whole.start()) {
            break;
        }
        // With `\K` in a look-behind, a match can begin within the one before it.
        out += input.get(copied..whole.start())?;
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

/// Takes plain text, a group as `$1` or `${name}`, or an escaped `$` or backslash from the front of a replacement.
fn next_piece<'a>(rest: &mut &'a str, groups: &Captures<'a, str>) -> &'a str {
    let digit = |byte: u8| usize::from(byte - b'0');
    let group = |number| groups.get(number).map_or("", |group| group.as_str());
    let (piece, length) = match *rest.as_bytes() {
        [b'$', a @ b'0'..=b'9', b @ b'0'..=b'9', ..] if digit(a) * 10 + digit(b) < groups.len() => {
            (group(digit(a) * 10 + digit(b)), 3)
        }
        [b'$', a @ b'0'..=b'9', ..] => (group(digit(a)), 2),
        [b'$', b'{', ..] => {
            let name = rest[2..].split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
            match rest[2 + name.len()..].starts_with('}') {
                true => (groups.name(name).map_or("", |group| group.as_str()), name.len() + 3),
                false => (&rest[..2], 2),
            }
        }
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
            parts.push(call.new_text(input.get(start..delimiter.start())?)?);
            start = delimiter.end();
        }
    }
    parts.push(call.new_text(&input[start..])?);
    call.new_list(parts)
}
