//! Seeded models, rules and commands, with the properties that must hold for all of them.

use super::{
    notation::*,
    solo::{Solo, json, source},
};
use crate::support::mutation;
use correlay::{
    draw,
    engine::{Command, Effect, Host, Instance},
    exceptions::{self, Service},
    message::{Answer, Message},
    model,
};
use fastrand::Rng;
use std::collections::BTreeSet;

struct Maker {
    rng: Rng,
    ids: usize,
}

impl Maker {
    fn id(&mut self) -> String {
        self.ids += 1;
        format!("e{}", self.ids)
    }

    fn event(&mut self, event: Node) -> Node {
        let event = match self.rng.u8(0..6) {
            0 => return event.event("error", ""),
            1 => event.named("escalation", "Up"),
            2 => event.timer("Cycle", "R2/PT1M"),
            3 => event.once("n = 1"),
            _ => event.awaits(&format!("M{}", self.rng.u8(0..2))),
        };
        if self.rng.bool() { event.non_interrupting() } else { event }
    }

    /// An element, and its boundary event's line if it has one.
    fn element(&mut self, depth: u8, may_call: bool) -> (Node, String) {
        let id = self.id();
        let activity = match self.rng.u8(0..if depth == 0 { 8 } else { 11 }) {
            0 => return (catch(&id).awaits("M0"), String::new()),
            1 => return (throw(&id).named("escalation", "Up"), String::new()),
            2 => return (throw(&id).event("compensate", ""), String::new()),
            3 => script(&id, "n", "modulo(n + 1, 3)"),
            4 if may_call => call(&id, r#"processId="q""#),
            4..8 => task(&id).with("correlay:deadline", "PT1M"),
            _ => scope(&id, &self.body(depth - 1, may_call)).with("correlay:isolated", &self.rng.bool().to_string()),
        };
        let activity = if self.rng.u8(0..4) == 0 { activity.each(self.rng.bool(), None) } else { activity };
        let (edge, next) = (self.id(), self.id());
        let beside = match self.rng.u8(0..4) {
            0 => line([self.event(boundary(&edge, &id)), task(&next)]),
            1 => {
                let association = format!(r#"<association sourceRef="{edge}" targetRef="{next}"/>"#);
                let undo = task(&next).with("isForCompensation", "true");
                line([boundary(&edge, &id).event("compensate", "")]) + &line([undo]) + &association
            }
            _ => String::new(),
        };
        (activity, beside)
    }

    fn body(&mut self, depth: u8, may_call: bool) -> Vec<String> {
        let (begin, join, last) = (self.id(), self.id(), self.id());
        let last = match self.rng.u8(0..6) {
            0 => end(&last).event("terminate", ""),
            1 => end(&last).named("error", "E"),
            _ => end(&last),
        };
        let mut parts = vec![line([start(&begin)]), line([node("inclusiveGateway", &join), last])];
        for _ in 0..self.rng.u8(1..3) {
            let ((first, beside_first), (second, beside_second)) =
                (self.element(depth, may_call), self.element(0, may_call));
            parts.extend([line([at(&begin), first, second, at(&join)]), beside_first, beside_second]);
        }
        if self.rng.bool() {
            let (id, on) = (self.id(), self.id());
            let (work, beside) = self.element(depth, may_call);
            parts.push(handler(&id, &[line([self.event(start(&on)), work]), beside]));
        }
        parts
    }

    /// Rules for `p`, of which the loader keeps those that make sense.
    fn rules(&mut self, solo: &Solo) -> Service {
        const ACTIONS: [&str; 12] = [
            "suspend task",
            "suspend instance",
            "continue task",
            "continue instance",
            "remove task",
            "remove instance",
            "restart task",
            "force-complete task",
            "force-fail task",
            "compensate q",
            "compensate q q",
            "replace q",
        ];
        let (mut service, mut text) = (Service::default(), "process: p\nrules:\n".to_string());
        for _ in 0..self.rng.u8(0..8) {
            let kind = self.rng.choice(correlay::engine::MilestoneKind::ALL).unwrap();
            let actions: Vec<&str> = (0..self.rng.u8(1..4)).filter_map(|_| self.rng.choice(ACTIONS)).collect();
            let longer =
                format!("{text}- {{on: {kind}, when: n = {}, then: [{}]}}\n", self.rng.u8(0..3), actions.join(", "));
            if let Ok(rules) = exceptions::load(&source("p.rules.yaml", &longer), &|process| solo.newest(process)) {
                service.insert(rules);
                text = longer;
            }
        }
        service
    }
}

/// Gives a running instance one command that fits something that it has open.
fn stir(solo: &mut Solo, rules: &Service, rng: &mut Rng) {
    let running: Vec<&Instance> =
        solo.instances.iter().flatten().map(|one| &**one).filter(|one| one.state.is_running()).collect();
    let Some(chosen) = rng.choice(running) else { return };
    let instance = chosen.id;
    let variables = json(&format!(r#"{{"n": {}}}"#, rng.u8(0..3)));
    let message = Message { reply_to: Some("r".into()), ..Message::new("M", variables.clone()) };
    let answer = match rng.u8(0..6) {
        0 => Answer::Fail { reason: "down".into() },
        1 => Answer::Error { code: "E".into(), variables: None },
        _ => Answer::Complete(variables.clone()),
    };
    let mut commands: Vec<Command> =
        chosen.waits().map(|wait| Command::Deliver { instance, wait: wait.id, message: &message }).collect();
    commands.extend(chosen.timers().map(|timer| Command::Fire { instance, timer: timer.id }));
    commands.extend(chosen.jobs().flat_map(|job| [job.id; 3]).map(|job| Command::Answer {
        instance,
        job,
        answer: &answer,
    }));
    commands.push(match rng.u8(0..8) {
        0 => Command::Suspend { instance },
        1 => Command::Raise { instance, name: "audit" },
        2 => Command::SetVariables { instance, hold: None, variables: &variables },
        3 => Command::Migrate { instance, to: solo.newest(&chosen.version.process.id).unwrap(), renames: &[] },
        4 => Command::Replay { instance, hold: None },
        _ => Command::Resume { instance },
    });
    let (command, effects) = (commands.swap_remove(rng.usize(..commands.len())), solo.effects.len());
    solo.now += 1_000;
    if solo.apply(rules, command).is_err() {
        assert_eq!(solo.effects.len(), effects, "a refusal has no effects");
    }
}

/// What the effects so far leave open must be what the instances have open, since the indexes are kept by them.
fn assert_effects_match(solo: &Solo) {
    let mut told = BTreeSet::new();
    for effect in &solo.effects {
        assert!(
            match effect {
                Effect::WaitOpened { wait: id, .. }
                | Effect::TimerSet { timer: id, .. }
                | Effect::Held { hold: id, .. } => told.insert(*id),
                Effect::WaitClosed { wait: id, .. }
                | Effect::TimerCleared { timer: id, .. }
                | Effect::Released { hold: id, .. } => told.remove(id),
                _ => true,
            },
            "{effect:?}"
        );
    }
    for instance in solo.instances.iter().map(|instance| instance.as_ref().expect("every instance is put back")) {
        let mut open = instance.waits().map(|wait| wait.id).chain(instance.holds().map(|hold| hold.id));
        assert!(open.all(|id| told.remove(&id)));
        let is_suspended = instance.state == correlay::engine::State::Suspended;
        assert!(instance.timers().all(|timer| told.remove(&timer.id) || is_suspended));
        assert!(instance.state.is_running() || instance.waiting().is_empty() && instance.on_hold().is_empty());
    }
    assert_eq!(told, BTreeSet::new());
}

/// A model with a few elements or attributes changed, as far as it still loads.
fn mutated(rng: &mut Rng, mut bpmn: String) -> String {
    for _ in 0..12 {
        let changed = mutation::xml(rng, &bpmn);
        let Ok(processes) = model::load(&source("model.bpmn", &changed)) else { continue };
        if processes.first().is_some_and(|process| process.id == "p") {
            bpmn = changed;
        }
    }
    let process = model::load(&source("model.bpmn", &bpmn)).unwrap().remove(0);
    roxmltree::Document::parse(&draw::svg(&process, &Default::default())).unwrap();
    bpmn
}

fn run(seed: u64, reload: bool, change: fn(&mut Rng, String) -> String) -> Vec<String> {
    let mut maker = Maker { rng: Rng::with_seed(seed), ids: 0 };
    let (p, q) = (maker.body(2, true), maker.body(0, false));
    let mut solo = Solo::with(&change(&mut maker.rng, file(&[process("p", &p), process("q", &q)])));
    // The second version has every element in another place.
    solo.deploy(&change(&mut maker.rng, file(&[process("p", &p.into_iter().rev().collect::<Vec<_>>())])));
    let rules = maker.rules(&solo);
    // With such an element, an instance is stored with a log while a multi-instance activity runs.
    let item = "x".repeat(if seed.is_multiple_of(2) { 1 } else { 10_000 });
    solo.start(&rules, &Message::new("start.p", json(&format!(r#"{{"n": 0, "items": [1, "{item}"]}}"#))));
    for step in 0..40 {
        stir(&mut solo, &rules, &mut maker.rng);
        assert_effects_match(&solo);
        // A model with an endless loop has made its point.
        if solo.effects.len() > 2_000 {
            break;
        }
        for id in (1..=solo.instances.len() as u64).filter(|_| reload) {
            let waiting = BTreeSet::from_iter(solo.instance(id).waiting());
            assert!(solo.instance(id).waiting_elements().iter().eq(&waiting));
            let stored = solo.encode(id);
            // A server keeps a large instance decoded, and loads it only now and then.
            if (id + step) % 3 != 0 {
                solo.put(Box::new(solo.decode(id, &stored).unwrap()));
            }
        }
    }
    // Cancelling a compensation lets its procedure start the next.
    while let Some(instance) = solo.instances.iter().flatten().find(|one| one.state.is_running()).map(|one| one.id) {
        solo.apply(&(), Command::Cancel { instance }).unwrap();
    }
    assert_effects_match(&solo);
    solo.effects.iter().map(|effect| format!("{effect:?}")).collect()
}

#[test]
fn effects_keep_the_indexes_right_and_storing_an_instance_changes_nothing() {
    for seed in mutation::seeds(100) {
        let [kept, reloaded] = [false, true].map(|reload| run(seed, reload, |_, bpmn| bpmn));
        let same = kept.iter().zip(&reloaded).take_while(|(kept, reloaded)| kept == reloaded).count();
        assert_eq!(kept.get(same), reloaded.get(same), "after {:#?}", &kept[same.saturating_sub(10)..same]);
    }
}

#[test]
fn mutated_models_that_load_keep_the_indexes_right_across_migrations() {
    for seed in mutation::seeds(15) {
        run(seed, true, mutated);
    }
}
