//! The console, as a person uses it in a browser, and as plain pages.

mod browsing;
mod pages;

use crate::support::{Worker, eventually};
use serde_json::{Value, json};
use ureq::http::{Request, Response};

const MODEL: &str = "tests/servers/console/shop.bpmn";

/// A server that runs `shop.bpmn`.
struct Shop(Worker);

impl Shop {
    fn open(options: &[&str]) -> Self {
        Self(Worker::serve([&[MODEL], options].concat()))
    }

    /// A GET, or a POST if there is a body. Redirects are not followed.
    #[track_caller]
    fn send(&self, path: &str, headers: &[(&str, &str)], body: Option<&str>) -> Response<String> {
        let request = Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(self.0.url(path));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build();
        let response = config.new_agent().run(request.body(body.unwrap_or_default()).unwrap()).unwrap();
        response.map(|mut body| body.read_to_string().unwrap())
    }

    #[track_caller]
    fn api(&self, path: &str, body: Option<Value>) -> Value {
        let response = self.send(path, &[], body.map(|body| body.to_string()).as_deref());
        assert!(response.status().is_success(), "{path}: {}", response.body());
        serde_json::from_str(response.body()).unwrap_or_default()
    }

    #[track_caller]
    fn publish(&self, step: Value) -> Value {
        self.api("/messages", Some(step))
    }

    /// Gives the instance's id.
    fn place(&self, order: impl Into<Value>) -> String {
        let order = order.into();
        self.publish(json!({"message": "OrderPlaced", "payload": {"order": {"id": order, "total": 120}}}));
        let instances = self.api("/instances", None);
        let placed = instances.as_array().unwrap().iter().find(|it| it["variables"]["order"]["id"] == order);
        placed.unwrap()["id"].as_str().unwrap().into()
    }

    /// Gives the message's internal id.
    fn pay(&self, order: impl Into<Value>, amount: u32) -> Value {
        let payload = json!({"OrderID": order.into(), "amount": amount, "status": "settled"});
        self.publish(json!({"message": "PaymentReceived", "payload": payload}))["number"].take()
    }

    /// Pays for an order that does not exist yet, and lets the payment expire.
    fn pay_too_early(&self, order: u32) {
        let payload = json!({"OrderID": order, "amount": 120, "status": "settled"});
        self.publish(json!({"message": "PaymentReceived", "ttl": "PT0.1S", "payload": payload}));
        eventually("the payment expires", || self.api("/dead?reason=expired", None) != json!([]));
    }

    /// Puts the order that is being shipped on hold.
    fn fail_shipping(&self, reason: &str) {
        let jobs = self.api("/jobs?type=ship", None);
        self.api(&format!("/jobs/{}/fail", jobs[0]["id"].as_str().unwrap()), Some(json!({"reason": reason})));
    }

    fn instance(&self, id: &str) -> Value {
        self.api(&format!("/instances/{id}"), None)
    }
}
