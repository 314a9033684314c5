use super::{Desk, assert_contains, close, column};
use serde_json::{Value, json};

on_both_stores! {
    a_message_is_answered_with_its_record_in_every_form,
    a_bad_request_says_why_and_takes_nothing,
    why_the_buffer_and_the_journal_tell_what_became_of_messages,
    dead_messages_are_listed_retried_and_dropped,
}

fn a_message_is_answered_with_its_record_in_every_form(desk: Desk) {
    desk.open_all(1..=7, json!(false));
    let record = json!({"record": "message", "number": 8, "id": "close-1", "name": "Close", "outcome": "delivered"});
    assert_eq!(desk.publish(close(1)), record);
    assert_eq!(column(&desk.publish(json!([close(1), close(2)])), "/outcome"), json!(["duplicate", "delivered"]));
    assert_eq!(desk.publish(json!([])), json!([]));
    let blank = json!({"message": "Close", "id": "", "payload": {"n": 98}});
    assert_eq!(column(&desk.publish(json!([blank, blank])), "/outcome"), json!(["buffered", "buffered"]));

    let lines = desk.send("POST", "/messages", &[], format!("\u{feff}{}\r\n\r\n{}\r\n", close(3), close(99)));
    assert_eq!(column(&lines.json(200), "/outcome"), json!(["delivered", "buffered"]));
    let wide: Vec<u8> = format!("\u{feff}{:#}", close(4)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(desk.send("POST", "/messages", &[], wide).json(200)["outcome"], "delivered");

    let event =
        |n| json!({"specversion": "1.0", "type": "Close", "source": "/desk", "id": n, "data": close(n)["payload"]});
    assert_eq!(desk.publish(event(5))["outcome"], "delivered");
    assert_eq!(column(&desk.publish(json!([event(5), event(6)])), "/outcome"), json!(["duplicate", "delivered"]));
    let headers = [("ce-specversion", "1.0"), ("ce-type", "Close"), ("ce-source", "/desk"), ("ce-id", "a%20b")];
    let binary = desk.send("POST", "/messages", &headers, close(7)["payload"].to_string()).json(200);
    assert_eq!((&binary["id"], &binary["outcome"]), (&json!("a b"), &json!("delivered")));
}

fn a_bad_request_says_why_and_takes_nothing(desk: Desk) {
    desk.send("POST", "/messages", &[], "{oops").fails(400, "not JSON");
    desk.post("/messages", json!({"message": "Close", "paylod": {}})).fails(400, "payload");
    desk.post("/messages", json!([close(1), {"advance": "PT1H"}])).fails(400, "message 2 of the batch");
    desk.post("/messages", json!({"specversion": "1.0", "type": "Close"}))
        .fails(400, "needs `type`, `source` and `id`");
    desk.send("POST", "/messages", &[], format!("[{}0]", "0,".repeat(100_000))).fails(413, "100000 messages");
    desk.ask("/instances?tags=x").fails(400, "no parameter `tags`");
    desk.ask("/instances?limit=0").fails(400, "from 1 to 1000");
    desk.ask("/instances?after=x").fails(400, "no place in a list");
    desk.ask("/instances?process=tickt").fails(404, "ticket");
    desk.ask("/instances?waiting=await_clos").fails(404, "await_close");
    desk.ask("/nowhere").fails(404, "openapi.json");
    desk.send("PUT", "/messages", &[], "").fails(405, "other methods");
    assert_eq!(desk.get("/monitor")["received"], 0);
}

fn why_the_buffer_and_the_journal_tell_what_became_of_messages(desk: Desk) {
    let words = |account: &Value| account["lines"].to_string();
    desk.open(json!({"n": 1, "urgent": false}));
    let stranger = json!({"message": "Close", "id": "a/b", "payload": {"n": 1, "by": "stranger"}});
    let number = &desk.publish(json!([stranger, close(2), close(3)]))[0]["number"];

    assert_contains(&words(&desk.get("/why/message?id=a%2Fb")[0]), "gave false on payload.by");
    assert_eq!(desk.get(&format!("/why/message?id=%23{number}"))[0]["id"], "a/b");
    desk.ask("/why/message?id=never").fails(404, "has not come");
    assert_contains(&words(&desk.get("/why/tag?tag=Ticket+1")), "waits at");
    assert_eq!(desk.post("/why/dry-run", close(1)).json(200)["outcome"], "delivered");

    assert_eq!(column(&desk.walk("/buffer?limit=2"), "/id"), json!(["a/b", "close-2", "close-3"]));
    assert_eq!(column(&desk.get("/buffer?tag=Ticket+2"), "/tags"), json!([["Ticket 2"]]));
    assert_eq!(desk.get(&format!("/buffer/{number}"))["payload"]["by"], "stranger");
    assert_eq!(column(&desk.walk("/messages?limit=1&outcome=buffered"), "/id"), json!(["close-3", "close-2", "a/b"]));

    assert_eq!(desk.publish(close(1))["outcome"], "delivered", "the dry run took effect");
    assert_contains(&words(&desk.get("/why/tag?tag=Ticket+1")), "is completed");
    let metrics = desk.ask("/metrics").text;
    assert_contains(&metrics, "correlay_messages_total{outcome=\"buffered\"} 3\n");
    assert_contains(&metrics, "{process=\"ticket\",event=\"await_close\",outcome=\"refused_by_filter_3\"} 1\n");
    assert_contains(&metrics, "correlay_buffer_messages 3\n");
}

fn dead_messages_are_listed_retried_and_dropped(desk: Desk) {
    desk.open_all(1..=3, json!(false));
    let finish = |n| json!({"message": "Finish", "payload": close(n)["payload"]});
    desk.publish(json!([finish(1), finish(2), finish(3), {"message": "Close"}, {"message": "Close"}]));
    assert_eq!(column(&desk.walk("/dead?limit=2"), "/number"), json!([4, 5, 6, 7, 8]));
    assert_eq!(column(&desk.get("/dead?reason=no-tag"), "/number"), json!([7, 8]));
    assert_eq!(desk.get("/dead/4")["payload"]["n"], 1);
    assert_eq!(desk.get("/monitor")["dead"], json!({"unknown-name": 3, "no-tag": 2}));

    let mended = super::TICKET.replace(r#"name="Close""#, r#"name="Finish""#);
    desk.send("POST", "/deployments?file=ticket.bpmn", &[], mended).json(200);
    desk.post("/bulk/migrate?process=ticket", json!({})).json(200);
    assert_eq!(desk.post("/dead/4/retry", json!({})).json(200)["outcome"], "delivered");
    desk.post("/dead/4/retry", json!({})).fails(404, "#4");
    assert_eq!(desk.send("DELETE", "/dead/7", &[], "").status, 204);

    desk.post("/dead/retry", json!({})).fails(400, "all=true");
    let done = desk.post("/dead/retry?all=true", json!({})).json(200);
    assert_eq!((&done["changed"], column(&done["refused"], "/id")), (&json!(2), json!([8])));
    assert_eq!(desk.post("/dead/drop?name=Close", json!({})).json(200)["changed"], 1);
    assert_eq!(desk.get("/dead"), json!([]));
}
