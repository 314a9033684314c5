//! `correlay serve` on RabbitMQ and Redis, through the names that the manual gives.

mod dead;
pub mod existing_traffic;
mod main_job;
mod same_as_run;
mod start;

const ORDER: &str = "examples/order/order.bpmn";

fn order(id: u64) -> String {
    format!(r#"{{"order": {{"id": {id}, "total": 100}}}}"#)
}

fn payment(id: u64, amount: u64) -> String {
    format!(r#"{{"OrderID": {id}, "status": "settled", "amount": {amount}}}"#)
}
