//! Ripple-down rules that decide what happens when work goes wrong.
//!
//! The [`Service`] listens to the engine's milestones, searches the tree for each (`tree`), and answers with the actions
//! of the rule that concludes. The engine runs them and stores what is under way.

mod actions;
mod load;
mod service;
mod tree;

pub use load::load;
pub use service::Service;
pub use tree::RuleSet;
