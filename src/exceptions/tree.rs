//! Rule trees, and the search for the rule that concludes.

use crate::{
    engine::{Action, MilestoneKind},
    feel::{Env, Expression, Scope, Text, Value},
};
use std::{cell::RefCell, collections::BTreeMap};

/// The rules of one process.
#[derive(Debug)]
pub struct RuleSet {
    pub(super) process: Text,
    /// For each kind, the top-level rules in the order of the file.
    pub(super) trees: BTreeMap<MilestoneKind, Vec<Rule>>,
    /// The places of those rules, by the task that they name.
    by_task: BTreeMap<(MilestoneKind, Option<Text>), Vec<usize>>,
}

#[derive(Debug)]
pub(super) struct Rule {
    /// Its place: `2.1` is the first exception to the file's second rule.
    pub number: Text,
    /// The last part of `number`.
    pub position: usize,
    /// `file:line`, after its name if it has one.
    pub origin: Text,
    pub task: Option<Text>,
    pub when: Option<Expression>,
    pub then: Vec<Action>,
    pub except: Vec<Rule>,
}

/// What the rules are asked about.
pub(super) struct Case<'a> {
    pub kind: MilestoneKind,
    pub task: Option<&'a str>,
    pub name: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub variables: &'a dyn Scope,
    pub env: Env,
}

impl Case<'_> {
    fn exception(&self) -> Value {
        let fields =
            [("kind", Some(self.kind.name())), ("name", self.name), ("task", self.task), ("reason", self.reason)];
        Value::context(fields.map(|(field, text)| (Text::const_new(field), text.map_or(Value::Null, Value::text))))
    }

    /// A rule without a task is for every task; but an exception from outside reaches a task only by its own rules.
    fn concerns(&self, rule: &Rule) -> bool {
        rule.task.as_deref() == self.task || (rule.task.is_none() && self.kind != MilestoneKind::External)
    }
}

/// A case's names, each looked up and decoded once, since the rules of a tree mostly ask about the same few.
struct Facts<'a> {
    case: &'a Case<'a>,
    known: RefCell<smallvec::SmallVec<Fact, 4>>,
}

type Fact = (Text, Option<Value>);

impl Scope for Facts<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let mut known = self.known.borrow_mut();
        if let Some((_, value)) = known.iter().find(|(known, _)| known == name) {
            return value.clone();
        }
        let value = if name == "exception" { Some(self.case.exception()) } else { self.case.variables.get(name) };
        if known.len() < known.capacity() {
            known.push((name.into(), value.clone()));
        }
        value
    }
}

#[derive(Default)]
pub(super) struct Verdict<'a> {
    /// Runs of neighbouring rules, each as its first and its last.
    tried: smallvec::SmallVec<(&'a Rule, &'a Rule), 2>,
    /// The last rule that was true.
    pub concluded: Option<&'a Rule>,
}

impl<'a> Verdict<'a> {
    /// The first of some siblings that is true.
    fn try_in_turn(
        &mut self,
        mut siblings: impl Iterator<Item = &'a Rule>,
        is_true: impl Fn(&Expression) -> bool,
    ) -> Option<&'a Rule> {
        let level = self.tried.len();
        siblings.find(|&rule| {
            match self.tried[level..].last_mut() {
                Some((_, last)) if last.position + 1 == rule.position => *last = rule,
                _ => self.tried.push((rule, rule)),
            }
            rule.when.as_ref().is_none_or(&is_true)
        })
    }

    /// Which rules were tried and which concluded; `None` if the tree has none for the case.
    pub fn account(&self) -> Option<Text> {
        let mut account = Text::default();
        for (first, last) in &self.tried {
            account.extend([if account.is_empty() { "tried " } else { ", " }, &first.number]);
            if first.position != last.position {
                account.extend(["-", &last.number]);
            }
        }
        match self.concluded {
            Some(rule) => account.extend(["; rule ", &rule.number, " (", &rule.origin, ") concluded"]),
            None => account.push_str("; none is true"),
        }
        (!self.tried.is_empty()).then_some(account)
    }
}

impl RuleSet {
    pub(super) fn new(process: Text, trees: BTreeMap<MilestoneKind, Vec<Rule>>) -> Self {
        let mut by_task = BTreeMap::<_, Vec<_>>::new();
        for (kind, rules) in &trees {
            for (place, rule) in rules.iter().enumerate() {
                by_task.entry((*kind, rule.task.clone())).or_default().push(place);
            }
        }
        Self { process, trees, by_task }
    }

    /// The tasks that the top-level rules of a kind name, unless one of them is for any task.
    pub(super) fn only_tasks(&self, kind: MilestoneKind) -> Option<impl Iterator<Item = &Text>> {
        let keys = self.by_task.range((kind, None)..).map(|(key, _)| key).take_while(move |key| key.0 == kind);
        (!self.by_task.contains_key(&(kind, None))).then(|| keys.filter_map(|key| key.1.as_ref()))
    }

    /// The top-level rules that name the case's task or none, in order.
    fn roots(&self, case: &Case) -> impl Iterator<Item = &Rule> + use<'_> {
        let places = |task: Option<&str>| self.by_task.get(&(case.kind, task.map(Text::from))).map(Vec::as_slice);
        let mut lists = [places(None), case.task.and_then(|task| places(Some(task)))].map(Option::unwrap_or_default);
        let rules = self.trees.get(&case.kind);
        std::iter::from_fn(move || {
            let next = lists.iter_mut().filter(|list| !list.is_empty()).min_by_key(|list| list[0])?;
            rules?.get(*next.split_off_first()?)
        })
    }

    pub fn process(&self) -> &Text {
        &self.process
    }

    /// Among siblings the first true rule wins, and its exceptions are searched in the same way.
    pub(super) fn search(&self, case: &Case) -> Verdict<'_> {
        let facts = Facts { case, known: RefCell::default() };
        let is_true = |when: &Expression| when.evaluate(&facts, case.env).is_ok_and(|value| value.is_true());
        let mut verdict = Verdict::default();
        let mut found = verdict.try_in_turn(self.roots(case).filter(|rule| case.concerns(rule)), is_true);
        while let Some(rule) = found {
            verdict.concluded = Some(rule);
            found = verdict.try_in_turn(rule.except.iter().filter(|rule| case.concerns(rule)), is_true);
        }
        verdict
    }
}
