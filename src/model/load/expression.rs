//! Compiles the FEEL in a model, and places its errors in the file.

use super::reader::{Loaded, Node, Reader, Written};
use crate::{
    feel::{Expression, Options, SyntaxError, Text, Value},
    model::xml,
};
use roxmltree::Document;
use std::collections::BTreeSet;

/// The names that a model gives to variables, where FEEL could take them for more than one name.
pub fn known_names<'a>(document: &'a Document<'a>) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for node in document.descendants() {
        let value = |name| xml::value(node, name);
        match node.tag_name().name() {
            "input" | "output" => names.extend(value("target").into_iter().flat_map(|path| path.split('.'))),
            "script" | "calledDecision" => names.extend(value("resultVariable")),
            "loopCharacteristics" => names.extend(["inputElement", "outputCollection"].into_iter().filter_map(value)),
            "message"
            | "dataObject"
            | "dataObjectReference"
            | "dataInput"
            | "dataOutput"
            | "inputDataItem"
            | "outputDataItem" => {
                names.extend(value("name"));
            }
            _ => {}
        }
    }
    names.retain(|name| name.contains(['-', ' ']) && name.chars().all(|c| is_word(c) || c == '-' || c == ' '));
    names.retain(|name| !name.starts_with(|c: char| c.is_numeric() || c == '-'));
    names
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn text_constant(text: &str) -> Expression {
    Expression::constant(Value::text(text))
}

impl<'a> Reader<'a> {
    /// For a place where only an expression makes sense, so that the leading `=` is optional.
    pub fn expression(&self, written: &Written<'a>) -> Loaded<Expression> {
        self.compile_written(written, false)
    }

    pub fn tag_expression(&self, written: &Written<'a>) -> Loaded<Expression> {
        self.compile_written(written, true)
    }

    /// Camunda's rule: an expression if it begins with `=`, else text.
    pub fn text_or_expression(&self, written: &Written<'a>) -> Loaded<Expression> {
        match written.text().starts_with('=') {
            true => self.expression(written),
            false if written.name == "source" => Ok(text_constant(written.whole)),
            false => Ok(text_constant(written.text())),
        }
    }

    /// The expression in a child such as `conditionExpression`, unless that is absent or blank.
    pub fn child_expression(&self, node: Node<'a>, name: &'static str) -> Loaded<Option<Expression>> {
        let Some(child) = self.child(node, name) else { return Ok(None) };
        let language = self.attribute(child, "language");
        let Some(written) = self.text(child) else { return Ok(None) };
        if let Some(language) = language {
            self.require_feel(&language)?;
        }
        self.expression(&written).map(Some)
    }

    pub fn require_feel(&self, language: &Written<'a>) -> Loaded<()> {
        if language.text().to_lowercase().contains("feel") {
            return Ok(());
        }
        Err(self.reject(
            language,
            format!("`{}` is not supported", language.text()),
            "write it in FEEL, or hand the work to a worker",
        ))
    }

    pub fn variable_expression(&self, node: Node<'a>, name: &str) -> Loaded<Expression> {
        self.composed(node, &format!("`{name}`"))
    }

    /// Compiles source that the loader put together from parts of `node`.
    pub fn composed(&self, node: Node<'a>, source: &str) -> Loaded<Expression> {
        self.compile(source, false).map_err(|error| self.refuse(node, error.message, "check the names that it uses"))
    }

    fn compile_written(&self, written: &Written<'a>, tag_mode: bool) -> Loaded<Expression> {
        let source = written.whole.trim_start();
        let source = source.trim_prefix('=').trim_start();
        let skipped = written.whole.len() - source.len();
        self.compile(source.trim_end(), tag_mode).map_err(|error| {
            let raw = &self.file.text[written.span.clone()];
            let place = |offset| written.span.start + xml::raw_offset(raw, skipped + offset);
            let help = match error.help {
                _ if source.starts_with("${") || source.starts_with("#{") => {
                    "this is Camunda 7's JUEL: write FEEL, without `${…}`".into()
                }
                help => help.unwrap_or_else(|| "docs/feel.md describes the language".into()),
            };
            let message = format!("{}: {}", written.name, error.message);
            self.report(written.owner, place(error.span.start)..place(error.span.end), &message, help)
        })
    }

    fn compile(&self, source: &str, tag_mode: bool) -> Result<Expression, SyntaxError> {
        Expression::compile(source, &Options { known_names: &self.known_names_in(source), tag_mode })
    }

    /// Only the names that occur, so that the work on an expression does not grow with the model.
    fn known_names_in(&self, source: &str) -> Vec<Text> {
        let mut found = BTreeSet::new();
        let starts = source.match_indices(|c| !is_word(c)).map(|(at, sign)| at + sign.len());
        for rest in [0].into_iter().chain(starts).map(|start| &source[start..]).filter(|rest| rest.starts_with(is_word))
        {
            for words in rest.match_indices(|c| !is_word(c)).map(|(end, _)| &rest[..end]).chain([rest]) {
                match self.known_names.range(words..).next() {
                    Some(&name) if name == words => drop(found.insert(name)),
                    Some(name) if name.starts_with(words) => {}
                    _ => break,
                }
            }
        }
        found.into_iter().map(Text::from).collect()
    }
}
