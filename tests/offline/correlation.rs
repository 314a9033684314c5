//! The rules of correlation, one test for each.

use crate::support::{column, model, outcomes, play, play_files};
use correlay::partition::Settings;
use serde_json::json;

/// A process `p`, tagged by `k`, that waits once for `M` with these attributes.
fn waiter(attributes: &str) -> String {
    format!(
        r#"<process id="p" c:tags="k"><startEvent id="s"/>
        <intermediateCatchEvent id="w" {attributes}>message(M)</intermediateCatchEvent>flow(s w)</process>"#
    )
}

/// A process `p` that `Go` starts once for each `k`, and that runs for a minute.
fn starter(attributes: &str) -> String {
    format!(
        r#"<process id="p"><startEvent id="s" {attributes}>message(Go)</startEvent>
        <intermediateCatchEvent id="t">timer(PT1M)</intermediateCatchEvent>flow(s t)</process>"#
    )
}

#[test]
fn each_filter_narrows_the_receivers_in_turn() {
    let records = play(
        &waiter(r#"c:payloadFilter="ok" c:tagFilter="k" c:dataFilter="payload.n >= least""#),
        r#"{"start": "p", "variables": {"k": 1, "least": 5}}
        {"start": "p", "variables": {"k": 1, "least": 50}}
        {"start": "p", "variables": {"k": 2, "least": 5}}
        {"message": "M", "id": "a", "payload": {"ok": false, "k": 1, "n": 9}}
        {"message": "M", "id": "b", "payload": {"ok": true, "k": 1, "n": 9, "least": 0}}"#,
    );
    assert_eq!([outcomes(&records, "a"), outcomes(&records, "b")], [["ignored"], ["delivered"]]);
    assert_eq!(column(&records, "instance", "/state"), json!(["completed", "active", "active"]));
}

#[test]
fn long_ids_keep_every_digit_as_tags() {
    let records = play(
        &waiter(r#"c:tagFilter="k""#),
        r#"{"start": "p", "variables": {"k": 9007199254740993}}
        {"start": "p", "variables": {"k": "9007199254740992"}}
        {"message": "M", "payload": {"k": 9007199254740992.0}}"#,
    );
    assert_eq!(column(&records, "instance", "/state"), json!(["active", "completed"]));
}

#[test]
fn an_id_counts_once_until_the_window_ends() {
    let records = play(
        &waiter(r#"c:tagFilter="k""#),
        r#"{"message": "M", "id": "a", "payload": {"k": 1}, "ttl": "PT0S"}
        {"message": "Other", "id": "a"}
        {"advance": "PT59M59.999S"}
        {"message": "M", "id": "a", "payload": {"k": 1}}
        {"advance": "PT0.001S"}
        {"message": "M", "id": "a", "payload": {"k": 1}}"#,
    );
    assert_eq!(outcomes(&records, "a"), ["ignored", "dead:unknown-name", "duplicate", "buffered"]);
}

#[test]
fn a_message_that_expired_or_was_refused_may_be_sent_again() {
    let records = play(
        &waiter(r#"c:payloadFilter="ok" c:tagFilter="k" c:ttl="PT1M""#),
        r#"{"message": "M", "id": "a", "payload": {"ok": false, "k": 1}}
        {"message": "M", "id": "a", "payload": {"ok": true, "k": 1}}
        {"message": "M", "id": "a", "payload": {"ok": true, "k": 1}}
        {"advance": "PT1M"}
        {"message": "M", "id": "a", "payload": {"ok": true, "k": 1}}"#,
    );
    assert_eq!(outcomes(&records, "a"), ["ignored", "buffered", "duplicate", "dead:expired", "buffered"]);
}

#[test]
fn of_the_one_waits_of_a_process_only_the_oldest_that_accepts_receives() {
    let records = play(
        &waiter(r#"c:tagFilter="k" c:deliver="one" c:dataFilter="payload.n > least""#),
        r#"{"start": "p", "variables": {"k": "a", "least": 9}}
        {"start": "p", "variables": {"k": "b", "least": 0}}
        {"start": "p", "variables": {"k": "a", "least": 0}}
        {"message": "M", "payload": {"k": ["a", "b"], "n": 1}}"#,
    );
    assert_eq!(column(&records, "instance", "/state"), json!(["active", "completed", "active"]));
}

#[test]
fn a_wait_that_an_earlier_delivery_closed_is_skipped() {
    play(
        r#"<process id="p" c:tags="k"><startEvent id="s"/><receiveTask id="own" messageRef="M" c:tagFilter="k"/>
        <boundaryEvent id="edge" attachedToRef="own" c:tagFilter="k">message(M)</boundaryEvent>flow(s own)</process>"#,
        r#"{"start": "p", "variables": {"k": 1}}
        {"message": "M", "payload": {"k": 1}}
        {"expect": {"state": "completed", "completed": {"edge": 1, "own": 0}}}"#,
    );
}

#[test]
fn a_blocked_message_with_a_ttl_starts_when_the_tag_is_free() {
    let records = play(
        &starter(r#"c:tagFilter="k""#),
        r#"{"message": "Go", "id": "a", "payload": {"k": 1}}
        {"message": "Go", "id": "b", "payload": {"k": 1}, "ttl": "PT1M"}
        {"message": "Go", "id": "c", "payload": {"k": 1}, "ttl": "PT1H"}
        {"message": "Go", "id": "d", "payload": {"k": 1}, "ttl": "PT1H"}
        {"message": "Go", "id": "e", "payload": {"k": 1}}
        {"message": "Go", "id": "f", "payload": {}}
        {"advance": "PT1M"}
        {"expect": {"id": "d", "outcome": "buffered"}}
        {"advance": "PT1M"}"#,
    );
    assert_eq!(
        outcomes(&records, "b"),
        ["buffered", "dead:expired"],
        "an expiry comes before a timer of the same moment"
    );
    assert_eq!([outcomes(&records, "c"), outcomes(&records, "d")], [["buffered", "started"], ["buffered", "started"]]);
    assert_eq!([outcomes(&records, "e"), outcomes(&records, "f")], [["dead:already-running"], ["dead:no-tag"]]);
}

#[test]
fn a_start_event_without_a_tag_filter_takes_the_key_as_its_tag() {
    let records = play(
        &starter(""),
        r#"{"message": "Go", "id": "a", "key": "x"}
        {"message": "Go", "id": "b", "key": "x"}
        {"message": "Go", "id": "c"}"#,
    );
    assert_eq!(outcomes(&records, "b"), ["dead:already-running"]);
    assert_eq!(column(&records, "instance", "/tags"), json!([["x"], []]));
}

#[test]
fn the_longest_ttl_among_the_events_of_a_process_counts() {
    let records = play(
        r#"<process id="p" c:tags="k"><startEvent id="s"/>
        <intermediateCatchEvent id="short" c:tagFilter="k" c:ttl="PT1M">message(M)</intermediateCatchEvent>
        <intermediateCatchEvent id="long" c:tagFilter="k" c:ttl="PT5M">message(M)</intermediateCatchEvent>
        flow(s short long)</process>"#,
        r#"{"message": "M", "id": "a", "payload": {"k": 1}}
        {"advance": "PT4M"}
        {"start": "p", "variables": {"k": 1}}
        {"expect": {"waiting": ["long"]}}"#,
    );
    assert_eq!(outcomes(&records, "a"), ["buffered", "delivered"]);
}

#[test]
fn a_change_of_tags_lets_a_buffered_message_in() {
    play(
        r#"<process id="p" c:tags="k"><startEvent id="s"/><parallelGateway id="fork"/>
        <intermediateCatchEvent id="w" c:tagFilter="k">message(M)</intermediateCatchEvent>
        <intermediateCatchEvent id="t">timer(PT1M)</intermediateCatchEvent><scriptTask id="rename">script(k = "new");</scriptTask>
        flow(s fork w) flow(fork t rename)</process>"#,
        r#"{"start": "p", "variables": {"k": "old"}}
        {"message": "M", "payload": {"k": "new"}}
        {"expect": {"outcome": "buffered"}}
        {"advance": "PT1M"}
        {"expect": {"outcome": "delivered", "state": "completed", "tags": ["new"]}}"#,
    );
}

#[test]
fn a_buffered_message_reaches_all_waits_of_the_instance_but_only_one_of_its_one_waits() {
    play(
        r#"<process id="p" c:tags="k"><startEvent id="s"/><parallelGateway id="fork"/>
        <intermediateCatchEvent id="one1" c:tagFilter="k" c:deliver="one">message(M)</intermediateCatchEvent>
        <intermediateCatchEvent id="all1" c:tagFilter="k">message(M)</intermediateCatchEvent>
        <intermediateCatchEvent id="one2" c:tagFilter="k" c:deliver="one">message(M)</intermediateCatchEvent>
        <intermediateCatchEvent id="all2" c:tagFilter="k">message(M)</intermediateCatchEvent>
        flow(s fork one1) flow(fork all1) flow(fork one2) flow(fork all2)</process>"#,
        r#"{"message": "M", "payload": {"k": 1}}
        {"start": "p", "variables": {"k": 1}}
        {"expect": {"waiting": ["one2"]}}"#,
    );
}

#[test]
fn a_started_message_becomes_delivered_when_another_process_receives_it() {
    let both = format!(
        r#"{}<process id="q"><startEvent id="qs">message(M)</startEvent></process>"#,
        waiter(r#"c:tagFilter="k""#)
    );
    let records = play(
        &both,
        r#"{"message": "M", "id": "a", "payload": {"k": 1}}
        {"message": "M", "id": "b", "payload": {"k": 2}}
        {"start": "p", "variables": {"k": 1}}
        {"advance": "P1D"}"#,
    );
    assert_eq!(outcomes(&records, "a"), ["started", "delivered"]);
    assert_eq!(outcomes(&records, "b"), ["started"], "its expiry for one process shows only in the journal");
}

#[test]
fn a_suspended_instance_keeps_its_messages_alive_until_it_continues() {
    let records = play(
        &waiter(r#"c:tagFilter="k""#),
        r#"{"start": "p", "variables": {"k": 1}}
        {"suspend": "1"}
        {"message": "M", "id": "a", "payload": {"k": 1}}
        {"message": "M", "id": "b", "payload": {"k": 1}}
        {"advance": "P1D"}
        {"expect": {"id": "b", "outcome": "buffered"}}
        {"resume": "1"}"#,
    );
    assert_eq!(
        [outcomes(&records, "a"), outcomes(&records, "b")],
        [["buffered", "delivered"], ["buffered", "dead:expired"]]
    );
}

#[test]
fn a_subscription_is_keyed_when_its_wait_opens_and_its_key_is_no_tag() {
    let records = play(
        r#"<process id="p"><startEvent id="s"/><parallelGateway id="fork"/>
        <intermediateCatchEvent id="w">message(M)</intermediateCatchEvent><scriptTask id="change">script(id = 2);</scriptTask>
        flow(s fork w) flow(fork change)</process>
        <message id="M" name="M"><extensionElements><zeebe:subscription correlationKey="=id"/></extensionElements></message>"#,
        r#"{"start": "p", "variables": {"id": 1}}
        {"expect": {"tags": []}}
        {"message": "M", "id": "a", "key": "2"}
        {"message": "M", "id": "b"}
        {"message": "M", "id": "c", "payload": {"id": 1, "merged": true}}
        {"expect": {"variables": {"merged": true}}}"#,
    );
    assert_eq!(["a", "b", "c"].map(|id| outcomes(&records, id)), [["buffered"], ["dead:no-tag"], ["delivered"]]);
}

#[test]
fn a_payload_that_does_not_fit_the_type_is_dead() {
    let typed =
        r#"<itemDefinition id="T" structureRef="context&lt;k: number>"/><message id="M" name="M" itemRef="T"/>"#;
    let records = play(
        &(waiter(r#"c:tagFilter="k""#) + typed),
        r#"{"message": "M", "id": "a", "payload": {"k": "one"}}
        {"message": "M", "id": "a", "payload": {"k": 1}}"#,
    );
    assert_eq!(outcomes(&records, "a"), ["dead:wrong-type", "buffered"]);
}

#[test]
fn a_full_buffer_refuses_and_takes_again_when_there_is_room() {
    let records = play_files(
        &[("model.bpmn", &model(&waiter(r#"c:tagFilter="k""#)))],
        r#"{"message": "M", "id": "a", "payload": {"k": 1}}
        {"message": "M", "id": "b", "payload": {"k": 2}}
        {"start": "p", "variables": {"k": 1}}
        {"message": "M", "id": "b", "payload": {"k": 2}}"#,
        Settings { buffer_limit: 1, ..Settings::default() },
    );
    assert_eq!(outcomes(&records, "b"), ["dead:buffer-full", "buffered"]);
}

#[test]
fn a_payload_that_is_too_deep_is_dead() {
    let step = format!(r#"{{"message": "M", "id": "a", "payload": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(outcomes(&play(&waiter(r#"c:tagFilter="k""#), &step), "a"), ["dead:too-large"]);
}

#[test]
fn an_old_version_listens_only_while_it_has_running_instances() {
    let newer = model(&waiter(r#"c:tagFilter="k""#).replace("message(M)", "message(N)"));
    let records = play_files(
        &[("model.bpmn", &model(&waiter(r#"c:tagFilter="k""#))), ("later.bpmn", &newer)],
        r#"{"start": "p", "variables": {"k": 1}}
        {"deploy": "later.bpmn"}
        {"message": "M", "id": "a", "payload": {"k": 1}}
        {"message": "M", "id": "b", "payload": {"k": 1}}"#,
        Settings::default(),
    );
    assert_eq!([outcomes(&records, "a"), outcomes(&records, "b")], [["delivered"], ["dead:unknown-name"]]);
}

#[test]
fn a_mended_filter_takes_the_messages_that_the_wrong_one_buffered() {
    play_files(
        &[
            ("model.bpmn", &model(&waiter(r#"c:tagFilter="wrong""#))),
            ("later.bpmn", &model(&waiter(r#"c:tagFilter="right""#))),
        ],
        r#"{"start": "p", "variables": {"k": 1}}
        {"message": "M", "payload": {"wrong": 9, "right": 1}}
        {"deploy": "later.bpmn"}
        {"expect": {"outcome": "buffered"}}
        {"migrate": "p"}
        {"expect": {"outcome": "delivered", "state": "completed"}}"#,
        Settings::default(),
    );
}

#[test]
fn many_events_that_differ_by_a_constant_give_the_outcomes_that_few_would() {
    let process = |n| {
        format!(
            r#"<process id="p{n}"><startEvent id="s{n}" c:payloadFilter='ok and kind = "k{n}"'>message(M)</startEvent></process>"#
        )
    };
    let records = play(
        &(0..20).map(process).collect::<String>(),
        r#"{"message": "M", "id": "a", "payload": {"ok": true, "kind": "k7"}}
        {"message": "M", "id": "b", "payload": {"ok": true, "kind": "other"}}
        {"message": "M", "id": "c", "payload": {"ok": true, "kind": 7}}
        {"message": "M", "id": "d", "payload": {"kind": "k7"}}"#,
    );
    let expected = [["started"], ["ignored"], ["dead:filter-error"], ["dead:filter-error"]];
    assert_eq!(["a", "b", "c", "d"].map(|id| outcomes(&records, id)), expected);
    assert_eq!(column(&records, "instance", "/process"), json!(["p7"]));
}

#[test]
fn thrown_messages_form_one_queue() {
    let relay = |on: &str, throws: &[&str]| {
        let events: String = throws
            .iter()
            .map(|name| format!(r#"<intermediateThrowEvent id="t{name}">message({name})</intermediateThrowEvent>"#))
            .collect();
        let path: String = throws.iter().map(|name| format!(" t{name}")).collect();
        format!(
            r#"<process id="on{on}"><startEvent id="s{on}">message({on})</startEvent>{events}flow(s{on}{path})</process>"#
        )
    };
    play(
        &[relay("Go", &["A", "B"]), relay("A", &["A2"]), relay("B", &["B2"]), relay("A2", &["A3"])].concat(),
        r#"{"message": "Go"}
        {"expect": {"sent": ["A", "B", "A2", "B2", "A3"]}}"#,
    );
}
