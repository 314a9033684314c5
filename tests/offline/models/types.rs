use super::*;
use correlay::{feel::Json, model::ItemType};

fn check(structure: &str, json: &str) -> Result<(), String> {
    ItemType::parse(structure, false).unwrap().check(&Json::parse(json.to_owned().into()).unwrap())
}

#[test]
fn a_payload_needs_every_field_of_its_type_and_may_have_more() {
    let order = "context<id: xsd:int, due date: date, lines: list<context<price: number>>>";
    assert_eq!(check(order, r#"{"id": 1.0, "due date": null, "lines": [{"price": 1.5, "note": ""}]}"#), Ok(()));
    let fault = |json| check(order, json).unwrap_err();
    assert_eq!(fault(r#"{"due date": "2027-01-31", "lines": []}"#), "`id` is missing");
    assert_eq!(
        fault(r#"{"id": 1.5, "due date": null, "lines": []}"#),
        "`id` is number 1.5, but its type is whole number"
    );
    assert_eq!(
        fault(r#"{"id": 1, "due date": null, "lines": [{"price": 1}, {"price": "2"}]}"#),
        r#"`lines[2].price` is text "2", but its type is number"#
    );
    assert!(fault(r#"{"id": 1, "due date": "2027-02-30", "lines": []}"#).starts_with("`due date` is text"));
    assert_eq!(fault("null"), "the value is null, but its type is context");
}

#[test]
fn a_type_that_is_misspelt_is_refused() {
    assert!(ItemType::parse("context<id: numbr>", false).unwrap_err().contains("did you mean `number`?"));
    for text in ["context<id>", "list<number", "list<number>>", "map<string>", "{id: number}", &"list<".repeat(10_000)]
    {
        assert!(ItemType::parse(text, false).is_err());
    }
}

#[test]
fn a_message_and_its_event_must_agree() {
    let model = |of_event: &str| {
        let body = r#"<intermediateCatchEvent id="t" c:deliver="all"><dataOutput id="o" itemSubjectRef="b"/><messageEventDefinition messageRef="typed"/></intermediateCatchEvent>"#;
        let types = format!(
            r#"<itemDefinition id="a" structureRef="context&lt;x: number, y: string>"/><itemDefinition id="b" structureRef="{of_event}"/>"#
        );
        xml("", body, &(types + r#"<message id="typed" name="T" itemRef="a"/>"#))
    };
    assert!(event(&load(&model("context&lt;y: xs:string, x: decimal>")), "t").item_type.is_some());
    let problem = problems(&model("tns:Invoice")).remove(0);
    assert!(problem.line() == 3 && problem.message.contains("its type is `tns:Invoice`"), "{problem}");
}
