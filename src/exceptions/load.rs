//! Reading a rule file, and checking it against the models and against its own cornerstones.

use super::{
    actions::{self, Fault},
    tree::{Case, Rule, RuleSet},
};
use crate::{
    engine::{Action, MilestoneKind, Version},
    feel::{Env, Expression, Options, Text},
    files::{Problem, Problems, SourceFile, suggestion, yaml, yaml_span},
    message::Variables,
    model::{Element, Kind},
};
use serde::Deserialize;
use serde_saphyr::Spanned;
use std::{collections::BTreeMap, ops::Range, sync::Arc};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFile {
    process: Spanned<String>,
    rules: Option<Vec<Spanned<WrittenRule>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    name: Option<String>,
    on: Option<Spanned<MilestoneKind>>,
    task: Option<Spanned<String>>,
    when: Option<Spanned<String>>,
    then: Option<Vec<Spanned<String>>>,
    except: Option<Vec<Spanned<WrittenRule>>>,
    cornerstone: Option<Spanned<serde_json::Map<String, serde_json::Value>>>,
}

/// The case that prompted a rule.
struct Cornerstone {
    span: Range<usize>,
    kind: MilestoneKind,
    task: Option<Text>,
    facts: crate::feel::Json,
    number: Text,
    conclusion: Vec<Action>,
}

/// What the exceptions to a rule inherit from it.
#[derive(Clone, Copy)]
struct Tree<'a> {
    kind: MilestoneKind,
    task: Option<&'a str>,
}

struct Loader<'a> {
    file: &'a Arc<SourceFile>,
    processes: &'a dyn Fn(&str) -> Option<Arc<Version>>,
    version: &'a Version,
    /// The offset of each line break.
    line_ends: Vec<usize>,
    problems: Vec<Problem>,
    cornerstones: Vec<Cornerstone>,
}

/// `processes` gives the newest version of each process that is deployed, or is about to be.
pub fn load(file: &Arc<SourceFile>, processes: &dyn Fn(&str) -> Option<Arc<Version>>) -> Result<RuleSet, Problems> {
    let written: WrittenFile = yaml(file)?;
    let Some(version) = processes(&written.process.value) else {
        let (message, help) = unknown_process(&written.process.value);
        return Err(Problem::new(file, span(&written.process), message).with_help(help).into());
    };
    let line_ends = memchr::memchr_iter(b'\n', file.text.as_bytes()).collect();
    let (problems, cornerstones) = Default::default();
    let mut loader = Loader { file, processes, version: &version, line_ends, problems, cornerstones };
    let mut trees = BTreeMap::<MilestoneKind, Vec<Rule>>::new();
    for (position, rule) in (1..).zip(written.rules.iter().flatten()) {
        if let Some(tree) = loader.tree(rule) {
            trees.entry(tree.kind).or_default().push(loader.rule(rule, tree, "", position));
        }
    }
    let rules = RuleSet::new(version.process.id.clone(), trees);
    if loader.problems.is_empty() {
        std::mem::take(&mut loader.cornerstones).into_iter().for_each(|stone| loader.check_cornerstone(&rules, stone));
    }
    if loader.problems.is_empty() { Ok(rules) } else { Err(Problems(loader.problems)) }
}

fn span<T>(spanned: &Spanned<T>) -> Range<usize> {
    yaml_span(&spanned.referenced)
}

fn unknown_process(id: &str) -> Fault {
    (
        format!("unknown process `{id}`"),
        "give the id of an executable process, and deploy its model with these rules or before them".into(),
    )
}

