//! In headless Chromium.

use super::Shop;
use crate::support::{Browser, namespace, redis_url};
use serde_json::json;

const ENTER: &str = "\u{e007}";

#[test]
fn a_stuck_order_is_found_explained_and_mended_from_the_search_box() {
    let (shop, browser) = (Shop::open(&["--redis", &redis_url(), "--namespace", &namespace()]), Browser::start());
    let held = shop.place(4711);
    shop.pay(4711, 120);
    shop.fail_shipping("the label printer is offline");
    browser.open(&shop.0.url("/"));
    browser.sees("On hold 1");
    browser.press(&format!("/order 4711{ENTER}"));
    browser.sees("On hold at “Ship”");
    browser.sees("the label printer is offline");
    browser.click("Replay");
    browser.sees("was replayed");
    browser.sees("Waits for a worker at “Ship”");
    assert_eq!(shop.instance(&held)["on_hold"], json!([]));

    shop.pay_too_early(4712);
    let unpaid = shop.place(4712);
    browser.fill("q", "Order 4712\n");
    browser.sees("is dead: expired");
    browser.click("Retry");
    browser.sees("is delivered");
    assert_eq!(shop.instance(&unpaid)["waiting"], json!(["ship"]));

    let underpaid = shop.place(4713);
    shop.pay(4713, 20);
    browser.fill("q", "4713\n");
    browser.sees("needs payload.amount >= order.total, but payload.amount = 20, order.total = 120.");
    browser.click("Edit a copy");
    browser.sees("✕ refused");
    browser.fill("payload", r#"{"OrderID": 4713, "amount": 120, "status": "settled"}"#);
    browser.click("Send for real…");
    browser.sees("This is no dry run");
    assert_eq!(shop.instance(&underpaid)["completed"], json!({"placed": 1}));
    browser.click("Send for real");
    browser.sees("is delivered");
    assert_eq!(shop.instance(&underpaid)["waiting"], json!(["ship"]));

    browser.open(&shop.0.url(&format!("/ui/instances/{underpaid}")));
    browser.click("Cancel instance…");
    browser.sees("This cannot be undone");
    browser.click("Go back");
    browser.sees("Where it stands");
    assert_eq!(shop.instance(&underpaid)["state"], "active");
    browser.click("Cancel instance…");
    browser.click("Cancel instance");
    browser.sees("was cancelled");
    assert_eq!(shop.instance(&underpaid)["state"], "terminated");

    browser.click("Overview");
    browser.sees("Dead messages 0");
    shop.publish(json!({"message": "Unheard"}));
    browser.sees("Dead messages 1");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
fn markup_stays_text_and_every_page_fits_a_narrow_screen() {
    const MARKUP: &str = "'\"></textarea></title><blink>x</blink><script>document.body.remove()</script>";
    let (shop, browser) = (Shop::open(&[]), Browser::start());
    let instance = shop.place(MARKUP);
    shop.pay(MARKUP, 120);
    shop.fail_shipping(MARKUP);
    let buffered = shop.pay(MARKUP, 20);
    let step = json!({"message": MARKUP, "id": MARKUP, "payload": {MARKUP: MARKUP}, "headers": {MARKUP: MARKUP}});
    let dead = shop.publish(step)["number"].take();
    let query = |name| serde_urlencoded::to_string([(name, MARKUP)]).unwrap();

    browser.resize(375, 700);
    let pages = [
        String::new(),
        format!("search?{}", query("q")),
        "processes".into(),
        "processes/order".into(),
        "instances".into(),
        format!("instances/{instance}"),
        "messages".into(),
        format!("messages/{buffered}"),
        format!("messages/{dead}"),
        "buffer".into(),
        "dead".into(),
        "holds".into(),
        format!("try?copy={buffered}"),
        format!("try?copy={dead}"),
        format!("feel?{}", query("expression")),
    ];
    for page in pages {
        browser.open(&shop.0.url(&format!("/ui/{page}")));
        browser.sees("<blink>");
        assert_eq!(browser.evaluate("document.querySelectorAll('blink, body script').length"), 0, "{page}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "{page}");
        assert_eq!(browser.errors(), json!([]), "{page}");
    }
}

#[test]
fn with_a_token_a_link_leads_through_the_sign_in_form_to_its_page() {
    let (shop, browser) = (Shop::open(&["--token", "open-sesame"]), Browser::start());
    browser.open(&shop.0.url("/ui/feel?expression=6*7"));
    browser.fill("token", "barley\n");
    browser.sees("That is not this server’s token");
    browser.fill("token", "open-sesame\n");
    browser.sees("Result number 42");
    assert_eq!(browser.evaluate("document.cookie"), "");
    browser.click("Sign out");
    browser.sees("Sign in");
    browser.open(&shop.0.url("/"));
    browser.sees("Sign in");
}
