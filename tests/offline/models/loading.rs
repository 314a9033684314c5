use super::*;
use correlay::{
    feel::{Env, Expression, Json},
    model::{Address, Binding, Deliver, Kind, Throw},
};
use std::assert_matches;

/// The value of an expression over the fields of a JSON object, as JSON.
fn value(expression: &Expression, names: &str) -> String {
    let names = Json::parse(names.to_owned().into()).unwrap();
    Json::from_value(&expression.evaluate(&|name: &str| names.field(name), Env::default()).unwrap()).to_string()
}

#[test]
fn a_setting_is_an_attribute_or_a_property_with_or_without_an_equals_sign() {
    let settings = [
        ("payloadFilter", "ok"),
        ("tagFilter", "'O' + id"),
        ("dataFilter", "n > 1"),
        ("deliver", "one"),
        ("ttl", "PT2M"),
    ];
    let settings = settings.map(|(name, value)| (name, value.replace('\'', "&quot;")));
    let attributes: String = settings.iter().map(|(name, value)| format!(r#" c:{name}="{value}""#)).collect();
    let property = |(name, value): &(&str, String)| {
        format!(
            r#"<zeebe:property name="correlay:{name}" value="{}{value}"/>"#,
            if name.ends_with("Filter") { "= " } else { "" }
        )
    };
    let properties =
        format!("<zeebe:properties>{}</zeebe:properties>", settings.iter().map(property).collect::<String>());
    let body = format!(r#"<receiveTask id="a" messageRef="m"{attributes}/>"#)
        + &extended("receiveTask", r#"id="b" messageRef="m""#, &properties);
    let process = load(&xml("", &body, ""));
    for event in ["a", "b"].map(|id| event(&process, id)) {
        let Address::Tag(tag) = &event.address else { panic!("no tag filter") };
        assert_eq!(value(tag, r#"{"id": 7}"#), r#""O7""#);
        assert_eq!(event.payload_filter.as_ref().unwrap().source(), "ok");
        assert_eq!(event.data_filter.as_ref().unwrap().source(), "n > 1");
        assert_eq!((event.deliver, event.ttl, event.merges_payload), (Deliver::One, Some(120_000), false));
    }
}

#[test]
fn a_blank_setting_is_absent() {
    let process = load(&xml(
        r#"c:tags=" ""#,
        r#"<receiveTask id="a" messageRef="m" c:deliver="all" c:ttl="" c:dataFilter="="/>"#,
        "",
    ));
    assert!(process.tags.is_none() && event(&process, "a").ttl.is_none() && event(&process, "a").data_filter.is_none());
}

#[test]
fn a_subscription_follows_camunda_unless_there_is_a_tag_filter() {
    let message = extended("message", r#"id="k" name="K""#, r#"<zeebe:subscription correlationKey="=id"/>"#);
    let body = r#"<receiveTask id="keyed" messageRef="k"/><receiveTask id="tagged" messageRef="k" c:tagFilter="x"/>
        <startEvent id="start"><messageEventDefinition messageRef="k"/></startEvent>"#;
    let process = load(&xml("", body, &message));
    let [keyed, tagged, start] = ["keyed", "tagged", "start"].map(|id| event(&process, id));
    assert_matches!((&keyed.address, keyed.deliver, keyed.merges_payload), (Address::Key(_), Deliver::One, true));
    assert_matches!((&tagged.address, tagged.deliver, tagged.merges_payload), (Address::Tag(_), Deliver::All, false));
    assert_matches!(start.address, Address::Anyone);
}

#[test]
fn camunda_values_are_text_unless_they_begin_with_an_equals_sign() {
    let extensions = r#"<zeebe:taskDefinition type="=kind" retries="3"/>
        <zeebe:taskHeaders><zeebe:header key="h" value="=kind"/></zeebe:taskHeaders>
        <zeebe:assignmentDefinition candidateGroups="a, b"/>
        <zeebe:ioMapping><zeebe:input source="20" target="x.y"/><zeebe:input source="=20" target="z"/></zeebe:ioMapping>"#;
    let process = load(&xml("", &(extended("userTask", r#"id="t""#, extensions) + r#"<serviceTask id="plain"/>"#), ""));
    let (task, plain) = (element(&process, "t"), element(&process, "plain"));
    let (Kind::Job(job), Kind::Job(plain)) = (&task.kind, &plain.kind) else { panic!("not jobs") };
    let parts = [
        &job.job_type,
        job.attempts.as_ref().unwrap(),
        &job.headers[0].1,
        &job.headers[1].1,
        &task.inputs[0].source,
        &task.inputs[1].source,
        &plain.job_type,
    ];
    let values = parts.map(|part| value(part, r#"{"kind": "pack"}"#));
    assert_eq!(values, [r#""pack""#, "3", r#""=kind""#, r#""[\"a\",\"b\"]""#, r#""20""#, "20", r#""plain""#]);
    assert_eq!(task.inputs[0].target, ["x", "y"]);
}

#[test]
fn names_from_the_model_may_hold_hyphens() {
    let script = extended(
        "scriptTask",
        r#"id="t""#,
        r#"<zeebe:script expression="unit-price * 2 + a-b" resultVariable="unit-price"/>"#,
    );
    let process = load(&xml("", &script, ""));
    let Kind::Script { expression, .. } = &element(&process, "t").kind else { panic!("no script") };
    assert_eq!(value(expression, r#"{"unit-price": 5, "a": 3, "b": 1}"#), "12");
}

#[test]
fn data_associations_become_mappings() {
    let body = r#"<dataObject id="d" name="order"/><dataObjectReference id="r" dataObjectRef="d"/><dataObject id="e" name="sum"/>
        <intermediateCatchEvent id="in" c:deliver="all"><dataOutput id="o" name="got"/>
          <dataOutputAssociation><sourceRef>o</sourceRef><targetRef>r</targetRef></dataOutputAssociation>
          <dataOutputAssociation><sourceRef>o</sourceRef><targetRef>e</targetRef><transformation>got.n + 1</transformation></dataOutputAssociation>
          <messageEventDefinition messageRef="m"/></intermediateCatchEvent>
        <endEvent id="out"><dataInput id="i"/>
          <dataInputAssociation><sourceRef>r</sourceRef><targetRef>i</targetRef></dataInputAssociation>
          <messageEventDefinition messageRef="m"/></endEvent>"#;
    let process = load(&xml("", body, ""));
    let mappings = element(&process, "in").outputs.iter().chain(&element(&process, "out").inputs);
    let mapped = mappings.map(|mapping| {
        format!("{}={}", mapping.target.join("."), value(&mapping.source, r#"{"payload": {"n":1}, "order": 9}"#))
    });
    assert_eq!(mapped.collect::<Vec<_>>(), [r#"order={"n":1}"#, "sum=2", "=9"]);
    assert_eq!(process.root.data_objects.iter().map(|object| &object.name).collect::<Vec<_>>(), ["order", "sum"]);
}

#[test]
fn data_that_is_only_drawn_changes_nothing() {
    let body = r#"<dataObject id="d"/><dataObjectReference id="r" name="order" dataObjectRef="d"/>
        <serviceTask id="t"><property id="x" name="__targetRef_placeholder"/>
          <dataInputAssociation><sourceRef>r</sourceRef><targetRef>x</targetRef></dataInputAssociation>
          <dataOutputAssociation><targetRef>r</targetRef></dataOutputAssociation></serviceTask>"#;
    let process = load(&xml("", body, ""));
    assert!(
        element(&process, "t").inputs.is_empty()
            && element(&process, "t").outputs.is_empty()
            && process.root.data_objects.is_empty()
    );
}

#[test]
fn a_cardinality_counts_up_from_one() {
    let body = r#"<task id="t"><multiInstanceLoopCharacteristics><loopCardinality>n</loopCardinality></multiInstanceLoopCharacteristics></task>"#;
    let process = load(&xml("", body, ""));
    let collection = &element(&process, "t").multi_instance.as_ref().unwrap().collection;
    assert_eq!(["3", "0", "-1"].map(|n| value(collection, &format!(r#"{{"n": {n}}}"#))), ["[1,2,3]", "[]", "null"]);
}

#[test]
fn links_compensation_replies_and_calls_are_joined() {
    let body = r#"<intermediateThrowEvent id="go"><linkEventDefinition name="L"/></intermediateThrowEvent>
        <intermediateCatchEvent id="come"><linkEventDefinition name="L"/></intermediateCatchEvent>
        <receiveTask id="ask" messageRef="m" c:deliver="one"/><sendTask id="answer" messageRef="m" c:replyTo="ask"/>
        <boundaryEvent id="b" attachedToRef="ask"><compensateEventDefinition/></boundaryEvent>
        <task id="undo" isForCompensation="true"/><association sourceRef="b" targetRef="undo"/>"#;
    let call = extended(
        "callActivity",
        r#"id="call""#,
        r#"<zeebe:calledElement processId="q" bindingType="versionTag" versionTag="v2" propagateAllChildVariables="false"/>"#,
    );
    let process = load(&xml("", &(body.to_owned() + &call), ""));
    assert!(
        matches!(element(&process, "go").kind, Kind::Throw(Some(Throw::Link(to))) if Some(to) == process.find("come"))
    );
    assert_eq!(element(&process, "ask").compensation_handler, process.find("undo"));
    assert!(event(&process, "ask").is_request);
    let Kind::Call(call) = &element(&process, "call").kind else { panic!("no call") };
    assert_eq!(
        (&call.binding, call.pass_all_variables, call.return_all_variables),
        (&Binding::VersionTag("v2".into()), true, false)
    );
}

#[test]
fn a_process_that_is_not_executable_is_left_out_unread() {
    assert!(model::load(&file(&xml(r#"isExecutable="false""#, r#"<complexGateway id="g"/>"#, ""))).unwrap().is_empty());
}

#[test]
fn the_digest_follows_the_process_and_not_its_spelling() {
    let original = example("order");
    let digest = |text: &str| load(text).digest;
    for same in [
        bare_example("order"),
        original.replace('\n', "\r\n\r\n"),
        original
            .replace("correlay:tag", "x:tag")
            .replace("xmlns:zeebe=", "xmlns:x=\"urn:correlay:bpmn:1\" xmlns:zeebe="),
        original.replace("</definitions>", "<message id=\"other\" name=\"Other\"/></definitions>"),
    ] {
        assert_eq!(digest(&same), digest(&original));
    }
    for (from, to) in [("P3D", "P4D"), ("settled", "paid"), ("name=\"CancelOrder\"", "name=\"Cancel\"")] {
        assert_ne!(digest(&original.replace(from, to)), digest(&original), "{from}");
    }
}

#[test]
fn a_model_of_five_thousand_elements_loads() {
    let process = load(&chain(5000));
    assert_eq!(process.flow(element(&process, "t4999").incoming[0]).source, process.find("t4998").unwrap());
}

#[test]
fn the_element_template_names_only_settings_that_load() {
    let templates = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/modeler/correlay.json")).unwrap();
    let templates: serde_json::Value = serde_json::from_slice(&templates).unwrap();
    let receive = templates.as_array().unwrap().iter().find(|template| template["id"] == "correlay.receive").unwrap();
    let names = receive["properties"].as_array().unwrap().iter().skip(1).map(|property| &property["binding"]["name"]);
    let values = ["=a", "=b", "=c", "one", "PT1S"];
    let properties: String =
        names.zip(values).map(|(name, value)| format!(r#"<zeebe:property name={name} value="{value}"/>"#)).collect();
    let attributes =
        r#"id="t" messageRef="m" zeebe:modelerTemplate="correlay.receive" zeebe:modelerTemplateVersion="1""#;
    let process = load(&xml(
        "",
        &extended("receiveTask", attributes, &format!("<zeebe:properties>{properties}</zeebe:properties>")),
        "",
    ));
    let event = event(&process, "t");
    assert!(event.payload_filter.is_some() && matches!(event.address, Address::Tag(_)) && event.data_filter.is_some());
    assert_eq!((event.deliver, event.ttl), (Deliver::One, Some(1000)));
}
