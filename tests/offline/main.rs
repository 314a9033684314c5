//! Tests that need no server.

mod batching;
mod correlation;
mod crowds;
mod engine;
mod exceptions;
mod growth;
mod indexes;
mod models;
mod partitions;
mod preview;
mod project;
mod run;
mod spread;
mod support;
mod why;
