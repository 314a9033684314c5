//! Tests that need no server.

#[path = "../common/cap.rs"]
mod cap;
#[path = "../common/depth.rs"]
mod depth;

mod batching;
mod correlation;
mod crowds;
mod damage;
mod engine;
mod exceptions;
mod growth;
mod indexes;
mod limits;
mod models;
mod partitions;
mod preview;
mod project;
mod ranges;
mod run;
mod spread;
mod stirring;
mod support;
mod versions;
mod why;
