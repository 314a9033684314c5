use super::{Desk, TICKET, assert_contains, close, column};
use serde_json::{Value, json};

on_both_stores! {
    lists_are_paged_and_filtered,
    holds_are_replayed_one_by_one_by_filter_or_all,
    instances_are_suspended_changed_and_cancelled,
    a_deployment_makes_a_version_and_a_migration_moves_to_it,
}

fn lists_are_paged_and_filtered(desk: Desk) {
    desk.open_all(1..=5, json!(false));
    desk.open_all(6..=8, json!(true));
    desk.open_all(9..=9, Value::Null);
    desk.publish(close(2));
    let numbers = |query: &str| column(&desk.walk(&format!("/instances?limit=2&{query}")), "/variables/n");
    assert_eq!(numbers(""), json!([1, 2, 3, 4, 5, 6, 7, 8, 9]));
    assert_eq!(numbers("process=ticket&state=completed"), json!([2]));
    assert_eq!(numbers("waiting=await_close"), json!([1, 3, 4, 5]));
    assert_eq!(numbers("waiting=work&tag=Ticket+7"), json!([7]));
    assert_eq!(numbers("on_hold=triage"), json!([9]));
    assert_eq!(numbers("version=2"), json!([]));
    assert_eq!(numbers("tag=Ticket+2"), json!([]));
    assert_eq!(numbers("tag=Ticket+2&state=completed"), json!([2]));
    let record = json!({
        "id": "1", "process": "ticket", "version": 1, "state": "active", "tags": ["Ticket 1"],
        "variables": {"n": 1, "urgent": false}, "waiting": ["asked", "await_close"], "on_hold": [],
        "completed": {"opened": 1, "triage": 1},
    });
    assert_eq!(desk.get("/instances?tag=Ticket%201"), json!([record]));

    let process = &desk.get("/processes")[0];
    assert_eq!([&process["active"], &process["completed"], &process["on_hold"]], [8, 1, 1]);
    let elements = &desk.get("/processes/ticket")["elements"];
    let receiving = elements.as_array().unwrap().iter().find(|element| element["id"] == "await_close").unwrap();
    assert_eq!([&receiving["waiting"], &receiving["filters"]["passed_filter_3"]], [4, 1]);
    desk.ask("/instances/99").fails(404, "no instance 99");
}

fn holds_are_replayed_one_by_one_by_filter_or_all(desk: Desk) {
    desk.open_all(1..=600, Value::Null);
    let holds = desk.walk("/holds?limit=250");
    assert_eq!((holds.as_array().unwrap().len(), &holds[0]["element"]), (600, &json!("triage")));
    assert_eq!(desk.walk("/holds?process=ticket&limit=250"), holds);
    assert_eq!(desk.get("/holds?tag=Ticket+3"), json!([holds[2]]));

    let mended = json!({"variables": {"urgent": false}});
    desk.post("/instances/1/replay", json!({"hold": holds[0]["id"], "variables": {"urgent": true}})).json(200);
    assert_eq!(desk.get("/instances/1")["jobs"][0]["type"], "work");
    desk.post("/instances/1/replay", json!({})).fails(409, "nothing on hold");
    assert_eq!(desk.post("/bulk/replay?tag=Ticket+2", mended.clone()).json(200)["changed"], 1);
    // Those that go on hold again are not met again.
    assert_eq!(desk.post("/bulk/replay?all=true", json!({})).json(200)["changed"], 598);
    assert_eq!(desk.get("/monitor")["on_hold"], 598);
    desk.post("/bulk/replay?all=true", mended).json(200);
    assert_eq!(desk.get("/holds"), json!([]));
}

