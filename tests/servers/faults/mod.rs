//! No message is lost or takes effect twice, whatever crashes.

mod accounts;
mod marathon;
mod outages;
mod security;
mod takeover;
mod twins;

const MODEL: &str = "tests/servers/faults/accounts.bpmn";
