//! Users' files as text, and problems that point into them.

mod duration;
mod folders;
mod lines;
mod problem;
mod source;
mod spelling;
mod yaml;

pub use duration::{parse_duration, parse_span};
pub use folders::collect;
pub use lines::Lines;
pub use problem::{Problem, Problems};
pub use source::{FileKind, MAX_FILE_BYTES, SourceFile};
pub use spelling::{did_you_mean, nearest, suggestion};
pub use yaml::{yaml, yaml_span};
