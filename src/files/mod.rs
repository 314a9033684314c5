//! Users' files as text, and problems that point into them.

mod duration;
mod lines;
mod problem;
mod source;
mod yaml;

pub use duration::{parse_duration, parse_span};
pub use lines::Lines;
pub use problem::{Problem, Problems, nearest, suggestion};
pub use source::{FileError, FileKind, MAX_FILE_BYTES, SourceFile, collect};
pub use yaml::{yaml, yaml_span};
