//! Without a browser, which also shows that nothing needs the script.

use super::Shop;
use crate::support::{eventually, namespace, redis_url};
use serde_json::{Value, json};

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

impl Shop {
    /// The words of a page, without its tags.
    #[track_caller]
    fn read(&self, path: &str, form: Option<&[(&str, &str)]>) -> String {
        let response = self.send(path, &[FORM], form.map(|form| serde_urlencoded::to_string(form).unwrap()).as_deref());
        match response.headers().get("location") {
            Some(onward) => self.read(onward.to_str().unwrap(), None),
            None => {
                let text = regex::Regex::new("<[^>]*>").unwrap().replace_all(response.body(), "");
                text.replace("&quot;", "\"").replace("&gt;", ">")
            }
        }
    }

    #[track_caller]
    fn shows(&self, path: &str, words: &str) {
        let text = self.read(path, None);
        assert!(text.contains(words), "{path} lacks {words:?}: {text}");
    }

    #[track_caller]
    fn obeys(&self, form: &[(&str, &str)], words: &str) {
        let text = self.read("/ui/orders", Some(form));
        assert!(text.contains(words), "{form:?} did not lead to {words:?}: {text}");
    }
}

#[test]
fn an_empty_list_says_what_would_fill_it_and_a_bad_address_says_what_is_wrong() {
    let shop = Shop::open(&[]);
    for (path, status, words) in [
        ("/ui/instances", 200, "There are no instances"),
        ("/ui/instances?process=&state=active&tag=", 200, "Nothing matches"),
        ("/ui/messages", 200, "No message has come yet"),
        ("/ui/buffer", 200, "The buffer is empty"),
        ("/ui/dead", 200, "No dead messages"),
        ("/ui/holds", 200, "Nothing is on hold"),
        ("/ui/schedule", 200, "Nothing is scheduled"),
        ("/ui/search?q=18446744073709551615", 200, "Nothing is known by that name"),
        ("/ui/try?name=OrderPlaced&payload={", 200, "payload is not JSON"),
        ("/ui/feel?expression=1%2B", 200, "The expression cannot be read"),
        ("/ui/instances/7", 404, "there is no instance 7"),
        ("/ui/messages/7", 404, "no message"),
        ("/ui/processes/ordre", 404, "there is no process"),
        ("/ui/nowhere", 404, "no page at this address"),
        ("/ui/instances/seven", 400, "cannot be \"seven\""),
        ("/ui/dead?reason=boredom", 400, "boredom"),
        ("/ui/holds?after=x", 400, "no place in a list"),
    ] {
        let path = path.replace('{', "%7B");
        let response = shop.send(&path, &[], None);
        assert_eq!(response.status(), status, "{path}");
        assert!(response.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
        shop.shows(&path, words);
    }
}

#[test]
fn the_search_takes_tags_keys_and_ids() {
    let shop = Shop::open(&[]);
    let order = shop.place(4711);
    shop.publish(json!({"message": "start.refund", "id": "refund-7", "payload": {"parcel": "P-9"}}));
    shop.pay(5000, 1);
    shop.shows("/ui/search?q=why+has+order+4711+not+shipped%3F", "Waits for PaymentReceived");
    shop.shows("/ui/search?q=P-9", "Waits for ParcelReturned");
    shop.shows("/ui/search?q=5000", "An instance with Order 5000 has to wait here");
    shop.shows(&format!("/ui/search?q={order}"), "Where it stands");
    shop.shows("/ui/search?q=refund-7", "Started instance");
    shop.pay("6000 ", 1);
    shop.shows("/ui/search?q=Order+6000+", "is still buffered");
    shop.obeys(&[("order", "cancel"), ("id", &order), ("confirmed", "yes")], "was cancelled");
    shop.shows("/ui/search?q=4711", "Terminated");
}

#[test]
fn the_reason_is_found_in_whichever_partition_has_the_order() {
    let shop = Shop::open(&["--partitions", "3", "--redis", &redis_url(), "--namespace", &namespace()]);
    eventually("it holds all leases", || shop.send("/readyz?owner=true", &[], None).status() == 200);
    for order in 1..=6 {
        shop.place(order);
        let payment = shop.pay(order, 20);
        for path in [format!("search?q=Order+{order}"), format!("messages/{payment}"), format!("try?copy={payment}")] {
            shop.shows(&format!("/ui/{path}"), "needs payload.amount >= order.total, but payload.amount = 20");
        }
    }
}

#[test]
fn a_tag_leads_to_its_newest_dead_messages_among_thousands() {
    let shop = Shop::open(&[]);
    let dead = |key: u32| json!({"message": "Unheard", "key": format!("K{key}")});
    shop.publish(Value::from_iter((0..4500).map(dead)));
    for key in [3500, 4499] {
        shop.shows(&format!("/ui/search?q=K{key}"), "is dead: unknown-name");
    }
}

#[test]
fn a_message_shows_the_filter_that_refused_it_and_a_dry_run_changes_nothing() {
    let shop = Shop::open(&[]);
    let order = shop.place(1);
    let pending = shop.publish(json!({"message": "PaymentReceived", "payload": {"status": "pending"}}));
    let words = r#"Filter 1 needs status = "settled", but status = "pending"."#;
    shop.shows(&format!("/ui/messages/{}", pending["number"]), words);
    shop.shows("/ui/processes/order", "0 passed1 refused");

    let payload = r#"{"OrderID": 1, "amount": 120, "status": "settled"}"#;
    let tried = shop.read("/ui/try", Some(&[("name", "PaymentReceived"), ("payload", payload)]));
    assert!(tried.contains("It would be delivered"), "{tried}");
    assert_eq!(shop.instance(&order)["completed"], json!({"placed": 1}));
}

#[test]
fn orders_for_many_ask_first_and_keep_to_their_filter() {
    let shop = Shop::open(&[]);
    shop.pay_too_early(1);
    shop.publish(json!([{"message": "Unheard"}, {"message": "Unheard"}]));
    let drop = [("order", "drop-all"), ("reason", "unknown-name"), ("confirmed", "yes")];
    shop.obeys(&drop[..2], "Drop all dead messages with the reason unknown-name?");
    assert_eq!(shop.api("/monitor", None)["dead"], json!({"expired": 1, "unknown-name": 2}));
    shop.obeys(&drop, "Dropped 2 messages");

    let orders = [shop.place(1), shop.place(2)];
    shop.obeys(&[("order", "retry-all"), ("confirmed", "yes")], "Retried 1 message.");
    shop.fail_shipping("no van");
    shop.pay(2, 120);
    shop.fail_shipping("no van");
    shop.obeys(&[("order", "replay-all"), ("tag", "Order 2"), ("confirmed", "yes")], "Replayed 1 instance.");
    assert_eq!(orders.map(|id| shop.instance(&id)["on_hold"].take()), [json!(["ship"]), json!([])]);
}

#[test]
fn what_is_paused_or_suspended_says_so_and_can_be_resumed() {
    let shop = Shop::open(&[]);
    let order = shop.place(1);
    shop.pay(1, 20);
    shop.obeys(&[("order", "pause-intake"), ("confirmed", "yes")], "Intake is paused");
    shop.obeys(&[("order", "pause-scheduler"), ("confirmed", "yes")], "The scheduler is paused");
    shop.shows("/ui/schedule", "in 3 days");
    shop.obeys(&[("order", "resume-intake")], "Intake was resumed");
    shop.obeys(&[("order", "resume-scheduler")], "The scheduler was resumed");
    assert!(!shop.read("/ui/", None).contains("is paused"));

    shop.obeys(&[("order", "suspend"), ("id", &order), ("back", "/ui/search?q=Order+1")], "It receives nothing");
    let set = |variables| [("order", "set-variables"), ("id", &*order), ("variables", variables), ("confirmed", "yes")];
    shop.obeys(&set("[]"), "must be a JSON object");
    shop.obeys(&set(r#"{"order": {"id": 1, "total": 20}}"#), "has the new values");
    shop.obeys(&[("order", "resume"), ("id", &order)], "was resumed");
    assert_eq!(shop.instance(&order)["waiting"], json!(["ship"]));
}

#[test]
fn a_session_opens_the_pages_alone_and_only_to_their_own_site() {
    let shop = Shop::open(&["--token", "open-sesame"]);
    let pause = Some("order=pause-intake&confirmed=yes");
    assert_eq!(shop.send("/ui/", &[], None).status(), 401);
    assert_eq!(shop.send("/ui/orders", &[FORM], pause).status(), 401);
    for path in ["/ui/assets/", "/ui/assets//", "/ui/assets/0/console.css", "/ui/assets/../dead"] {
        let response = shop.send(path, &[], None);
        assert_eq!((response.status().as_u16(), response.body().as_str()), (404, ""), "{path}");
    }

    let signed_in = shop.send("/ui/sign-in", &[FORM], Some("token=open-sesame&next=//elsewhere.invalid/"));
    assert_eq!(signed_in.headers()["location"], "/ui/");
    let cookie = ("cookie", signed_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap());
    assert!(!cookie.1.contains("open-sesame"));
    assert_eq!(shop.send("/ui/", &[cookie], None).status(), 200);
    assert_eq!(shop.send("/monitor", &[cookie], None).status(), 401);
    assert_eq!(shop.send("/ui/orders", &[cookie, FORM, ("origin", "http://elsewhere.invalid")], pause).status(), 403);
    shop.send("/ui/orders?order=pause-intake&confirmed=yes", &[cookie], None);
    assert!(!shop.send("/ui/", &[cookie], None).body().contains("Intake is paused"));
}
