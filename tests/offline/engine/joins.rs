//! A join remembers which token it waits for, and must still go on exactly when a look at all tokens would let it.

use super::{
    notation::*,
    play,
    solo::{Solo, json},
};
use crate::support::mutation;
use correlay::{
    engine::{Command, Host},
    message::{Answer, Message},
};
use fastrand::Rng;

const GATEWAYS: usize = 8;

/// Gateways with tasks between them, which mostly lead on, sometimes back, and by an error elsewhere or nowhere.
fn tangle(rng: &mut Rng) -> String {
    let gateway = |n: usize| format!("g{n}");
    let mut parts = vec![line([start("s"), at("g0")])];
    for from in 0..GATEWAYS {
        let kind = if rng.u8(..6) == 0 { "parallelGateway" } else { "inclusiveGateway" };
        parts.push(line([node(kind, &gateway(from))]));
        for branch in 0..rng.u8(2..4) {
            let (work, edge) = (format!("t{from}_{branch}"), format!("b{from}_{branch}"));
            let mut onward = |first| {
                let to = if rng.u8(..12) == 0 { rng.usize(1..GATEWAYS) } else { from + rng.usize(1..4) };
                line([first].into_iter().chain((to < GATEWAYS).then(|| at(&gateway(to)))).collect::<Vec<_>>())
            };
            parts.extend([onward(at(&work)), onward(boundary(&edge, &work).event("error", ""))]);
            parts.push(line([at(&gateway(from)), task(&work)]));
        }
    }
    model(&parts)
}

/// The effects of a run. An instance that is decoded before each command remembers nothing.
fn run(seed: u64, forgets: bool) -> Vec<String> {
    let mut rng = Rng::with_seed(seed);
    let mut solo = Solo::with(&tangle(&mut rng));
    let instance = solo.start(&(), &Message::new("start.p", json("{}")));
    for _ in 0..60 {
        let Some(job) = rng.choice(Vec::from_iter(solo.instance(instance).jobs().map(|job| job.id))) else { break };
        let answer = match rng.u8(..3) {
            0 => Answer::Error { code: "E".into(), variables: None },
            _ => Answer::Complete(json("{}")),
        };
        solo.apply(&(), Command::Answer { instance, job, answer: &answer }).unwrap();
        if forgets {
            let stored = solo.encode(instance);
            solo.put(Box::new(solo.decode(instance, &stored).unwrap()));
        }
    }
    solo.effects.iter().map(|effect| format!("{effect:?}")).collect()
}

#[test]
fn tangled_joins_go_on_alike_whether_or_not_they_remember() {
    let mut effects = 0;
    for seed in mutation::seeds(150) {
        let [remembering, forgetting] = [false, true].map(|forgets| run(seed, forgets));
        assert_eq!(remembering, forgetting, "seed {seed}");
        effects += remembering.len();
    }
    assert!(effects > 2_000, "only {effects} effects");
}

#[test]
fn a_join_that_is_freed_goes_on_once_for_each_token_that_came_by_one_flow() {
    let bpmn = model(&[
        line([start("s"), node("parallelGateway", "fork"), task("slow"), node("inclusiveGateway", "join")]),
        line([at("fork"), node("task", "a"), node("exclusiveGateway", "merge"), at("join"), task("next")]),
        line([at("fork"), node("task", "b"), at("merge")]),
        line([boundary("late", "slow").after("PT1H"), end("gave_up")]),
    ]);
    play(
        &bpmn,
        r#"{"start": "p"}
        {"expect": {"waiting": ["slow", "late"]}}
        {"advance": "PT1H"}
        {"expect": {"waiting": ["next", "next"]}}"#,
    );
}
