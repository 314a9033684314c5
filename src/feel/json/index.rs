//! One pass over JSON text that checks its syntax and notes where every value is.

use super::JsonError;

/// The place of one value. The children of a container are neighbours, so an item is found without a search.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    /// Where the text of the key begins, after its quote, if the value is a field.
    pub key_start: u32,
    /// `ENCODED_KEY` if the key cannot be compared in place.
    pub key_length: u16,
    /// Whether the value is a string with escapes.
    pub escaped: bool,
    /// Levels of containers in the value.
    pub depth: u8,
    pub start: u32,
    pub end: u32,
    pub first_child: u32,
    pub children: u32,
}

pub(super) const ENCODED_KEY: u16 = u16::MAX;

pub(super) struct Index {
    pub root: Entry,
    pub entries: Vec<Entry>,
    pub has_line_breaks: bool,
}

/// What is wrong, and at which byte.
type Fault = (&'static str, usize);

const TOO_DEEP: &str = "too deep";
const NO_PARENT: u32 = u32::MAX;

pub(super) fn build(text: &[u8], max_depth: usize) -> Result<Index, JsonError> {
    if u32::try_from(text.len()).is_err() {
        return Err(JsonError::limit("the JSON is past the limit of 4 GiB".into(), text, 0));
    }
    scan(text, max_depth).map_err(|(problem, at)| match problem {
        TOO_DEEP => JsonError::limit(format!("the JSON is nested past the limit of {max_depth} levels"), text, at),
        _ if at >= text.len() => JsonError::syntax("the JSON ends too early", text, text.len()),
        _ => JsonError::syntax(problem, text, at),
    })
}

fn scan(text: &[u8], max_depth: usize) -> Result<Index, Fault> {
    let mut entries = Vec::with_capacity(text.len() / 12);
    // Open containers, each followed by its finished children. An open one keeps its parent's place in `first_child`.
    let mut pending: Vec<Entry> = Vec::with_capacity(32);
    let (mut open, mut depth, mut closer) = (NO_PARENT, 0, 0);
    let mut cursor = Cursor { text, at: 0, has_line_breaks: false };
    loop {
        let mut entry = Entry::default();
        if closer == b'}' {
            cursor.key(&mut entry)?;
        }
        let first = cursor.peek();
        entry.start = cursor.at as u32;
        match first {
            b'"' => entry.escaped = cursor.string()?,
            b'0'..=b'9' | b'-' => cursor.number()?,
            b'{' | b'[' => {
                if depth == max_depth {
                    return Err((TOO_DEEP, cursor.at));
                }
                cursor.at += 1;
                entry.depth = 1;
                if cursor.peek() != closer_of(first) {
                    entry.first_child = open;
                    (open, depth, closer) = (pending.len() as u32, depth + 1, closer_of(first));
                    pending.push(entry);
                    continue;
                }
                cursor.at += 1;
            }
            b't' => cursor.word(b"true")?,
            b'f' => cursor.word(b"false")?,
            _ => cursor.word(b"null")?,
        }
        // Hand the finished value to its container, and finish every container that ends here.
        loop {
            entry.end = cursor.at as u32;
            let next = cursor.peek();
            if open == NO_PARENT {
                if cursor.at < text.len() {
                    return Err(("expected the end after the JSON value", cursor.at));
                }
                return Ok(Index { root: entry, entries, has_line_breaks: cursor.has_line_breaks });
            }
            let place = open as usize;
            if entry.depth > 0 {
                pending[place].depth = pending[place].depth.max(entry.depth.saturating_add(1));
            }
            pending.push(entry);
            cursor.at += 1;
            if next == b',' {
                break;
            }
            if next != closer {
                return Err((
                    if closer == b'}' { "expected `,` or `}`" } else { "expected `,` or `]`" },
                    cursor.at - 1,
                ));
            }
            entry = pending[place];
            (open, depth) = (entry.first_child, depth - 1);
            closer = pending.get(open as usize).map_or(0, |parent| closer_of(text[parent.start as usize]));
            (entry.first_child, entry.children) = (entries.len() as u32, (pending.len() - place - 1) as u32);
            entries.extend_from_slice(&pending[place + 1..]);
            pending.truncate(place);
        }
    }
}

/// In ASCII, each closing bracket stands two places after its opening one.
fn closer_of(opener: u8) -> u8 {
    opener + 2
}

struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    has_line_breaks: bool,
}

