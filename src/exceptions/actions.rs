//! Reading an action, and knowing at which milestones it makes sense.

use crate::{
    engine::{Action, MilestoneKind, Subject},
    files::suggestion,
};

const VERBS: [&str; 8] =
    ["suspend", "continue", "remove", "restart", "force-complete", "force-fail", "compensate", "replace"];

/// What is wrong, and the way out.
pub type Fault = (String, String);

pub fn parse(text: &str) -> Result<Action, Fault> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let (verb, rest) = words.split_first().map_or(("", &[][..]), |(verb, rest)| (*verb, rest));
    let subject = if let [subject] = rest { Subject::parse(subject) } else { None };
    let misused = |help: String| Err((format!("`{text}` is not an action"), help));
    Ok(match (verb, subject, rest) {
        ("suspend", Some(subject), _) => Action::Suspend(subject),
        ("continue", Some(subject), _) => Action::Continue(subject),
        ("remove", Some(subject), _) => Action::Remove(subject),
        ("restart", Some(Subject::Task), _) => Action::Restart,
        ("force-complete", Some(Subject::Task), _) => Action::ForceComplete,
        ("force-fail", Some(Subject::Task), _) => Action::ForceFail,
        ("compensate", _, [_, ..]) => Action::Compensate(rest.iter().map(|&process| process.into()).collect()),
        ("replace", _, [process]) => Action::Replace((*process).into()),
        ("suspend" | "continue" | "remove", ..) => return misused(format!("write `{verb} task` or `{verb} instance`")),
        ("restart" | "force-complete" | "force-fail", ..) => return misused(format!("write `{verb} task`")),
        ("compensate", ..) => return misused("name one or more processes, with spaces between them".into()),
        ("replace", ..) => return misused("name exactly one process".into()),
        _ => return Err((format!("unknown action `{text}`"), suggestion(verb, &VERBS))),
    })
}

/// Whether a kind of milestone is always about a task.
pub fn is_about_a_task(kind: MilestoneKind) -> bool {
    use MilestoneKind::*;
    !matches!(kind, InstanceStart | InstanceEnd | InstanceCancel | External)
}

/// `names_a_task` is whether the rule has a `task`.
pub fn check_sense(action: &Action, kind: MilestoneKind, names_a_task: bool) -> Result<(), Fault> {
    use {Action::*, MilestoneKind::*};
    let is_for_the_instance = matches!(
        action,
        Compensate(_) | Suspend(Subject::Instance) | Continue(Subject::Instance) | Remove(Subject::Instance)
    );
    let why = match (kind, action) {
        (Select, Replace(_)) | (InstanceCancel, Compensate(_)) => return Ok(()),
        (Select, _) => "`select` only chooses a process with `replace`; use `task-start` for the other actions",
        (InstanceCancel, _) => "the instance has already been terminated, so only `compensate` is left",
        _ if is_for_the_instance => return Ok(()),
        (External, _) if !names_a_task => "there is no task to apply it to; name one with `task`",
        (InstanceStart | InstanceEnd, _) => "this milestone is about the instance, so there is no task to apply it to",
        (TaskStart, Restart) => "the job has not been offered yet",
        (TaskEnd, ForceComplete | ForceFail | Replace(_)) => "the job has already been completed",
        _ => return Ok(()),
    };
    Err((format!("`{action}` makes no sense on `{kind}`"), why.into()))
}
