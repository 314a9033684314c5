//! What is wrong in a file, where, and how to show it.

use super::SourceFile;
use miette::{Diagnostic, LabeledSpan, MietteError, MietteSpanContents, SourceCode, SourceSpan, SpanContents};
use std::{fmt, ops::Range, sync::Arc};

/// How many bytes of a line are marked, and how many are shown on either side: some tools save a model as one line.
const EXCERPT: usize = 120;

/// Something wrong at a place in a file.
#[derive(Debug, Clone)]
pub struct Problem {
    pub file: Arc<SourceFile>,
    /// Byte offsets into the file's text.
    pub span: Range<usize>,
    pub message: String,
    /// The way out.
    pub help: Option<String>,
}

impl Problem {
    pub fn new(file: &Arc<SourceFile>, span: Range<usize>, message: impl Into<String>) -> Self {
        Self { file: file.clone(), span, message: message.into(), help: None }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Counted from 1.
    pub fn line(&self) -> usize {
        self.file.line_at(self.span.start)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file.name, self.line(), self.message)
    }
}

impl std::error::Error for Problem {}

impl Diagnostic for Problem {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&*self.file)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        let text = &self.file.text;
        let start = text.floor_char_boundary(self.span.start);
        let marked = &text[start..text.floor_char_boundary(self.span.end.clamp(start, start + EXCERPT))];
        let length = marked.find(['\r', '\n']).unwrap_or(marked.len());
        Some(Box::new([LabeledSpan::underline(start..start + length)].into_iter()))
    }
}

/// Shows the span's own line, cut to a readable length.
impl SourceCode for SourceFile {
    fn read_span(&self, span: &SourceSpan, _: usize, _: usize) -> Result<Box<dyn SpanContents<'_> + '_>, MietteError> {
        let text = &self.text;
        let (before, after) = text.split_at_checked(span.offset()).ok_or(MietteError::OutOfBounds)?;
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        let line_end = before.len() + after.find(['\r', '\n']).unwrap_or(after.len());
        let start = text.floor_char_boundary(before.len().saturating_sub(EXCERPT)).max(line_start);
        let end = text.floor_char_boundary(before.len() + span.len() + EXCERPT).min(line_end);
        let (line, column) = (self.line_at(start) - 1, before[line_start..].chars().count());
        let data = &text.as_bytes()[start..end];
        Ok(Box::new(MietteSpanContents::new_named(self.name.clone(), data, (start..end).into(), line, column, 1)))
    }
}

/// Every problem that stopped a load; never empty.
#[derive(Debug, Clone)]
pub struct Problems(pub Vec<Problem>);

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// A line for each problem, with its way out.
impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, problem) in self.0.iter().enumerate() {
            write!(f, "{}{problem}", if at == 0 { "" } else { "\n" })?;
            if let Some(help) = &problem.help {
                write!(f, " ({help})")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Problems {}

impl Diagnostic for Problems {
    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn Diagnostic> + '_>> {
        Some(Box::new(self.0.iter().map(|problem| problem as &dyn Diagnostic)))
    }
}
