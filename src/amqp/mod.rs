//! RabbitMQ.
//!
//! The writer knows only the `interface`. A `session` fulfils it with two connections, since an alarm of the broker
//! blocks one that publishes: the `consumer`'s, whose deliveries a `tap` takes off the socket for `decode` and the
//! `inbox`, and the `publisher`'s, whose `dispatch` sends what `encode` makes.

mod address;
mod client;
mod connection;
mod consumer;
mod decode;
mod dispatch;
mod encode;
mod frames;
mod headers;
mod inbox;
mod interface;
mod names;
mod outlet;
mod properties;
mod publisher;
mod routes;
mod sandbox;
mod session;
mod switchboard;
mod tap;
mod topology;

pub use address::Address;
pub use client::Client;
pub use interface::*;
pub use names::Names;
pub use routes::Intake;
pub use sandbox::Sandbox;
pub use session::Rabbit;
pub use switchboard::{CallError, Switchboard};

/// What a caught panic said.
pub fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied();
    text.or_else(|| panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("a panic")
}
