use super::*;

fn warnings(text: &str) -> Vec<String> {
    model::warnings(&load(text), &["p", "billing"].into())
        .iter()
        .map(|warning| format!("{warning} {:?}", warning.help))
        .collect()
}

fn of_wait(tags: &str, filters: &str) -> Vec<String> {
    warnings(&xml(tags, &format!(r#"<receiveTask id="t" messageRef="m" {filters}/>{}"#, flow("s", "t")), ""))
}

#[test]
fn likely_mistakes_in_filters_are_named() {
    for (tags, filters, words) in [
        ("", r#"c:tagFilter="id""#, "no instance of the process ever has a tag"),
        (
            r#"c:tags='"Order " + id'"#,
            r#"c:tagFilter='"order" + id'"#,
            r#"has "order" where the instances' tags have "Order ""#,
        ),
        ("", r#"c:payloadFilter="amount > 0" c:dataFilter="amount >= total""#, "write `payload.amount`"),
        (r#"c:tags="order.id""#, r#"c:dataFilter="amount >= order.total""#, "write `payload.amount`"),
        ("", r#"c:dataFilter="id = id""#, "write `payload.id`"),
        ("", r#"c:payloadFilter='"status = 1"'"#, "nothing passes"),
        ("", r#"c:payloadFilter="M.status = 1""#, "write `status`"),
    ] {
        let found = of_wait(tags, filters);
        assert!(
            found.len() == 1 && found[0].starts_with("test.bpmn:3: `t`: ") && found[0].contains(words),
            "{filters}: {found:?}"
        );
    }
}

#[test]
fn unreachable_elements_and_missing_processes_are_named() {
    let body = format!(
        "<subProcess id=\"lost\"><startEvent id=\"u\"/></subProcess>\n<callActivity id=\"c\" calledElement=\"biling\"/>{}",
        flow("s", "c")
    );
    let found = warnings(&xml("", &body, ""));
    assert!(
        found.len() == 2 && found[0].contains(":3: `lost`: no path") && found[1].contains("did you mean `billing`?"),
        "{found:?}"
    );
}

#[test]
fn sound_models_get_no_warning() {
    let none = Vec::<String>::new();
    assert_eq!(
        of_wait(
            r#"c:tags="id""#,
            r#"c:tagFilter="id" c:payloadFilter="n > 0" c:dataFilter="id != 1 and n = payload.n""#
        ),
        none
    );
    assert_eq!(warnings(&example("order")), none);
    assert_eq!(warnings(&example("job-posting")), none);
}

#[test]
fn a_filter_between_two_variables_is_sound_if_either_can_change() {
    let wait = r#"<receiveTask id="t" messageRef="m" c:dataFilter="paid >= order.total"/>"#;
    let script = |result| format!(r#"<zeebe:script expression="=1" resultVariable="{result}"/>"#);
    for (writer, count) in [
        (r#"<serviceTask id="w"/>"#.to_string(), 0),
        (extended("scriptTask", r#"id="w""#, &script("order")), 0),
        (extended("scriptTask", r#"id="w""#, &script("other")), 1),
    ] {
        let body = [wait, &writer, &flow("s", "w"), &flow("w", "t")].concat();
        assert_eq!(warnings(&xml(r#"c:tags="order.id""#, &body, "")).len(), count, "{writer}");
    }
}

#[test]
fn a_worker_that_comes_only_after_the_wait_does_not_excuse_a_missing_payload() {
    let order = include_str!("../../../examples/order/order.bpmn");
    assert!(warnings(order).is_empty());
    assert!(warnings(&order.replace("payload.amount >=", "amount >="))[0].contains("write `payload.amount`"));
}

#[test]
fn a_worker_after_the_wait_can_change_its_variables_if_the_wait_comes_again() {
    let filter = r#"c:dataFilter="paid >= order.total""#;
    let wait = format!("<intermediateCatchEvent id='t' {filter}>message(M)</intermediateCatchEvent>");
    let link = |kind, id| format!("<{kind} id='{id}'><linkEventDefinition name='again'/></{kind}>");
    let links = link("intermediateThrowEvent", "a") + &link("intermediateCatchEvent", "b");
    let beside =
        format!("<boundaryEvent id='t' attachedToRef='u' cancelActivity='false' {filter}>message(M)</boundaryEvent>");
    let late = "<boundaryEvent id='b' attachedToRef='w'>timer(PT1M)</boundaryEvent>";
    for (body, count) in [
        (format!("{wait} flow(s t w)"), 1),
        (format!("{wait} flow(s t w t)"), 0),
        (format!("{wait} {links} flow(s t w a) flow(b t)"), 0),
        (format!("{wait} {late} flow(s t w) flow(b t)"), 0),
        (format!("<subProcess id='u'><startEvent id='i'/></subProcess> {beside} flow(s u) flow(t w)"), 0),
        (format!("<subProcess id='u'><startEvent id='i'/>{wait} flow(i t)</subProcess> flow(s u w u)"), 0),
    ] {
        let process =
            format!("<process id='p' c:tags='order.id'><startEvent id='s'/><serviceTask id='w'/>{body}</process>");
        assert_eq!(warnings(&crate::support::model(&process)).len(), count, "{body}");
    }
}

#[test]
fn a_field_of_the_messages_type_is_not_taken_for_a_variable() {
    let body = r#"<receiveTask id="t" messageRef="typed" c:dataFilter="paid > 0"/>"#.to_string() + &flow("s", "t");
    let beside =
        r#"<message id="typed" name="T" itemRef="i"/><itemDefinition id="i" structureRef="context&lt;paid: number>"/>"#;
    assert!(warnings(&xml("", &body, beside))[0].contains("write `payload.paid`"));
}