impl Loader<'_> {
    fn refuse(&mut self, span: Range<usize>, (message, help): Fault) {
        self.problems.push(Problem::new(self.file, span, message).with_help(help));
    }

    fn tree<'w>(&mut self, written: &'w Spanned<WrittenRule>) -> Option<Tree<'w>> {
        let Some(kind) = written.value.on.as_ref().map(|on| on.value) else {
            let kinds: Vec<&str> = MilestoneKind::ALL.iter().map(|kind| kind.name()).collect();
            self.refuse(span(written), ("the rule has no `on`".into(), format!("add one of: {}", kinds.join(", "))));
            return None;
        };
        if let Some(task) = &written.value.task
            && let Err(fault) = self.check_task(kind, &task.value)
        {
            self.refuse(span(task), fault);
        }
        Some(Tree { kind, task: written.value.task.as_ref().map(|task| &*task.value) })
    }

    fn check_task(&self, kind: MilestoneKind, id: &str) -> Result<(), Fault> {
        use MilestoneKind::{ConstraintViolation, External, TaskTimeout};
        if !actions::is_about_a_task(kind) && kind != External {
            return Err((format!("`{kind}` is about the instance, not about a task"), "remove `task`".into()));
        }
        let has_milestone = |element: &Element| match element.kind {
            Kind::Job(_) => true,
            Kind::Receive(_) => matches!(kind, TaskTimeout | ConstraintViolation | External),
            _ => kind == TaskTimeout && element.deadline.is_some(),
        };
        let process = &self.version.process;
        let message = match process.find(id).map(|ix| process.element(ix)) {
            Some(element) if has_milestone(element) => return Ok(()),
            Some(_) => format!("`{id}` is not a task for a worker, so `{kind}` is never announced for it"),
            None => format!("unknown task `{id}` in the process `{}`", process.id),
        };
        let tasks: Vec<&str> =
            process.elements.iter().filter(|task| has_milestone(task)).map(|task| &*task.id).collect();
        Err((
            message,
            if tasks.is_empty() { "the process has no such task at all".into() } else { suggestion(id, &tasks) },
        ))
    }

    /// It recurses only as deep as the YAML reader lets a document be.
    fn rule(&mut self, spanned: &Spanned<WrittenRule>, tree: Tree, parent: &str, position: usize) -> Rule {
        let written = &spanned.value;
        let number: Text = format!("{parent}{}{position}", if parent.is_empty() { "" } else { "." }).into();
        let other_kind = written.on.as_ref().filter(|on| on.value != tree.kind).map(span);
        let other_task = written.task.as_ref().filter(|task| Some(&*task.value) != tree.task).map(span);
        if let Some(span) = other_kind.or(other_task) {
            let help = "remove it, or make this a rule of its own under `rules`".into();
            self.refuse(span, ("an exception has the `on` and the `task` of the rule that it refines".into(), help));
        }
        let when = written.when.as_ref().and_then(|when| self.condition(when));
        let then: Vec<Action> = written.then.iter().flatten().filter_map(|action| self.action(action, tree)).collect();
        let task = tree.task.map(Text::from);
        if let Some(stone) = &written.cornerstone {
            match serde_json::from_value::<Variables>(stone.value.clone().into()) {
                Ok(facts) => self.cornerstones.push(Cornerstone {
                    span: span(stone),
                    kind: tree.kind,
                    task: task.clone(),
                    facts: facts.to_json(),
                    number: number.clone(),
                    conclusion: then.clone(),
                }),
                Err(error) => {
                    self.refuse(span(stone), (error.to_string(), "give the case's variables as JSON data".into()))
                }
            }
        }
        let except = (1..).zip(written.except.iter().flatten());
        let except = except.map(|(position, rule)| self.rule(rule, tree, &number, position)).collect();
        let line = self.line_ends.partition_point(|&end| end < span(spanned).start) + 1;
        let file = self.file.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let name = written.name.as_ref().map(|name| format!("{name}, ")).unwrap_or_default();
        Rule { number, position, origin: format!("{name}{file}:{line}").into(), task, when, then, except }
    }

    fn condition(&mut self, when: &Spanned<String>) -> Option<Expression> {
        let source = when.value.trim();
        let fault = match Expression::compile(source.trim_prefix('='), &Options::default()) {
            Ok(expression) => match expression.as_constant().filter(|value| value.as_bool().is_none()) {
                None => return Some(expression),
                Some(value) => {
                    (format!("`when` is always {}", value.describe()), "write a condition, or leave `when` out".into())
                }
            },
            Err(error) => {
                let help = error.help.unwrap_or_else(|| "write a FEEL condition, such as `total > 1000`".into());
                (format!("`when` is not valid FEEL: {}", error.message), help)
            }
        };
        self.refuse(span(when), fault);
        None
    }

    fn action(&mut self, written: &Spanned<String>, tree: Tree) -> Option<Action> {
        let checked = actions::parse(&written.value).and_then(|action| {
            actions::check_sense(&action, tree.kind, tree.task.is_some())?;
            match &action {
                Action::Compensate(processes) => processes.iter().try_for_each(|process| self.check_callee(process))?,
                Action::Replace(process) => self.check_callee(process)?,
                _ => {}
            }
            Ok(action)
        });
        checked.map_err(|fault| self.refuse(span(written), fault)).ok()
    }

    fn check_callee(&self, id: &str) -> Result<(), Fault> {
        match (self.processes)(id).ok_or_else(|| unknown_process(id))?.process.plain_start() {
            Some(_) => Ok(()),
            None => Err((format!("a rule cannot start the process `{id}`"), "give it a plain start event".into())),
        }
    }

    fn check_cornerstone(&mut self, rules: &RuleSet, stone: Cornerstone) {
        let exception = stone.facts.field("exception").unwrap_or_default();
        let [task, name, reason] = ["task", "name", "reason"].map(|field| exception.field(field).unwrap_or_default());
        let verdict = rules.search(&Case {
            kind: stone.kind,
            task: stone.task.as_deref().or(task.as_str()),
            name: name.as_str(),
            reason: reason.as_str(),
            variables: &stone.facts,
            env: Env::default(),
        });
        let describe = |actions: &[Action]| actions.iter().map(Action::to_string).collect::<Vec<_>>().join(", ");
        let (number, wanted) = (&stone.number, describe(&stone.conclusion));
        let fault = match verdict.concluded {
            Some(rule) if rule.then == stone.conclusion => return,
            Some(Rule { number: other, origin, then, .. }) if !number.starts_with(&format!("{other}.")) => (
                format!(
                    "rule {other} ({origin}) changes the conclusion of rule {number}'s cornerstone from [{wanted}] to [{}]",
                    describe(then)
                ),
                format!("narrow the `when` of rule {other}, so that it is not true for this case"),
            ),
            _ => (
                format!("rule {number} does not conclude on its own cornerstone"),
                "give the case every variable that this rule and those above it need to be true".into(),
            ),
        };
        self.refuse(stone.span, fault);
    }
}
