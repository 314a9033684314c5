//! A file that is read whole, and decoded.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};
use std::{
    fs,
    io::{self, Read},
    path::Path,
    sync::{Arc, OnceLock},
};

/// The size of the largest file that is read whole.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// The most bytes that are searched to find a line's number.
const BLOCK_BYTES: usize = 4_096;

/// A model, rule or source file, decoded.
#[derive(Debug, Serialize, Deserialize)]
pub struct SourceFile {
    /// The path as the user wrote it. Its ending tells the kind of file.
    pub name: String,
    pub text: String,
    /// How many lines end before each block. Counted once, since a file may be asked for thousands of lines.
    #[serde(skip)]
    lines_ended: OnceLock<Vec<usize>>,
}

impl PartialEq for SourceFile {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.text == other.text
    }
}

/// What a file among the models holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Model,
    Rules,
    Sources,
}

impl FileKind {
    pub(super) fn of(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        match name.strip_suffix(".yaml").or_else(|| name.strip_suffix(".yml")) {
            Some(stem) if stem.ends_with(".rules") => Some(Self::Rules),
            Some(stem) if stem.ends_with(".sources") => Some(Self::Sources),
            Some(_) => None,
            None => [".bpmn", ".bpmn2", ".bpmn20.xml"].iter().any(|end| name.ends_with(end)).then_some(Self::Model),
        }
    }
}

/// Why a file's text could not be had.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum FileError {
    #[error("cannot read {name}: {cause}")]
    Unreadable { name: String, cause: io::Error },
    #[error("{name} is larger than the limit of {} MiB; split it", MAX_FILE_BYTES >> 20)]
    TooLarge { name: String },
    #[error("{name}:{line}: the bytes here are not {encoding} text; save the file as UTF-8")]
    Undecodable { name: String, line: usize, encoding: &'static str },
    #[error("{name}:1: the encoding `{label}` is unknown; save the file as UTF-8")]
    UnknownEncoding { name: String, label: String },
    #[error("the folder {name} holds no *.bpmn, *.rules.yaml or *.sources.yaml file")]
    EmptyFolder { name: String },
    #[error("{name} would not be read: name it *.rules.yaml or *.sources.yaml")]
    Misnamed { name: String },
}

impl SourceFile {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), lines_ended: OnceLock::new() }
    }

    pub fn read(path: &Path) -> Result<Arc<Self>, FileError> {
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(unreadable(path))?;
        Self::from_bytes(path.display().to_string(), &bytes)
    }

    /// Decodes by the byte order mark, else by an XML declaration, else as UTF-8.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Arc<Self>, FileError> {
        let name = name.into();
        if bytes.len() > MAX_FILE_BYTES {
            return Err(FileError::TooLarge { name });
        }
        let (encoding, mark) = match Encoding::for_bom(bytes) {
            Some(marked) => marked,
            None => match declared_encoding(bytes) {
                Ok(encoding) => (encoding, 0),
                Err(label) => return Err(FileError::UnknownEncoding { name, label }),
            },
        };
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or_default();
        let mut text = String::with_capacity(room);
        let (result, _) = decoder.decode_to_string_without_replacement(&bytes[mark..], &mut text, true);
        replace_lone_returns(&mut text);
        if result != DecoderResult::InputEmpty {
            return Err(FileError::Undecodable { name, line: text.split('\n').count(), encoding: encoding.name() });
        }
        put_declaration_first(&mut text);
        text.shrink_to_fit();
        Ok(Arc::new(Self::new(name, text)))
    }

    /// By the name's ending. A file that is named outright and has none of our endings is taken for a model.
    pub fn kind(&self) -> FileKind {
        FileKind::of(&self.name).unwrap_or(FileKind::Model)
    }

    /// The line, from 1, that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> usize {
        let (text, line_ends) = (self.text.as_bytes(), |bytes| memchr::memchr_iter(b'\n', bytes).count());
        let ended = self.lines_ended.get_or_init(|| {
            let mut ended = vec![0];
            for block in text.chunks(BLOCK_BYTES) {
                ended.push(ended[ended.len() - 1] + line_ends(block));
            }
            ended
        });
        let offset = offset.min(text.len());
        let block = offset / BLOCK_BYTES;
        ended[block] + line_ends(&text[block * BLOCK_BYTES..offset]) + 1
    }
}

/// The encoding of a file with no byte order mark, as the specifications of XML and YAML find it. The error is the label.
fn declared_encoding(bytes: &[u8]) -> Result<&'static Encoding, String> {
    match (bytes, bytes.trim_ascii_start()) {
        ([1..=255, 0, ..], _) => Ok(UTF_16LE),
        ([0, 1..=255, ..], _) => Ok(UTF_16BE),
        (_, [b'<', b'?', b'x', b'm', b'l', rest @ ..]) => {
            let declaration = String::from_utf8_lossy(rest.split(|&byte| byte == b'>').next().unwrap_or_default());
            match declaration.split_once("encoding").and_then(|(_, after)| after.split(['"', '\'']).nth(1)) {
                // A declaration that reads as ASCII is not in UTF-16, whatever it says: .NET writes such files.
                Some(label) => Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding).ok_or(label.into()),
                None => Ok(UTF_8),
            }
        }
        _ => Ok(UTF_8),
    }
}

/// To XML and YAML a CR on its own ends a line. As an LF it does so for all that counts lines, too.
fn replace_lone_returns(text: &mut String) {
    if text.contains('\r') {
        *text = text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n");
    }
}

/// XML allows nothing before its declaration, but a pasted model often begins with a blank line. Moved behind the
/// declaration, the white space is legal, and every element keeps its line.
fn put_declaration_first(text: &mut String) {
    let blank = text.len() - text.trim_ascii_start().len();
    if text[blank..].starts_with("<?xml")
        && let Some(end) = text.find("?>").map(|end| end + 2)
    {
        let swapped = [&text[blank..end], &text[..blank]].concat();
        text.replace_range(..end, &swapped);
    }
}

pub(super) fn unreadable(path: &Path) -> impl Fn(io::Error) -> FileError {
    move |cause| FileError::Unreadable { name: path.display().to_string(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_offset_has_its_line_in_any_block_and_past_the_end() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in [0, 1, BLOCK_BYTES - 1, BLOCK_BYTES, 3 * BLOCK_BYTES + 1] {
            let text: String = (0..size).map(|_| if random.bool() { '\n' } else { 'a' }).collect();
            let (file, mut line) = (SourceFile::new("a", text), 1);
            for offset in 0..size + 2 {
                assert_eq!(file.line_at(offset), line);
                line += usize::from(file.text.as_bytes().get(offset) == Some(&b'\n'));
            }
        }
    }
}
