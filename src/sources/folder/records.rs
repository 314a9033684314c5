//! Cuts a stream of text into records, and knows the line and the text of each.

use crate::message::MAX_BODY_BYTES;
use csv_core::ReadRecordResult;
use std::io::{self, BufRead};

/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// A row of CSV or a line of JSON. Its buffers are used again for the next.
#[derive(Default, Clone)]
pub struct Record {
    /// Where it begins, from 1.
    pub line: u64,
    /// As it is written, without its line end.
    pub raw: Vec<u8>,
    /// It is past a limit, and only its start was kept.
    pub cut: bool,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Record {
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let start = |place: usize| place.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.ends.iter().enumerate().map(move |(place, &end)| &self.text[start(place)..end])
    }

    /// The places of the cells that hold something.
    pub fn filled(&self) -> impl Iterator<Item = usize> {
        self.cells().enumerate().filter(|(_, cell)| !cell.trim_ascii().is_empty()).map(|(place, _)| place)
    }

    /// Whether each quote that opens a cell also closes it. The parser forgives one that does not, and takes the
    /// rows that follow for the cell's text.
    pub fn is_well_quoted(&self) -> bool {
        let mut at = 0;
        self.cells().all(|cell| {
            let quoted = self.raw.get(at) == Some(&b'"');
            let length = cell.len() + if quoted { 2 + memchr::memchr_iter(b'"', cell).count() } else { 0 };
            let closed = !quoted || self.raw.get(at + length - 1) == Some(&b'"');
            at += length + 1;
            closed
        }) && at == self.raw.len() + 1
    }

    fn keep(&mut self, raw: &[u8], text: &[u8], ends: &[usize]) {
        self.cut |= self.raw.len() + raw.len() > MAX_BODY_BYTES + 1 || self.ends.len() + ends.len() > MAX_COLUMNS;
        if !self.cut {
            self.raw.extend_from_slice(raw);
            self.text.extend_from_slice(text);
            self.ends.extend_from_slice(ends);
        }
    }
}

pub struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    line: u64,
    after_cr: bool,
    text: Box<[u8]>,
    ends: Box<[usize]>,
}

impl<R: BufRead> Records<R> {
    /// Without a delimiter, each line is one cell and quotes mean nothing.
    pub fn new(input: R, delimiter: Option<u8>) -> Self {
        // No text in UTF-8 holds the byte 0xFF.
        let parser =
            csv_core::ReaderBuilder::new().delimiter(delimiter.unwrap_or(0xFF)).quoting(delimiter.is_some()).build();
        Self { input, parser, line: 1, after_cr: false, text: vec![0; 8192].into(), ends: vec![0; 256].into() }
    }

    /// Reads the next record that holds something, or gives false at the end.
    pub fn read(&mut self, record: &mut Record) -> io::Result<bool> {
        while self.read_any(record)? {
            if record.cut || record.filled().next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_any(&mut self, record: &mut Record) -> io::Result<bool> {
        record.raw.clear();
        record.text.clear();
        record.ends.clear();
        record.cut = false;
        loop {
            let input = self.input.fill_buf()?;
            let (result, read, written, ended) = self.parser.read_record(input, &mut self.text, &mut self.ends);
            let mut raw = &input[..read];
            if record.raw.is_empty() && !record.cut {
                let blank;
                (blank, raw) = raw.split_at(raw.iter().take_while(|byte| b"\r\n".contains(byte)).count());
                self.line += line_ends(blank, &mut self.after_cr);
                record.line = self.line;
            }
            self.line += line_ends(raw, &mut self.after_cr);
            if result == ReadRecordResult::Record {
                // The last byte ended the record, unless the file did.
                raw = raw.split_last().map_or(raw, |(_, rest)| rest);
            }
            record.keep(raw, &self.text[..written], &self.ends[..ended]);
            self.input.consume(read);
            match result {
                ReadRecordResult::Record => return Ok(true),
                ReadRecordResult::End => return Ok(false),
                _ => {}
            }
        }
    }
}

/// Counts LF, CRLF and a lone CR as one each, also where CRLF is split between two calls.
fn line_ends(bytes: &[u8], after_cr: &mut bool) -> u64 {
    let follows_cr = |at: usize| at.checked_sub(1).map_or(*after_cr, |before| bytes[before] == b'\r');
    let count = memchr::memchr2_iter(b'\r', b'\n', bytes).filter(|&at| bytes[at] == b'\r' || !follows_cr(at)).count();
    *after_cr = bytes.last().map_or(*after_cr, |&last| last == b'\r');
    count as u64
}