fn instances_are_suspended_changed_and_cancelled(desk: Desk) {
    desk.open_all(1..=4, json!(false));
    desk.post("/instances/1/suspend", json!({})).json(200);
    desk.post("/instances/1/suspend", json!({})).fails(409, "already suspended");
    assert_eq!(desk.publish(close(1))["outcome"], "buffered");
    assert_eq!(desk.get("/instances/1")["buffered"][0]["id"], "close-1");
    assert_eq!(desk.post("/bulk/resume?all=true", json!({})).json(200)["changed"], 1);
    assert_eq!(desk.get("/instances/1")["state"], "completed");

    desk.post("/instances/2/set", json!({"variables": {"n": 20}})).json(200);
    assert_eq!(desk.get("/instances/2")["tags"], json!(["Ticket 20"]));
    desk.post("/instances/2/cancel", json!({"name": "x"})).fails(400, "does not take");

    desk.post("/bulk/raise?tag=Ticket+3", json!({"name": "fraud"})).json(200);
    assert_eq!(desk.get("/instances/3")["state"], "suspended");
    assert_contains(&desk.ask("/instances/3/history").text, "action: suspend instance");
    assert_contains(&desk.ask("/why/tag?tag=Ticket+3").text, "action: suspend instance");

    desk.post("/bulk/cancel", json!({})).fails(400, "all=true");
    desk.post("/bulk/cancel?all=true&tagg=x", json!({})).fails(400, "no parameter `tagg`");
    assert_eq!(desk.post("/bulk/cancel?process=ticket&dry_run=true", json!({})).json(200)["changed"], 3);
    assert_eq!(desk.post("/bulk/cancel?process=ticket", json!({})).json(200)["changed"], 3);
    assert_eq!(desk.get("/monitor")["instances"]["terminated"], 3);
    desk.post("/instances/99/cancel", json!({})).fails(404, "no instance 99");

    desk.post("/processes/ticket/instances", json!({"id": "once"})).json(201);
    desk.post("/processes/ticket/instances", json!({"id": "once"})).fails(409, "duplicate");
}

fn a_deployment_makes_a_version_and_a_migration_moves_to_it(desk: Desk) {
    desk.open_all(1..=2, json!(false));
    desk.publish(json!({"message": "Close", "payload": {"n": 1, "by": "boss"}}));
    let deploy = |text: &str| desk.post("/deployments", json!({"files": [{"name": "t.bpmn", "text": text}]}));
    assert_eq!(deploy(TICKET).json(200), json!([{"process": "ticket", "version": 1, "is_new": false}]));
    deploy(&TICKET.replace("tagFilter", "tagFliter")).fails(400, "t.bpmn:");
    assert_eq!(
        deploy(&TICKET.replace("owner", "boss").replace("await_close", "await_boss")).json(200)[0]["version"],
        2
    );

    let unmapped = desk.post("/bulk/migrate?process=ticket", json!({})).json(200);
    assert_contains(unmapped["refused"][0]["reason"].as_str().unwrap(), "await_close");
    let mapping = json!({"mapping": {"await_close": "await_boss"}});
    assert_eq!(desk.post("/bulk/migrate?process=ticket&dry_run=true", mapping.clone()).json(200)["changed"], 2);
    assert_eq!(desk.get("/processes/ticket")["running"], json!({"1": 2}));
    desk.post("/bulk/migrate?process=ticket", mapping).json(200);
    assert_eq!(column(&desk.get("/instances?version=2"), "/state"), json!(["completed", "active"]));
}

#[test]
fn the_console_names_where_the_flow_ended_and_not_a_handler_that_outlasted_it() {
    let (desk, waiting) = (
        Desk::in_a_file(&[]),
        r#"<serviceTask id="look_up"/><sequenceFlow id="found" sourceRef="look_up" targetRef="answered"/>"#,
    );
    let model = super::TICKET.replace(
        r#"sourceRef="asked" targetRef="answered"/>"#,
        &format!(r#"sourceRef="asked" targetRef="look_up"/>{waiting}"#),
    );
    desk.send("POST", "/deployments?file=ticket.bpmn", &[], model).json(200);
    let id = desk.open(json!({"n": 1, "urgent": false}));
    desk.publish(json!([{"message": "Ask", "payload": {"n": 1}}, super::close(1)]));
    desk.says("jobs complete look_up", "is answered");
    super::assert_contains(&desk.ask(&format!("/ui/instances/{id}")).text, "Completed at “closed”");
}
