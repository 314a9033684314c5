//! Finds a CSV file's delimiter and header from its first rows, or says which setting would settle them.

use super::records::{MAX_COLUMNS, Record, Records};
use crate::sources::config::FileFormat;
use std::{cmp::Reverse, collections::HashSet};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 200;

pub struct Layout {
    pub delimiter: u8,
    pub header: Record,
    /// A column without a name is left out of the payload, unless a row fills it.
    pub names: Vec<Option<String>>,
    /// The header has spaces around its names, so those around cells are layout too.
    pub padded: bool,
}

/// A line, and what is wrong with the file there.
pub type Refusal = (u64, String);

/// The file's start, as one delimiter cuts it.
struct Reading {
    delimiter: u8,
    rows: Vec<Record>,
    /// The header's place among the rows.
    header: usize,
    /// The usual number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
}

/// `sample` is the start of a file, in whole lines. Gives `None` if it holds no row.
pub fn detect(sample: &[u8], format: &FileFormat) -> Result<Option<Layout>, Refusal> {
    let declared = declared_delimiter(sample);
    let first_line = format.header.unwrap_or(if declared.is_some() { 2 } else { 1 });
    let delimiters = format.delimiter.or(declared).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let read = |&delimiter| Reading::new(sample, delimiter, first_line, format.header.is_some());
    let Some(mut readings) = delimiters.iter().map(read).collect::<Option<Vec<_>>>() else {
        return match format.header {
            Some(line) if !sample.trim_ascii().is_empty() => Err((line, "`header` names a line with no header".into())),
            _ => Ok(None),
        };
    };
    readings.sort_by_key(|reading| Reverse((reading.width > 1, reading.agreeing, reading.width)));
    let Some((best, others)) = readings.split_first() else { return Ok(None) };
    if let Some(rival) = others.iter().find(|other| other.rivals(best)) {
        let (one, other) = (best.delimiter as char, rival.delimiter as char);
        return Err((best.header().line, format!("cells may be parted by {one:?} or by {other:?}; set `delimiter`")));
    }
    if format.header.is_none() {
        best.confirm_header()?;
    }
    best.layout().map(Some)
}

/// Excel's own hint, a first line such as `sep=;`.
fn declared_delimiter(sample: &[u8]) -> Option<u8> {
    match sample.trim_prefix(b"\"").strip_prefix(b"sep=")? {
        [delimiter, b'\r' | b'\n' | b'"', ..] => Some(*delimiter),
        _ => None,
    }
}

impl Reading {
    fn new(sample: &[u8], delimiter: u8, first_line: u64, header_is_first: bool) -> Option<Self> {
        let (mut records, mut record, mut rows) = (Records::new(sample, Some(delimiter)), Record::default(), vec![]);
        while rows.len() < SAMPLE_ROWS && records.read(&mut record).ok()? {
            if record.line >= first_line {
                rows.push(record.clone());
            }
        }
        if header_is_first && rows.first()?.line != first_line {
            return None;
        }
        let (width, agreeing) = commonest(rows.iter().map(|row| row.cells().len()))?;
        let (used, _) = commonest(rows.iter().filter_map(|row| row.filled().last()).map(|last| last + 1))?;
        // A title is much shorter than the table below it, though a spreadsheet pads it with empty cells.
        let is_title = |row: &Record| {
            let filled = row.filled().count();
            !header_is_first && if filled == 1 { width > 1 } else { filled * 2 <= used }
        };
        let header = rows.iter().position(|row| !is_title(row)).unwrap_or(0);
        Some(Self { delimiter, rows, header, width, agreeing })
    }

    fn header(&self) -> &Record {
        &self.rows[self.header]
    }

    /// Whether this reading makes as much sense as `best`, or sees a header in what `best` skips as a title.
    fn rivals(&self, best: &Self) -> bool {
        let sound = self.width > 1 && self.agreeing * 2 > self.rows.len();
        let tied = (self.agreeing, self.width) == (best.agreeing, best.width);
        let regular = self.rows.iter().skip(self.header).take(2).all(|row| row.cells().len() == self.width);
        sound && (tied || regular && self.header().line < best.header().line)
    }

    /// Taking a title or a row of data for the header would misname every field in silence.
    fn confirm_header(&self) -> Result<(), Refusal> {
        let (header, data) = (self.header(), &self.rows[self.header + 1..]);
        let named: HashSet<usize> = header.filled().collect();
        let unnamed = |row: &&Record| row.filled().any(|place| !named.contains(&place));
        let is_value = |cell: &[u8]| {
            let text = String::from_utf8_lossy(cell);
            text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic)
        };
        let stands_apart = matches!(data, [a, b, ..] if a.line > header.line + 1 && b.line == a.line + 1);
        let doubt = if header.cells().any(is_value) {
            "it holds a number or a date"
        } else if data.iter().filter(unnamed).count() * 2 > data.len() {
            "it does not name every column"
        } else if self.width == 1 && stands_apart {
            "an empty row follows it"
        } else {
            return Ok(());
        };
        let way_out = "give the file a header, or set `header` to its line (and `delimiter`, if it has one column)";
        Err((header.line, format!("this may not be the header, since {doubt}; {way_out}")))
    }

    fn layout(&self) -> Result<Layout, Refusal> {
        let header = self.header();
        let refuse = |why: String| Err((header.line, why));
        if header.cut || !header.is_well_quoted() {
            return refuse(format!("the header has a stray quote, or more than {MAX_COLUMNS} columns"));
        }
        let (mut names, mut seen) = (Vec::new(), HashSet::new());
        for cell in header.cells() {
            let Ok(name) = str::from_utf8(cell).map(str::trim) else { return refuse(super::NOT_UTF_8.into()) };
            if !name.is_empty() && !seen.insert(name) {
                return refuse(format!("two columns are named `{name}`; rename one"));
            }
            names.push((!name.is_empty()).then(|| name.to_owned()));
        }
        let padded = header.cells().any(|cell| cell.trim_ascii().len() < cell.len());
        Ok(Layout { delimiter: self.delimiter, header: header.clone(), names, padded })
    }
}

/// The most frequent number, the largest of equals, and its count.
fn commonest(numbers: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut numbers: Vec<usize> = numbers.collect();
    numbers.sort_unstable();
    numbers.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).max_by_key(|&(number, count)| (count, number))
}