impl Cursor<'_> {
    /// The current byte, or zero at the end.
    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    /// Skips white space and gives the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ b'!'.. => return byte,
                b' ' | b'\t' => {}
                b'\n' | b'\r' => self.has_line_breaks = true,
                byte => return byte,
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn key(&mut self, entry: &mut Entry) -> Result<(), Fault> {
        if self.peek() != b'"' {
            return Err(("expected a field name in double quotes", self.at));
        }
        let start = self.at + 1;
        let escaped = self.string()?;
        entry.key_start = start as u32;
        entry.key_length = if escaped { ENCODED_KEY } else { (self.at - 1 - start).min(ENCODED_KEY.into()) as u16 };
        if self.peek() != b':' {
            return Err(("expected `:`", self.at));
        }
        self.at += 1;
        Ok(())
    }

    /// Moves past a string, from its opening quote, and says whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Result<bool, Fault> {
        let mut escaped = false;
        self.at += 1;
        loop {
            self.at = plain_run_end(self.text, self.at);
            match self.byte() {
                b'"' => {
                    self.at += 1;
                    return Ok(escaped);
                }
                b'\\' => {
                    escaped = true;
                    self.at += escape_length(&self.text[self.at..]).ok_or(("invalid escape in a string", self.at))?;
                }
                _ => return Err(("a line break or control character in a string must be escaped", self.at)),
            }
        }
    }

    #[inline(always)]
    fn number(&mut self) -> Result<(), Fault> {
        self.at += usize::from(self.byte() == b'-');
        if self.byte() == b'0' {
            self.at += 1;
        } else {
            self.digits()?;
        }
        if self.byte() == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.byte(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let start = self.at;
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        if self.at == start { Err(("expected a digit", start)) } else { Ok(()) }
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8]) -> Result<(), Fault> {
        if !self.text[self.at..].starts_with(word) {
            return Err(("expected a JSON value", self.at));
        }
        self.at += word.len();
        Ok(())
    }
}

fn escape_length(escape: &[u8]) -> Option<usize> {
    match escape.get(1)? {
        b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => Some(2),
        b'u' => escape.get(2..6)?.iter().all(u8::is_ascii_hexdigit).then_some(6),
        _ => None,
    }
}

/// The place of the next quote, backslash or control character, or the end. Looks at eight bytes at a time.
#[inline(always)]
pub(super) fn plain_run_end(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    while let Some(chunk) = text.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        // Flipping bit 1 makes the quote the one byte between the control characters and the rest.
        let quote_or_control = (word ^ (ONES * 2)).wrapping_sub(ONES * 0x21);
        let backslash = (word ^ (ONES * u64::from(b'\\'))).wrapping_sub(ONES);
        let found = (quote_or_control | backslash) & !word & (ONES << 7);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while text.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)) {
        at += 1;
    }
    at
}

/// The place of the quote that ends a valid string whose text begins at `at`.
pub(super) fn string_end(text: &[u8], mut at: usize) -> usize {
    loop {
        at = plain_run_end(text, at);
        if text.get(at) != Some(&b'\\') {
            return at;
        }
        at += 2;
    }
}

/// Valid JSON without the white space between its tokens.
pub(super) fn compact(text: &str) -> String {
    let (mut out, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        let length = match rest.as_bytes()[0] {
            b'"' => string_end(rest.as_bytes(), 1) + 1,
            _ => rest.bytes().position(|byte| byte <= b' ' || byte == b'"').unwrap_or(rest.len()),
        };
        out.push_str(&rest[..length]);
        rest = rest[length..].trim_ascii_start();
    }
    out
}
