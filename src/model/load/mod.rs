//! From BPMN XML to [`Process`]es.

mod activity;
mod data;
mod digest;
mod events;
mod expression;
mod graph;
mod message;
mod multi_instance;
mod process;
mod reader;
mod settings;
mod unread;
mod wiring;

use super::{Process, xml};
use crate::files::{Problems, SourceFile};
use reader::Reader;
use std::{collections::BTreeSet, sync::Arc};

/// Loads a file's processes, but for those that say `isExecutable="false"`; so there may be none.
pub fn load(file: &Arc<SourceFile>) -> Result<Vec<Process>, Problems> {
    let document = xml::parse(file)?;
    let reader = Reader::new(file, &document);
    let definitions = document.root_element();
    for extension in reader.children(definitions, "extension") {
        if reader.flag(extension, "mustUnderstand", false) {
            reader.refuse(extension, "the model needs an extension that is not supported", "remove it");
        }
    }
    let mut ids = BTreeSet::new();
    for node in definitions.children().filter(|node| !xml::bpmn_name(*node).is_empty()) {
        if xml::value(node, "id").is_some_and(|id| !ids.insert(id)) {
            reader.refuse(node, "its id is used twice in this file", "give each its own id");
        }
    }
    let processes: Vec<_> = reader
        .children(definitions, "process")
        .filter(|node| reader.flag(*node, "isExecutable", true))
        .filter_map(|node| process::load(&reader, node).ok())
        .collect();
    let problems = reader.into_problems();
    if problems.is_empty() { Ok(processes) } else { Err(Problems(problems)) }
}
