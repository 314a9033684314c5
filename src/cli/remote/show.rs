//! Prints the server's answers: as tables for people, or as they came.

use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use miette::{IntoDiagnostic, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::{
    io::{self, Write},
    time::Duration,
};

/// The most characters of JSON in a cell of a list.
const CELL: usize = 80;
/// The most of any other text, such as a reason.
const TEXT_CELL: usize = 500;

/// Whoever read our output has had enough, as `head` does.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("the output was closed")]
pub struct ReaderGone;

/// An object of an answer. Its fields stay text, so numbers keep every digit.
#[derive(Default, Serialize, Deserialize)]
pub struct Item(IndexMap<String, Box<RawValue>>);

impl Item {
    /// The field as a `T`, or the default if it is none.
    pub fn get<T: serde::de::DeserializeOwned + Default>(&self, name: &str) -> T {
        self.0.get(name).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }

    /// The field for people: text without its quotes, a list of text with commas, and nothing for null.
    pub fn text(&self, name: &str) -> String {
        match self.0.get(name).map_or("null", |raw| raw.get()) {
            "null" | "[]" => String::new(),
            raw => serde_json::from_str::<String>(raw)
                .or_else(|_| serde_json::from_str::<Vec<String>>(raw).map(|texts| texts.join(", ")))
                .unwrap_or_else(|_| one_line(raw)),
        }
    }

    /// As [`Self::text`], made safe for a terminal, but with its line breaks.
    pub fn lines(&self, name: &str) -> String {
        self.text(name).lines().map(harmless).collect::<Vec<_>>().join("\n")
    }

    pub fn row(&self, columns: &[&str]) -> Vec<String> {
        let cell = |name: &&str| match self.text(name) {
            // A flag shows where it is set, and its column only if it is anywhere.
            text if text == "false" && ["thrown", "overdue"].contains(name) => String::new(),
            text => {
                let most = if text.starts_with(['{', '[']) { CELL } else { TEXT_CELL };
                if text.chars().nth(most).is_some() {
                    text.chars().take(most - 1).chain(['…']).collect()
                } else {
                    text
                }
            }
        };
        columns.iter().map(cell).collect()
    }

    /// Prints these fields, one on each line, but for those that are empty.
    pub fn print_fields(&self, names: &[&str]) -> Result<()> {
        let filled =
            names.iter().map(|name| (name.replace('_', " "), self.text(name))).filter(|(_, text)| !text.is_empty());
        pairs(filled)
    }

    /// Prints a field that is a list of objects as a table under its name, unless it is empty.
    pub fn print_list(&self, name: &str, columns: &[&str]) -> Result<()> {
        let items: Vec<Self> = self.get(name);
        if items.is_empty() {
            return Ok(());
        }
        lines([String::new(), format!("{name}:")])?;
        table(columns, items.iter().map(|item| item.row(columns)).collect())
    }
}

/// A payload keeps the line breaks that it was sent with. In JSON they can stand only between tokens.
fn one_line(json: &str) -> String {
    json.split(['\n', '\r']).map(|line| line.trim_matches([' ', '\t'])).collect()
}

/// Users' text must not steer the terminal, nor pass for further lines.
fn harmless(text: &str) -> String {
    let is_steering = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_steering(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

fn write(lines: impl IntoIterator<Item = String>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match lines.into_iter().try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        written => written.into_diagnostic(),
    }
}

pub fn lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    write(lines.into_iter().map(|line| harmless(&line)))
}

pub fn json_lines(items: &[impl Serialize]) -> Result<()> {
    let lines = items.iter().map(|item| serde_json::to_string(item).map(|json| one_line(&json)));
    write(lines.collect::<Result<Vec<_>, _>>().into_diagnostic()?)
}

pub fn pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Result<()> {
    lines(pairs.into_iter().map(|(name, text)| format!("{:<11} {text}", format!("{name}:"))))
}

/// Columns that are empty throughout are left out.
pub fn table(columns: &[&str], rows: Vec<Vec<String>>) -> Result<()> {
    if rows.is_empty() {
        note!("There are none.");
        return Ok(());
    }
    let filled: Vec<usize> =
        (0..columns.len()).filter(|place| rows.iter().any(|row| !row[*place].is_empty())).collect();
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.set_header(filled.iter().map(|place| columns[*place].replace('_', " ").to_uppercase()));
    table.add_rows(rows.iter().map(|row| filled.iter().map(|place| harmless(&row[*place]))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    write(table.lines().map(|line| line.trim_end().to_owned()))
}

/// A bar over so many bytes, or a count if the end is not known. It shows only on a terminal, and goes when dropped.
pub fn progress(bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match bytes {
        Some(bytes) => (ProgressBar::new(bytes), "{wide_bar} {bytes} of {total_bytes}, {eta} to go"),
        None => (ProgressBar::new_spinner(), "{spinner} {human_pos} so far, in {elapsed}"),
    };
    let bar = bar.with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(200));
    bar.with_finish(ProgressFinish::AndClear)
}
