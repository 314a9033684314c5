//! What comes in and what goes out, as plain values that no transport colours.

mod incoming;
mod outcome;
mod outgoing;
mod reading;
mod variables;

pub use incoming::*;
pub use outcome::*;
pub use outgoing::*;
pub use reading::*;
pub use variables::*;
