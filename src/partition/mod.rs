//! The one way in: a batch of inputs is applied to a partition's state, and gives one commit.

mod input;

pub use input::*;
