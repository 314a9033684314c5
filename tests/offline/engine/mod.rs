//! The engine's rules, each as a scenario whose `expect` steps are its assertions.

mod calls;
mod compensation;
mod data;
mod events;
mod flow;
mod handlers;
mod jobs;
mod joins;
mod large;
mod migration;
mod multi_instance;
pub mod notation;
mod random_models;
pub mod solo;
mod storage;

use crate::support::play_files;
use correlay::partition::Settings;

#[track_caller]
fn play(bpmn: &str, steps: &str) {
    play_files(&[("model.bpmn", bpmn)], steps, Settings { loop_limit: solo::LOOP_LIMIT, ..Settings::default() });
}
