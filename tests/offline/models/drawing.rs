use super::*;
use correlay::draw::{self, Overlay};
use roxmltree::Document;

fn marked<'a>(svg: &'a Document, attribute: &str) -> Vec<&'a str> {
    let mut ids: Vec<_> = svg.descendants().filter_map(|node| node.attribute(attribute)).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn every_element_is_drawn_once_with_a_diagram_or_without() {
    let extended = example("order").replace("</process>", "<task id=\"added\"/></process>");
    for text in [
        example("order"),
        example("job-posting"),
        bare_example("order"),
        bare_example("job-posting"),
        extended,
        chain(600),
    ] {
        let process = load(&text);
        let svg = draw::svg(&process, &Overlay::default());
        let svg = Document::parse(&svg).unwrap();
        let mut ids: Vec<_> = process.elements.iter().map(|element| element.id.as_str()).collect();
        ids.sort_unstable();
        assert_eq!(marked(&svg, "data-element"), ids);
        assert_eq!(svg.descendants().filter(|node| node.has_tag_name("polyline")).count(), process.flows.len());
    }
}

#[test]
fn an_automatic_layout_keeps_tasks_apart() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..40 {
        let count = random.usize(2..14);
        let mut body: String = (0..count).map(|n| format!("<task id=\"t{n}\"/>")).collect();
        for n in 0..count * 3 / 2 {
            let (mut source, target) = (format!("t{}", random.usize(..count)), random.usize(..count));
            if random.u8(..4) == 0 {
                body += &format!(
                    r#"<boundaryEvent id="b{n}" attachedToRef="{source}" c:deliver="all"><messageEventDefinition messageRef="m"/></boundaryEvent>"#
                );
                source = format!("b{n}");
            }
            body += &format!(r#"<sequenceFlow id="f{n}" sourceRef="{source}" targetRef="t{target}"/>"#);
        }
        let svg = draw::svg(&load(&xml("", &body, "")), &Overlay::default());
        let svg = Document::parse(&svg).unwrap();
        let tasks = svg.descendants().filter(|node| node.has_tag_name("rect") && node.has_attribute("x"));
        let boxes: Vec<_> = tasks
            .map(|task| ["x", "y", "width", "height"].map(|name| task.attribute(name).unwrap().parse::<f64>().unwrap()))
            .collect();
        assert_eq!(boxes.len(), count);
        for (at, a) in boxes.iter().enumerate() {
            let overlaps =
                |b: &[f64; 4]| (0..2).all(|axis| a[axis] < b[axis] + b[axis + 2] && b[axis] < a[axis] + a[axis + 2]);
            assert!(!boxes[..at].iter().any(overlaps), "{body}");
        }
    }
}

#[test]
fn the_overlay_marks_only_elements_that_have_something() {
    let overlay = Overlay {
        waiting: [("await_payment".into(), 1_250_000), ("ship".into(), 0), ("unknown".into(), 1)].into(),
        on_hold: [("ship".into(), 2)].into(),
        tokens: ["overdue".into()].into(),
        ..Overlay::default()
    };
    let text = draw::svg(&load(&example("order")), &overlay);
    let svg = Document::parse(&text).unwrap();
    assert_eq!(
        ["data-waiting", "data-on-hold", "data-token"].map(|name| marked(&svg, name)),
        [["await_payment"], ["ship"], ["overdue"]]
    );
    assert!(text.contains(">1.2M<") && text.contains("1250000 waiting"));
}

#[test]
fn markup_in_a_model_stays_text() {
    let markup = "&quot;>&lt;script>x&lt;/script>";
    let svg = draw::svg(
        &load(&xml(&format!("name=\"{markup}\""), &format!("<task id=\"{markup}\" name=\"{markup}\"/>"), "")),
        &Overlay::default(),
    );
    let svg = Document::parse(&svg).unwrap();
    assert!(!svg.descendants().any(|node| node.has_tag_name("script")));
    assert_eq!(marked(&svg, "data-element"), ["\"><script>x</script>", "s"]);
}
