//! One file as a stream of inputs.

use super::{
    NOT_UTF_8,
    cells::Table,
    layout::{self, Refusal},
    records::{MAX_COLUMNS, Record, Records},
};
use crate::{
    feel::{Json, Text},
    message::{Message, Reason, Rejection, parse_body},
    partition::Input,
    sources::{
        FolderSource,
        mapping::{message_name, too_large},
    },
};
use compact_str::format_compact;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
};

/// How much of a file's start is searched for its header.
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Csv,
    JsonLines,
}

impl Syntax {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" | "tsv" | "txt" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }
}

/// Why a file gives no rows at all.
#[derive(Debug, thiserror::Error)]
pub enum Unopened {
    /// Reading it again would give the same.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The rows of one file, each as an input and its line.
pub struct Rows<'a> {
    source: &'a FolderSource,
    file_name: String,
    /// Tells this file from others of its name.
    id_source: Text,
    message_name: Text,
    records: Records<Box<dyn BufRead>>,
    record: Record,
    /// Absent for JSON Lines.
    table: Option<Table<'a>>,
}

impl<'a> Rows<'a> {
    pub fn open(source: &'a FolderSource, path: &Path, id_source: &str) -> Result<Self, Unopened> {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let refused = |(line, why): Refusal| Unopened::Refused(format!("{file_name}:{line}: {why}"));
        let syntax = Syntax::of(path).ok_or_else(|| refused((1, super::UNKNOWN_KIND.into())))?;
        let file = File::open(path).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => refused((1, format!("the worker may not read the file: {error}"))),
            _ => error.into(),
        })?;
        let file = Unchanged { length: file.metadata()?.len(), file };
        // UTF-8 is passed on unchecked, so that a bad byte spoils one row and is never replaced in silence.
        let encoding = source.format.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8);
        let mut text = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(encoding.is_none())
            .strip_bom(true)
            .build(file);
        let mut start = Vec::new();
        text.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut start)?;
        if start.iter().take(4).any(|&byte| byte == 0) {
            return Err(refused((1, NOT_UTF_8.into())));
        }
        let table = match syntax {
            Syntax::Csv => table(&start, source).map_err(refused)?,
            Syntax::JsonLines => None,
        };
        let text: Box<dyn BufRead> = match (syntax, &table) {
            (Syntax::Csv, None) => Box::new(io::empty()),
            _ => Box::new(Cursor::new(start).chain(BufReader::with_capacity(64 << 10, text))),
        };
        Ok(Self {
            source,
            file_name,
            id_source: id_source.into(),
            message_name: message_name(&source.object, "created"),
            records: Records::new(text, table.as_ref().map(|table| table.layout.delimiter)),
            record: Record::default(),
            table,
        })
    }

    /// The header as it is written, if the file has one.
    pub(super) fn header(&self) -> Option<&[u8]> {
        self.table.as_ref().map(|table| table.layout.header.raw.as_slice())
    }

    /// The last row as it is written.
    pub(super) fn raw(&self) -> &[u8] {
        &self.record.raw
    }

    fn payload(&self) -> Result<Json, Rejection> {
        if self.record.cut {
            let mut rejection = too_large("the row");
            if self.table.is_some() {
                rejection.detail += &format!(" or {MAX_COLUMNS} cells, as when a quote is never closed");
            }
            return Err(rejection);
        }
        let text = match &self.table {
            Some(table) => table.object(&self.record)?,
            None => self.record.raw.clone(),
        };
        // The line that counts is the file's, which `input` adds.
        let payload = parse_body(&text.into(), None).map_err(|Rejection { reason, detail }| {
            Rejection::new(reason, detail.replace("line 1, column", "column"))
        })?;
        if payload.is_object() { Ok(payload) } else { Err(Rejection::new(Reason::Unreadable, "not a JSON object")) }
    }

    fn input(&self) -> Input {
        let place = format_compact!("{}:{}", self.file_name, self.record.line);
        let envelope = Message {
            id: Some(place.clone()),
            id_source: Some(self.id_source.clone()),
            ..Message::new(self.message_name.clone(), Json::null())
        };
        let mut input = self.source.mapping.apply_to_row(envelope, self.payload(), self.raw());
        if let Input::Rejected { rejection, .. } = &mut input {
            rejection.detail = format!("{place}: {}", rejection.detail);
        }
        input
    }

    /// Titles, the header, and the header again where files were joined.
    fn is_heading(&self) -> bool {
        self.table.as_ref().map(|table| &table.layout.header).is_some_and(|header| {
            self.record.line <= header.line || (self.record.raw == header.raw && header.cells().len() > 1)
        })
    }
}

impl Iterator for Rows<'_> {
    type Item = io::Result<(Input, u64)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.records.read(&mut self.record) {
                Ok(true) if self.is_heading() => {}
                Ok(true) => return Some(Ok((self.input(), self.record.line))),
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

/// `None` for a file with nothing in it.
fn table<'a>(start: &[u8], source: &'a FolderSource) -> Result<Option<Table<'a>>, Refusal> {
    let is_whole = start.len() < SAMPLE_BYTES;
    let end = if is_whole { start.len() } else { memchr::memrchr2(b'\r', b'\n', start).unwrap_or(0) };
    match layout::detect(&start[..end], &source.format)? {
        Some(layout) => Table::new(layout, &source.format).map(Some),
        None if is_whole => Ok(None),
        None => Err((1, format!("the first {} MiB of the file hold no header", SAMPLE_BYTES >> 20))),
    }
}

/// Fails in place of ending if the file has grown, since its last row may be only half there.
struct Unchanged {
    file: File,
    length: u64,
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.file.read(buffer)? {
            0 if self.file.metadata()?.len() != self.length => Err(io::Error::other("it is still being written")),
            count => Ok(count),
        }
    }
}
