//! Users' files as text, and problems that point into them.

use serde::{Deserialize, Serialize};
use std::{ops::Range, sync::Arc};

/// A model, rule, source or scenario file, decoded.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFile {
    /// The path as the user wrote it. Its ending tells the kind of file.
    pub name: String,
    pub text: String,
}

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

/// Every problem that stopped a load; never empty.
#[derive(Debug, Clone)]
pub struct Problems(pub Vec<Problem>);
