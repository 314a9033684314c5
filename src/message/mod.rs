//! What comes in and what goes out, as plain values that no transport colours.

mod incoming;
mod outcome;
mod outgoing;

pub use incoming::*;
pub use outcome::*;
pub use outgoing::*;
