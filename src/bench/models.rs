//! The workloads' models. Each is an order that is placed, goes through some steps, and then waits to be shipped.

/// The type of the jobs that the benchmark completes itself.
pub const JOB_TYPE: &str = "pack";
/// Counts the orders that have gone through their steps.
pub const THROUGH: &str = "waiting/order/shipped";

pub const BY_TAG: &str = r#"c:tagFilter='"Order " + OrderID'"#;
pub const THREE_FILTERS: &str = r#"c:payloadFilter='status = "settled"' c:tagFilter='"Order " + OrderID'
    c:dataFilter="payload.amount >= order.total""#;
const TAGS: &str = r#""Order " + order.id"#;

/// A flow element, and the message that it declares.
pub struct Step {
    id: String,
    xml: String,
    message: Option<String>,
}

fn event(kind: &str, id: &str, attributes: &str, inside: &str, message: &str) -> Step {
    let definition = format!(r#"<messageEventDefinition messageRef="{message}"/>"#);
    let xml = format!(r#"<{kind} id="{id}" {attributes}>{inside}{definition}</{kind}>"#);
    Step { id: id.into(), xml, message: Some(message.into()) }
}

pub fn catch(id: &str, message: &str, filters: &str) -> Step {
    event("intermediateCatchEvent", id, filters, "", message)
}

pub fn paid(filters: &str) -> Step {
    catch("paid", "Paid", filters)
}

/// Throws a message with the order's id.
pub fn throw(message: &str) -> Step {
    let mapping = r#"<extensionElements><zeebe:ioMapping><zeebe:input source="=order.id" target="OrderID"/>
        </zeebe:ioMapping></extensionElements>"#;
    event("intermediateThrowEvent", "throw", "", mapping, message)
}

pub fn timer() -> Step {
    let xml = r#"<intermediateCatchEvent id="pause"><timerEventDefinition><timeDuration>PT0.001S</timeDuration>
        </timerEventDefinition></intermediateCatchEvent>"#;
    Step { id: "pause".into(), xml: xml.into(), message: None }
}

pub fn job() -> Step {
    Step { id: JOB_TYPE.into(), xml: format!(r#"<serviceTask id="{JOB_TYPE}"/>"#), message: None }
}

/// Rules for the start of [`job`], of which each is tried and none is true.
pub fn false_rules(count: usize) -> String {
    let condition = |n| match n % 3 {
        0 => format!("order.total > {}", 1_000 + n),
        1 => format!(r#"Paid.status = "status {n}" and order.total > 10"#),
        _ => format!(r#"Paid.shop in ("x{n}", "y{n}")"#),
    };
    let rule =
        |n| format!("  - on: task-start\n    task: {JOB_TYPE}\n    when: {}\n    then: [remove task]\n", condition(n));
    (0..count).map(rule).fold("process: order\nrules:\n".into(), |file, rule| file + &rule)
}

/// The file of one process, whose id and whose messages `Placed` and `Shipped` end in `suffix`.
pub struct Order {
    suffix: String,
    tags: &'static str,
    steps: Vec<Step>,
}

impl Order {
    pub fn through(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { suffix: String::new(), tags: TAGS, steps: steps.into_iter().collect() }
    }

    pub fn numbered(self, number: u64) -> Self {
        Self { suffix: number.to_string(), ..self }
    }

    pub fn tagged(self, tags: &'static str) -> Self {
        Self { tags, ..self }
    }

    pub fn bpmn(self) -> String {
        let Self { suffix, tags, mut steps } = self;
        steps.insert(0, event("startEvent", "placed", "", "", &format!("Placed{suffix}")));
        steps.push(catch("shipped", &format!("Shipped{suffix}"), BY_TAG));
        let flow = |[from, to]: &[Step; 2]| {
            format!(r#"<sequenceFlow id="to_{1}" sourceRef="{0}" targetRef="{1}"/>"#, from.id, to.id)
        };
        let flows: String = steps.array_windows().map(flow).collect();
        let elements: String = steps.iter().map(|step| step.xml.as_str()).collect();
        let mut messages: Vec<_> = steps.iter().filter_map(|step| step.message.as_deref()).collect();
        messages.dedup();
        let messages: String = messages.iter().map(|name| format!(r#"<message id="{name}" name="{name}"/>"#)).collect();
        format!(
            r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" xmlns:c="urn:correlay:bpmn:1"
            xmlns:zeebe="http://camunda.org/schema/zeebe/1.0" id="bench" targetNamespace="urn:correlay:bench">
            <process id="order{suffix}" c:tags='{tags}'>{elements}{flows}</process>{messages}</definitions>"#
        )
    }
}

/// A handler that runs for each payment, beside the flow.
pub fn handled_payments() -> Step {
    let start = event("startEvent", "paid", &format!(r#"isInterrupting="false" {THREE_FILTERS}"#), "", "Paid");
    let xml =
        format!(r#"<task id="open"/><subProcess id="handler" triggeredByEvent="true">{}</subProcess>"#, start.xml);
    Step { id: "open".into(), xml, message: start.message }
}
