use super::*;

/// Each row is a process's body, then ` => ` and words of its one problem or of the way out.
const REFUSED: &str = r#"
<receiveTask id="t" messageRef="m"/> => correlay:tagFilter that picks the instance, or correlay:deliver="all"
<receiveTask id="t" messageRef="m" c:deliver="all" c:tagFiltr="x"/> => did you mean `tagFilter`?
<receiveTask id="t" messageRef="m" c:deliver="all" tagFilter="x"/> => write `correlay:tagFilter`
<receiveTask id="t" messageRef="m" c:deliver="all" xmlns:x="urn:correlay:bpmn:2" x:ttl="PT1S"/> => not in our namespace
<receiveTask id="t" messageRef="m" c:deliver="any"/> => `any` is unknown
<receiveTask id="t" messageRef="m" c:deliver="all" c:ttl="P1M"/> => for minutes, PT1M
<receiveTask id="t" messageRef="mm" c:deliver="all"/> => did you mean `m`?
<receiveTask id="t" messageRef="m" c:deliver="all" instantiate="true"/> => instantiate="true" is not supported
<task id="t" c:tagFilter="x"/> => it belongs on a message start, catch or boundary event
<task id="t"><extensionElements><zeebe:properties><zeebe:property name="corelay:ttl" value="PT1S"/></zeebe:properties></extensionElements></task> => write `correlay:ttl`
<task id="t" c:deadline="PT1S"><extensionElements><zeebe:properties><zeebe:property name="correlay:deadline" value="PT2S"/></zeebe:properties></extensionElements></task> => given twice
<startEvent id="t" c:dataFilter="x"><messageEventDefinition messageRef="m"/></startEvent> => waits in a running instance
<endEvent id="t"><messageEventDefinition messageRef="m" c:replyTo="s"/></endEvent> => no meaning on this `messageEventDefinition`
<sendTask id="t" messageRef="m" c:replyTo="s"/> => `s` does not receive a message
<serviceTask id="t" camunda:class="x.Y"/> => `camunda:class` is an instruction to another engine
<serviceTask id="t"><extensionElements><camunda:inputOutput/></extensionElements></serviceTask> => another engine
<serviceTask id="t"><extensionElements><zeebe:executionListeners><zeebe:executionListener/></zeebe:executionListeners></extensionElements></serviceTask> => put a service task
<serviceTask id="t"><extensionElements><zeebe:taskDefinition typ="x"/></extensionElements></serviceTask> => did you mean `type`?
<serviceTask id="t"><extensionElements><zeebe:taskDefinition retries="many"/></extensionElements></serviceTask> => not a count
<task id="t"><extensionElements><zeebe:taskDefinition type="x"/></extensionElements></task> => not supported here
<exclusiveGateway id="t"><extensionElements><zeebe:ioMapping/></extensionElements></exclusiveGateway> => not supported here
<serviceTask id="t"><extensionElements><z:taskDefinition xmlns:z="http://camunda.org/schema/zeebe/1" type="x"/></extensionElements></serviceTask> => declare xmlns:zeebe
<task id="t"><standardLoopCharacteristics/></task> => draw the loop
<task id="t"><multiInstanceLoopCharacteristics/></task> => no collection
<servicetask id="t"/> => `servicetask` is not supported
<complexGateway id="t"/> => use an inclusive gateway
<adHocSubProcess id="t"/> => not supported
<transaction id="t"/> => not supported
<scriptTask id="t" scriptFormat="groovy"><script>1</script></scriptTask> => `groovy` is not supported
<callActivity id="t"/> => names no process
<subProcess id="t"/> => no start event
<subProcess id="t" triggeredByEvent="true"><startEvent id="u"/></subProcess> => cannot be of the kind `plain`
<startEvent id="t"/> => at most one plain start event
<task id="s"/> => used twice
<intermediateCatchEvent id="t"><timerEventDefinition><timeDuration>PT1D</timeDuration></timerEventDefinition></intermediateCatchEvent> => not an ISO 8601 duration
<startEvent id="t"><timerEventDefinition><timeCycle>=cycle</timeCycle></timerEventDefinition></startEvent> => no instance exists yet
<endEvent id="t"><terminateEventDefinition/><signalEventDefinition/></endEvent> => several definitions
<intermediateThrowEvent id="t"><linkEventDefinition name="L"/></intermediateThrowEvent> => nothing catches the link `L`
<task id="t"/><boundaryEvent id="b" attachedToRef="t" cancelActivity="false"><errorEventDefinition/></boundaryEvent> => always interrupts
<task id="t"/><boundaryEvent id="b" attachedToRef="t" cancelActivty="false"><escalationEventDefinition/></boundaryEvent> => did you mean `cancelActivity`?
<task id="t"/><boundaryEvent id="b" attachedToRef="t"><compensateEventDefinition/></boundaryEvent> => exactly one compensation handler
<task id="t"/><boundaryEvent id="a" attachedToRef="t"><errorEventDefinition/></boundaryEvent><boundaryEvent id="b" attachedToRef="t"><errorEventDefinition/></boundaryEvent> => catches the same error
<sequenceFlow id="f" sourceRef="s" targetRef="nowhere"/> => no element has the id `nowhere`
<endEvent id="t"/><task id="u"/><sequenceFlow id="f" sourceRef="t" targetRef="u"/> => no sequence flow may leave it
<subProcess id="t"><startEvent id="u"/></subProcess><sequenceFlow id="f" sourceRef="u" targetRef="t"/> => in another scope
<task id="t"/><sequenceFlow id="f" sourceRef="s" targetRef="t"><conditionExpression>${ok}</conditionExpression></sequenceFlow> => JUEL
<parallelGateway id="g"/><task id="t"/><sequenceFlow id="f" sourceRef="g" targetRef="t"><conditionExpression>ok</conditionExpression></sequenceFlow> => cannot have a condition
<exclusiveGateway id="g"/><task id="t"/><sequenceFlow id="e" sourceRef="g" targetRef="t"/><sequenceFlow id="f" sourceRef="g" targetRef="t"/> => its flow `e` has no condition
<exclusiveGateway id="g" default="f"/> => not a flow out of this element
<eventBasedGateway id="g"/><task id="t"/><sequenceFlow id="f" sourceRef="g" targetRef="t"/> => cannot wait for `t`
<receiveTask id="t" c:dataFilter="a < b"/> => write `<` as `&lt;`
<task id="t" correlay:deadline="PT1S"/> => add xmlns:correlay
"#;

