//! Rewrites the regular expressions of XPath, and those of Java that users bring from Camunda, for the regex crates.

use std::{iter::Peekable, str::Chars};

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

/// What may begin an XML name, `\i`, and what else may follow, `\c`.
const NAME_START: &str = r":_\p{L}\p{Nl}";
const NAME_PART: &str = r"\-.\xB7\p{M}\p{Nd}";

/// With `spaced`, the flag `x`, white space outside a character class is ignored.
pub(super) fn translate(source: &str, spaced: bool) -> Result<String, &'static str> {
    let mut writer = Writer { rest: source.chars().peekable(), out: String::new(), open_classes: 0, spaced };
    while let Some(c) = writer.next() {
        match c {
            '\\' => writer.escape()?,
            '-' if writer.open_classes > 0 && writer.rest.peek() == Some(&'[') => writer.out += "--",
            '~' if writer.open_classes > 0 => writer.out += r"\x7E",
            _ => {
                writer.open_classes =
                    (writer.open_classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                writer.out.push(c);
            }
        }
    }
    Ok(writer.out)
}

struct Writer<'a> {
    rest: Peekable<Chars<'a>>,
    out: String,
    open_classes: usize,
    spaced: bool,
}

impl Writer<'_> {
    fn next(&mut self) -> Option<char> {
        let skips = self.spaced && self.open_classes == 0;
        self.rest.find(|c| !(skips && c.is_ascii_whitespace()))
    }

    /// What follows a backslash.
    fn escape(&mut self) -> Result<(), &'static str> {
        let letter = self.next().ok_or("it ends with a backslash")?;
        let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
        match letter {
            '0'..='9' if self.open_classes > 0 => return Err("a back-reference cannot stand in a character class"),
            'p' | 'P' if self.rest.next_if_eq(&'{').is_some() => {
                let name: String = std::iter::from_fn(|| self.next()).take_while(|c| *c != '}').collect();
                self.out += &match BLOCKS.iter().find(|(block, _)| name.strip_prefix("Is") == Some(block)) {
                    Some((_, block)) => format!("[{negation}{block}]"),
                    None => format!("\\{letter}{{{name}}}"),
                };
            }
            'i' | 'I' => self.out += &format!("[{negation}{NAME_START}]"),
            'c' | 'C' => self.out += &format!("[{negation}{NAME_START}{NAME_PART}]"),
            'Q' => self.quotation(),
            '<' | '>' => self.out.push(letter),
            _ => self.out.extend(['\\', letter]),
        }
        // A set cannot begin a range, so in `[\w-.]` the hyphen is itself.
        let mut ahead = self.rest.clone();
        if self.open_classes > 0
            && "dDsSwWpPiIcC".contains(letter)
            && ahead.next() == Some('-')
            && ahead.next() != Some('[')
        {
            self.out.push('\\');
            self.out.extend(self.rest.next());
        }
        Ok(())
    }

    /// Plain text up to `\E`.
    fn quotation(&mut self) {
        while let Some(c) = self.rest.next() {
            if c == '\\' && self.rest.next_if_eq(&'E').is_some() {
                return;
            }
            regex_syntax::escape_into(c.encode_utf8(&mut [0; 4]), &mut self.out);
        }
    }
}
