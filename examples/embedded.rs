//! Correlay within a program: an order whose payment comes first, and a worker that ships it.
//!
//! Run it with `cargo run --example embedded`.

use correlay::{Correlay, Message, Outcome};
use serde_json::{Value, json};
use std::{error::Error, time::Duration};

pub fn main() -> Result<(), Box<dyn Error>> {
    let data = tempfile::tempdir()?;
    let correlay = Correlay::open([concat!(env!("CARGO_MANIFEST_DIR"), "/examples/order")], data.path())?;

    let payment = json!({"OrderID": 1, "amount": 120, "status": "settled"});
    let receipt = correlay.publish(Message::new("PaymentReceived", &payment)?.with_id("pay-1"))?;
    assert_eq!(receipt.outcome, Outcome::Buffered);

    correlay.publish(Message::new("OrderPlaced", &json!({"order": {"id": 1, "total": 120}}))?)?;
    assert_eq!(correlay.instances("Order 1")?[0].waiting, ["ship"]);
    println!("{}", correlay.why("pay-1")?.join("\n"));

    while let Some(job) = correlay.next_job("ship", Duration::ZERO)? {
        let order = &job.variables::<Value>()?["order"];
        correlay.complete(&job, &json!({"tracking": format!("PARCEL-{}", order["id"])}))?;
    }
    assert!(correlay.instances("Order 1")?.is_empty());
    Ok(correlay.close()?)
}
