//! Scenarios: steps played on the real core, in memory, on a virtual clock.

mod expect;
mod fields;
mod player;
mod report;
mod step;

pub use player::{Options, ScenarioError, play};
pub use report::{JsonLines, Narration, Report};
pub use step::message_step;
