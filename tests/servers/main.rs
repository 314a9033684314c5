//! Tests against real servers, a module for each topic. `tests/run` installs the servers.

#[path = "../common/depth.rs"]
mod depth;

pub mod support;

mod api;
mod bench;
mod console;
mod engine;
mod faults;
mod harness;
mod manual;
mod partitions;
mod rabbitmq;
mod sources;
mod store;
