//! The listener that the engine is given.

use super::tree::{Case, RuleSet, Verdict};
use crate::{
    engine::{Action, Listener, Milestone, MilestoneKind, Reaction, Version},
    feel::{Json, Text, Value},
    model::ElementIx,
};
use rpds::RedBlackTreeMapSync;

/// The deployed rules, and the milestones that listeners outside want.
#[derive(Debug, Clone, Default)]
pub struct Service {
    rules: RedBlackTreeMapSync<Text, RuleSet>,
    published: Vec<MilestoneKind>,
}

impl Service {
    /// Replaces the rules of the set's process, for its running instances of every version too.
    pub fn insert(&mut self, rules: RuleSet) {
        self.rules.insert_mut(rules.process.clone(), rules);
    }

    /// The processes that the rules of `process` can start.
    pub fn started_by(&self, process: &str) -> impl Iterator<Item = &Text> {
        let mut rules: Vec<_> = self.rules.get(process).iter().flat_map(|set| set.trees.values().flatten()).collect();
        let all = std::iter::from_fn(move || rules.pop().inspect(|rule| rules.extend(&rule.except)));
        all.flat_map(|rule| &rule.then).flat_map(|action| match action {
            Action::Compensate(processes) => processes.as_slice(),
            Action::Replace(process) => std::slice::from_ref(process),
            _ => &[],
        })
    }

    /// Sets the kinds of milestone to publish, by the names of [`MilestoneKind`].
    pub fn announce(&mut self, kinds: &[Text]) {
        self.published = kinds.iter().filter_map(|kind| MilestoneKind::parse(kind)).collect();
    }
}

impl Listener for Service {
    fn wants(&self, version: &Version, kind: MilestoneKind) -> bool {
        self.published.contains(&kind)
            || self.rules.get(&version.process.id).is_some_and(|rules| rules.trees.contains_key(&kind))
    }

    fn only_tasks(&self, version: &Version, kind: MilestoneKind) -> Option<Vec<ElementIx>> {
        let rules = self.rules.get(&version.process.id).filter(|_| !self.published.contains(&kind))?;
        Some(rules.only_tasks(kind)?.filter_map(|task| version.process.find(task)).collect())
    }

    fn hear(&self, milestone: &Milestone) -> Reaction {
        let &Milestone { kind, instance, name, reason, variables, env, .. } = milestone;
        let case = Case { kind, task: milestone.task.map(|task| &*task.id), name, reason, variables, env };
        let rules = self.rules.get(&instance.version.process.id);
        let verdict = rules.map(|rules| rules.search(&case)).unwrap_or_default();
        // An exception from outside is raised once, however many open tasks hear of it.
        let is_echo = kind == MilestoneKind::External && case.task.is_some();
        Reaction {
            publish: (self.published.contains(&kind) && !is_echo)
                .then(|| (kind.name().into(), event(milestone, &verdict))),
            account: verdict.account(),
            actions: verdict.concluded.map(|rule| rule.then.clone()).unwrap_or_default(),
        }
    }
}

/// The body of a published milestone. It carries no variables, which may be large or private.
fn event(milestone: &Milestone, verdict: &Verdict) -> Json {
    let text = |text: Option<&str>| text.map_or(Value::Null, Value::text);
    let instance = milestone.instance;
    let at = jiff::Timestamp::from_millisecond(milestone.env.now).ok().map(|at| at.to_string());
    let actions = verdict.concluded.iter().flat_map(|rule| &rule.then).map(|action| Value::text(&action.to_string()));
    let fields = [
        ("kind", Value::text(milestone.kind.name())),
        ("at", text(at.as_deref())),
        ("instance", Value::text(&instance.id.to_string())),
        ("process", Value::text(&instance.version.process.id)),
        ("version", u64::from(instance.version.number).into()),
        ("task", text(milestone.task.map(|task| &*task.id))),
        ("name", text(milestone.name)),
        ("reason", text(milestone.reason)),
        ("rule", text(verdict.concluded.map(|rule| &*rule.number))),
        ("actions", Value::list(actions.collect())),
    ];
    Json::from_value(&Value::context(fields.map(|(name, value)| (Text::const_new(name), value))))
}