#[test]
fn what_cannot_run_is_refused_by_line_with_a_way_out() {
    for (body, words) in REFUSED.trim().lines().map(|row| row.rsplit_once(" => ").unwrap()) {
        let found = problems(&xml("", body, ""));
        let said = correlay::files::Problems(found.clone()).to_string();
        assert!(found.len() == 1 && said.starts_with("test.bpmn:3: ") && said.contains(words), "{body}\n{said}");
    }
}

#[test]
fn all_problems_come_at_once_in_the_order_of_the_file() {
    let body = "<task id=\"a\" c:tags=\"x\"/>\n<complexGateway id=\"b\"/>\n<receiveTask id=\"c\" messageRef=\"m\" c:tagFilter=\"1 +\" c:ttl=\"soon\"/>";
    let found = problems(&xml("", body, ""));
    assert_eq!(found.iter().map(Problem::line).collect::<Vec<_>>(), [3, 4, 5, 5]);
    assert!(found[2].message.starts_with("receiveTask `c`: tagFilter: "), "{}", found[2]);
}

#[test]
fn a_syntax_error_is_placed_behind_entities_and_line_ends() {
    let task = "<receiveTask id=\"t\" messageRef=\"m\" c:dataFilter=\"= a &lt; &quot;é&#233;&quot;\r\n and b § c\"/>";
    let flow = "<sequenceFlow id=\"f\" sourceRef=\"s\" targetRef=\"t\"><conditionExpression>\r\n<![CDATA[a < \"&lt;\"\r\n§ c]]></conditionExpression></sequenceFlow>";
    let found = problems(&xml("", &format!("{task}\r\n{flow}"), ""));
    let places: Vec<_> =
        found.iter().map(|problem| (problem.line(), problem.file.text[problem.span.start..].chars().next())).collect();
    assert_eq!(places, [(4, Some('§')), (7, Some('§'))]);
}

#[test]
fn entities_depth_and_a_flood_of_problems_are_bounded() {
    let bomb =
        format!("<!DOCTYPE definitions [<!ENTITY a \"aa\"><!ENTITY b \"&a;&a;\">]>{}", xml("name=\"&b;\"", "", ""));
    assert!(problems(&bomb)[0].message.contains("DOCTYPE"));
    let deep = xml("", &("<subProcess>".repeat(100_000) + &"</subProcess>".repeat(100_000)), "");
    assert!(problems(&deep)[0].message.contains("128 levels"));
    assert_eq!(problems(&chain(1000).replace("targetRef=\"", "targetRef=\"x")).len(), 100);
}

#[test]
fn a_damaged_model_never_panics_the_loader_the_report_or_the_drawing() {
    let mut random = fastrand::Rng::with_seed(7);
    let originals = [example("order"), example("job-posting"), bare_example("order"), bare_example("job-posting")];
    let mut loaded = 0;
    for round in 0..600 {
        // Swapping and cutting quoted values keeps most of the files well-formed.
        let mut parts: Vec<&str> = originals[round % 4].split('"').collect();
        let (to, from) = (random.usize(2..parts.len() / 2) * 2 + 1, random.usize(..parts.len() / 2) * 2 + 1);
        parts[to] =
            ["", "é&#x1F600;", "-1e9", parts[from], parts[from], &parts[to][..parts[to].len() / 2]][random.usize(..6)];
        match model::load(&file(&parts.join("\""))) {
            Ok(processes) => {
                loaded += processes.len();
                for process in &processes {
                    roxmltree::Document::parse(&correlay::draw::svg(process, &Default::default())).unwrap();
                }
            }
            Err(problems) => assert!(format!("{:?}", miette::Report::new(problems)).contains("[test.bpmn:")),
        }
    }
    assert!((100..550).contains(&loaded), "{loaded}");
}
