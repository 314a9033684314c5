use super::{
    ORDER,
    cluster::{Cluster, deployment, message, settings},
};
use crate::support::{Driver, column, correlay, file, model};
use correlay::{
    partition::{self, Command, Input, Partition, Place, Reply, Target},
    state::Seat,
};
use serde_json::json;
use std::{
    assert_matches,
    collections::{BTreeMap, BTreeSet},
};

/// `spread`, or the home and the reason.
fn place(process: &str, body: &str, rules: &str) -> String {
    let mut files = vec![file("model.bpmn", &model(body))];
    files.extend((!rules.is_empty()).then(|| file("model.rules.yaml", rules)));
    let catalog = partition::validate(&files).unwrap();
    match catalog.placement.of(catalog.versions.newest(process).unwrap()) {
        Place::ByTag => "spread".into(),
        Place::Whole { home, because } => format!("{home}: {because}"),
    }
}

#[test]
fn a_process_is_spread_only_if_every_message_finds_it_by_one_tag() {
    let waiting = r#"messageRef="Pay" c:tagFilter="k""#;
    let filter = |filter: &str| ORDER.replace(waiting, &format!(r#"messageRef="Pay" {filter}"#));
    let several = "order: `pay` has a tagFilter that can give several tags";
    for (body, expected) in [
        (ORDER.to_string(), "spread"),
        (filter(r#"c:tagFilter='"O" + ids[1]' c:deliver="one" c:dataFilter="n = payload.n""#), "spread"),
        (filter(r#"c:tagFilter="[k, j]""#), several),
        (filter(r#"c:tagFilter="if a then k else for i in ids return i""#), several),
        (filter(r#"c:tagFilter='split(k, ",")'"#), several),
        (filter(r#"c:tagFilter="items[n > 1].id""#), several),
        (
            filter(r#"c:tagFilter="string(today())""#),
            "order: `pay` has a tagFilter that depends on the clock or on chance",
        ),
        (filter(r#"c:dataFilter="k = payload.k""#), "order: `pay` has no tagFilter"),
        (ORDER.replace(r#"id="order""#, r#"id="order" c:tags="j""#), "order: it has `tags`, which can change"),
        (
            ORDER.replace(r#""placed" c:tagFilter="k""#, r#""placed""#),
            "order: its start event `placed` has no tagFilter",
        ),
    ] {
        assert_eq!(place("order", &body, ""), expected, "{body}");
    }
}

#[test]
fn a_process_that_is_called_or_started_by_a_rule_counts_as_part_of_its_caller() {
    let calling = |id: &str| {
        let call = format!(
            r#"<callActivity id="paid"><extensionElements><zeebe:calledElement processId="{id}"/></extensionElements></callActivity>"#
        );
        ORDER.replace(r#"<endEvent id="paid"/>"#, &call)
    };
    let callees = r#"<process id="quiet"><startEvent id="q"/><serviceTask id="work"/>flow(q work)</process>
        <process id="open"><startEvent id="o"/><intermediateCatchEvent id="all" c:deliver="all">message(All)</intermediateCatchEvent>flow(o all)</process>"#;
    let whole = "open: it starts `open`, which messages must find in one place";
    assert_eq!(place("order", &format!("{callees}{}", calling("quiet")), ""), "spread");
    assert_eq!(place("order", &format!("{callees}{}", calling("open")), ""), whole);
    assert_eq!(
        place("order", &format!("{callees}{}", calling("=name")), ""),
        "open: `paid` computes which process it calls"
    );
    let rules =
        "process: order\nrules:\n  - on: instance-cancel\n    then: []\n    except:\n      - then: [compensate open]";
    assert_eq!(place("order", &format!("{callees}{ORDER}"), rules), whole);
}

/// One version of a process, as far as its place goes.
struct Sketch {
    process: usize,
    has_tags: bool,
    /// `None` computes its callee.
    calls: Vec<Option<usize>>,
}

impl Sketch {
    fn model(&self) -> String {
        let call = |(place, callee): (usize, &Option<usize>)| {
            let id = callee.map_or("=name".into(), |callee| format!("p{callee}"));
            format!(
                r#"<callActivity id="c{place}"><extensionElements><zeebe:calledElement processId="{id}"/>
                </extensionElements></callActivity>flow(s c{place})"#
            )
        };
        let (process, tags) = (self.process, if self.has_tags { r#"c:tags="t""# } else { "" });
        let calls: String = self.calls.iter().enumerate().map(call).collect();
        model(&format!(r#"<process id="p{process}" {tags}><startEvent id="s"/>{calls}</process>"#))
    }
}

/// The home of each deployed process, worked out from all versions and `ruled` calls at once.
fn homes(versions: &[Sketch], ruled: &BTreeMap<usize, usize>) -> BTreeMap<usize, usize> {
    let first = |process: usize| versions.iter().position(|version| version.process == process);
    let mut homes = BTreeMap::from_iter(versions.iter().map(|version| (version.process, version.process)));
    let mut calls = Vec::from_iter(ruled.clone());
    for (caller, callee) in versions.iter().flat_map(|it| it.calls.iter().map(|callee| (it.process, callee))) {
        calls.extend(homes.keys().filter(|any| callee.is_none_or(|named| named == **any)).map(|any| (caller, *any)));
    }
    let anchored = versions.iter().filter(|version| version.has_tags || version.calls.contains(&None));
    let mut binding = BTreeSet::from_iter(anchored.map(|version| version.process));
    for &(caller, callee) in calls.iter().cycle().take(calls.len() * homes.len() * 2) {
        if binding.contains(&callee) {
            binding.insert(caller);
            let home = std::cmp::min_by_key(homes[&caller], homes[&callee], |home| first(*home));
            homes.extend([(caller, home), (callee, home)]);
        }
    }
    homes
}

#[test]
fn places_that_follow_each_deployment_are_those_of_all_models_together() {
    let mut shared = 0;
    for seed in 0..crate::depth::by_depth(20, 100) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut versions, mut ruled) =
            (vec![Sketch { process: 0, has_tags: false, calls: Vec::new() }], BTreeMap::new());
        let mut driver = Driver::new(&versions[0].model(), partition::Settings::default());
        for _ in 0..16 {
            let [caller, callee] = [(); 2].map(|()| rng.choice(&versions).unwrap().process);
            let deployed = if rng.u8(..3) == 0 {
                ruled.insert(caller, callee);
                file(
                    "a.rules.yaml",
                    &format!("process: p{caller}\nrules: [{{on: instance-cancel, then: [compensate p{callee}]}}]"),
                )
            } else {
                let calls = (0..rng.u8(..3)).map(|_| (rng.u8(..30) > 0).then(|| rng.usize(..10))).collect();
                versions.push(Sketch { process: rng.usize(..10), has_tags: rng.u8(..5) == 0, calls });
                file("a.bpmn", &versions[versions.len() - 1].model())
            };
            let reply = driver.feed(&[Input::Command(Command::Deploy { files: vec![deployed], at_start: false })]);
            assert_matches!(reply[0], Reply::Deployed(_));
            let catalog = driver.look(|turn| turn.catalog.clone());
            for (process, expected) in homes(&versions, &ruled) {
                let place = catalog.placement.of(catalog.versions.newest(&format!("p{process}")).unwrap());
                assert_matches!(place, Place::Whole { home, .. } if *home == format!("p{expected}"), "seed {seed}");
                shared += usize::from(process != expected);
            }
        }
    }
    assert!(shared > 100, "{shared}");
}

#[test]
fn check_says_where_each_process_lives_and_why() {
    let folder = tempfile::tempdir().unwrap();
    let plain = r#"<process id="plain"><startEvent id="go"/></process>"#;
    std::fs::write(folder.path().join("model.bpmn"), model(&format!("{ORDER}{plain}"))).unwrap();
    let printed = String::from_utf8(correlay(folder.path(), &["check", "model.bpmn"]).stdout).unwrap();
    assert!(printed.contains("spread by tag, because"), "{printed}");
    assert!(printed.contains("whole in one partition, because its start event `go` has no tagFilter"), "{printed}");
}

#[test]
fn a_deployment_that_would_move_running_instances_is_refused_until_they_have_ended() {
    let mut cluster = Cluster::new(ORDER, 4);
    let (whole, tag) = (ORDER.replace(r#"id="order""#, r#"id="order" c:tags="j""#), cluster.tag_in(3));
    let refusal = |cluster: &mut Cluster| match cluster.apply(0, deployment(&whole, false)) {
        Reply::Refused(why) => why,
        _ => String::new(),
    };
    cluster.apply(0, message(json!({"message": "Place", "payload": {"k": tag}})));
    assert!(refusal(&mut cluster).contains("on their way"));
    cluster.settle();
    let why = refusal(&mut cluster);
    assert!(why.contains("because it has `tags`") && why.contains("1 running instances"), "{why}");

    cluster.command_all(&Command::Cancel(Target::Tag(tag.as_str().into())));
    assert_eq!(refusal(&mut cluster), "");
    cluster.send(json!({"message": "Place", "payload": {"k": tag}}));
    let home = cluster.seat().of_tag("order") as usize;
    assert!(cluster.instances_of(home).iter().any(|instance| instance["version"] == 2));
}

#[test]
fn a_worker_with_another_count_is_refused() {
    let cluster = Cluster::new(ORDER, 2);
    for seat in [Seat::default(), Seat { index: 1, count: 3 }, Seat { index: 2, count: 3 }] {
        let mut store = cluster.stores.get(seat.index as usize).cloned().unwrap_or_default();
        let settings = partition::Settings { seat, ..settings(&cluster.stores, 0) };
        let mut partition = Partition::open(&mut store, settings).unwrap();
        let fault = partition.apply(&mut store, 0, &[deployment(ORDER, true)]).unwrap_err().to_string();
        assert!(fault.contains("`--partitions 2`"), "{fault}");
    }
}

#[test]
fn the_example_spreads_its_parcels_and_settles_a_claim_for_the_lost_one() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let print = |args: &[&str]| String::from_utf8(correlay(&root.join("examples/parcels"), args).stdout).unwrap();
    let checked = print(&["check", "."]);
    assert!(checked.contains("spread by tag") && checked.contains("with 0 warnings"), "{checked}");
    let records = print(&["run", ".", "--input", "scenario.jsonl", "--json"]);
    let records: Vec<_> = records.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(column(&records, "instance", "/variables/stops"), json!([["Leeds", "York"], ["Leeds"], ["Leeds"]]));
    assert_eq!(column(&records, "instance", "/completed/settled"), json!([null, null, 1]));
}
