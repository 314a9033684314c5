//! Files of JSON Lines, which may be too long to read whole.

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use std::io::{self, BufRead, BufReader, Read};

const NOT_UTF_8: &str = "this is not UTF-8; save the file as UTF-8";

/// The lines that are not blank, each with its number and its trimmed text, or why that cannot be had.
///
/// The text is UTF-8 unless a byte order mark says otherwise. A line ends with LF, CRLF or CR.
pub struct Lines<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    most_bytes: usize,
    number: usize,
    line: Vec<u8>,
    /// The last line ended with CR. Looking ahead for its LF could block on a pipe.
    after_cr: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R, most_bytes: usize) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let reader = BufReader::with_capacity(1 << 16, decoded);
        Self { reader, most_bytes, number: 0, line: Vec::new(), after_cr: false }
    }

    /// Whether the next line has yet to come from the source.
    pub fn is_dry(&self) -> bool {
        self.reader.buffer().trim_ascii_start().is_empty()
    }

    /// Fills `self.line`, or gives false at the end.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        if self.after_cr && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        loop {
            let ready = self.reader.fill_buf()?;
            let length = memchr::memchr2(b'\r', b'\n', ready).unwrap_or(ready.len());
            let (is_over, end) = (ready.is_empty(), ready.get(length).copied());
            self.line.extend_from_slice(&ready[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            self.after_cr = end == Some(b'\r');
            if self.line.len() > self.most_bytes {
                return Err(io::Error::other(format!("a line may have {} MiB", self.most_bytes >> 20)));
            }
            if is_over || end.is_some() {
                return Ok(!is_over || !self.line.is_empty());
            }
        }
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = (usize, Result<String, String>);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            self.number += 1;
            let text = match self.read_line() {
                Ok(false) => return None,
                Ok(true) => match str::from_utf8(&self.line).map(str::trim) {
                    Ok("") => continue,
                    // UTF-16 without its mark passes for UTF-8, but for the zeros.
                    Ok(text) if !text.bytes().take(2).any(|byte| byte == 0) => Ok(text.into()),
                    _ => Err(NOT_UTF_8.into()),
                },
                Err(error) => Err(error.to_string()),
            };
            return Some((self.number, text));
        }
    }
}
