//! What each kind of element does between its inputs and its outputs.

mod calls;
mod compensation;
mod conditions;
mod faults;
mod gateways;
mod isolation;
mod jobs;
mod joins;
mod multi_instance;
mod requests;
mod scopes;
mod throws;
mod timers;

pub(super) use timers::Alarm;
