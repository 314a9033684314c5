//! Runs instances. A command goes in; the instances that it reaches come to rest; effects come out.

mod interface;

pub use interface::*;
