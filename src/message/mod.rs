//! What comes in and what goes out, as plain values that no transport colours.

mod incoming;
mod outcome;
mod outgoing;
mod variables;

pub use incoming::*;
pub use outcome::*;
pub use outgoing::*;
pub use variables::*;
