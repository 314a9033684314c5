//! Turns the cells of a CSV row into a JSON object.

use super::{
    NOT_UTF_8,
    layout::{Layout, Refusal},
    records::Record,
};
use crate::{
    files::nearest,
    message::{Reason, Rejection},
    sources::config::{ColumnType, FileFormat},
};
use jiff::civil::Date;
use std::io::Write;

pub struct Table<'a> {
    pub layout: Layout,
    format: &'a FileFormat,
    /// For each column with a name: that name, and its type.
    columns: Vec<Option<(String, ColumnType)>>,
    /// How many cells a row needs to reach the last of them.
    width: usize,
}

impl<'a> Table<'a> {
    pub fn new(layout: Layout, format: &'a FileFormat) -> Result<Self, Refusal> {
        let mut columns: Vec<_> = layout.names.iter().map(|name| Some((name.clone()?, ColumnType::Text))).collect();
        let names = || layout.names.iter().map(|name| name.as_deref().unwrap_or_default());
        // A column that the source names is found however it is styled, and the payload spells it as the source does.
        let letters = |name: &str| name.to_lowercase().replace([' ', '_', '-'], "");
        let find = |wanted: &str| {
            let exact = names().position(|name| name == wanted);
            exact.or_else(|| names().position(|name| letters(name) == letters(wanted)))
        };
        let lacks = |wanted: &str, key: &str| {
            let near = nearest(wanted, names()).map(|near| format!("; is it `{near}`?")).unwrap_or_default();
            (layout.header.line, format!("the header lacks `{wanted}`, which `{key}` names{near}"))
        };
        for (key, fields) in &format.read {
            let found: Vec<_> = fields.iter().filter_map(|field| Some((find(field)?, field))).collect();
            // Every row would go without it in silence, and a file that came twice would then take effect twice.
            if let ("id" | "key", [], [field, ..]) = (*key, &found[..], &fields[..]) {
                return Err(lacks(field, key));
            }
            for (place, field) in found {
                columns[place] = Some((field.to_string(), ColumnType::Text));
            }
        }
        for (declared, kind) in &format.columns {
            columns[find(declared).ok_or_else(|| lacks(declared, "columns"))?] = Some((declared.clone(), *kind));
        }
        let width = columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        Ok(Self { layout, format, columns, width })
    }

    pub fn object(&self, row: &Record) -> Result<Vec<u8>, Rejection> {
        let unreadable = |detail: String| Rejection::new(Reason::Unreadable, detail);
        if !row.is_well_quoted() {
            return Err(unreadable("a quoted cell is not closed, or a quote in it is not doubled".into()));
        }
        let (count, width) = (row.cells().len(), self.width);
        if count < width || row.filled().last().is_some_and(|last| last >= self.columns.len()) {
            return Err(unreadable(format!("the row has {count} cells, and the header has {width}")));
        }
        let mut json = Vec::with_capacity(row.raw.len() + self.layout.header.raw.len() + 5 * width + 2);
        for (place, (cell, column)) in row.cells().zip(&self.columns).enumerate() {
            let cell = str::from_utf8(cell).map_err(|_| unreadable(NOT_UTF_8.into()))?;
            let cell = if self.layout.padded { cell.trim() } else { cell };
            let (name, kind) = match column {
                Some((name, kind)) => (name, *kind),
                None if cell.trim().is_empty() => continue,
                None => (&format!("column {}", place + 1), ColumnType::Text),
            };
            json.push(if json.is_empty() { b'{' } else { b',' });
            write_text(name, &mut json);
            json.push(b':');
            self.write_cell(cell, kind, &mut json).map_err(|why| {
                let shown = &cell[..cell.floor_char_boundary(60)];
                Rejection::new(Reason::WrongType, format!("{shown:?} in the column `{name}` {why}"))
            })?;
        }
        json.push(b'}');
        Ok(json)
    }

    fn write_cell(&self, cell: &str, kind: ColumnType, json: &mut Vec<u8>) -> Result<(), &'static str> {
        let value = cell.trim();
        match kind {
            ColumnType::Text => write_text(cell, json),
            _ if value.is_empty() => json.extend(b"null"),
            ColumnType::Number => json.extend(self.number(value)?.as_bytes()),
            ColumnType::Boolean => match value.to_ascii_lowercase().as_str() {
                "true" | "yes" | "y" | "t" | "1" => json.extend(b"true"),
                "false" | "no" | "n" | "f" | "0" => json.extend(b"false"),
                _ => return Err("is not true, false, yes, no, 1 or 0"),
            },
            ColumnType::Date => {
                let other = || Date::strptime(self.format.date_format.as_ref()?, value).ok().filter(|d| d.year() > 999);
                let date = value.parse::<Date>().ok().or_else(other);
                let date = date.ok_or("is not a date as in 2024-12-31 or `date_format`; set `date_format`")?;
                let _ = write!(json, "\"{date}\"");
            }
        }
        Ok(())
    }

    /// Respells a number as JSON, digit for digit.
    fn number(&self, text: &str) -> Result<String, &'static str> {
        const UNCLEAR: &str = "is not a plain number; set `decimal` to \".\" or \",\" if it has such a mark or groups";
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
            Some(rest) => ("-", rest),
            None => ("", text.trim_prefix('+')),
        };
        let (text, exponent) = match text.split_once(['e', 'E']) {
            Some((text, exponent)) => (text, Some(exponent.parse::<i16>().map_err(|_| UNCLEAR)?)),
            None => (text, None),
        };
        let decimal = self.format.decimal;
        let (whole, fraction) = text.split_once(decimal.unwrap_or('.')).unwrap_or((text, ""));
        let leads_groups = |first: &str| (1..=3).contains(&first.len()) && !first.starts_with('0');
        let groups: Vec<&str> = whole.split(['.', ',', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}']).collect();
        let well_grouped = match groups.as_slice() {
            [first, rest @ ..] if !rest.is_empty() => {
                decimal.is_some() && leads_groups(first) && rest.iter().all(|group| group.len() == 3)
            }
            _ => !(whole.is_empty() && fraction.is_empty()),
        };
        if !well_grouped || !groups.iter().all(|group| digits(group)) || !digits(fraction) {
            return Err(UNCLEAR);
        }
        // Spreadsheets avoid the comma as a delimiter where it is the decimal mark, and there a point groups digits.
        if decimal.is_none() && self.layout.delimiter != b',' && fraction.len() == 3 && leads_groups(whole) {
            return Err("may have a decimal point or a thousands mark; set `decimal` to \".\" or \",\"");
        }
        let whole = groups.concat();
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        let point = if fraction.is_empty() { "" } else { "." };
        let exponent = exponent.map(|exponent| format!("e{exponent}")).unwrap_or_default();
        Ok([sign, whole, point, fraction, &exponent].concat())
    }
}

fn write_text(text: &str, json: &mut Vec<u8>) {
    // Writing text to memory cannot fail.
    let _ = serde_json::to_writer(json, text);
}
