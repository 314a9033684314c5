//! Plays a scenario's steps on a partition in memory.

use super::{Report, expect::Seen, step::Step};
use crate::{
    Millis,
    feel::{Json, Text},
    files::{self, Lines, SourceFile},
    message::{Answer, JobRef, Message},
    partition::{Command, Input, Partition, Reply, Settings, Target, Trace, Turn},
    store::{Fault, Index, Memory},
};
use compact_str::format_compact;
use foldhash::HashMap;
use jiff::{RoundMode, Span, Timestamp, TimestampRound, Unit, tz::TimeZone};
use std::{
    collections::VecDeque,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

/// Steps, and reported instances, for each commit. A turn holds all that it touches.
const STRIDE: usize = 2_048;
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Where the virtual clock starts.
    pub now: Millis,
    pub settings: Settings,
    /// Stores everything and forgets all that is in memory after every step, as a crash would.
    pub reload: bool,
}

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum ScenarioError {
    #[error("{file}:{line}: {message}")]
    Step { file: String, line: usize, message: String },
    #[error("{0}")]
    Models(String),
    #[error(transparent)]
    Store(#[from] Fault),
    #[error("the report cannot be written: {0}")]
    Output(#[from] io::Error),
}

/// Deploys `models`, plays the steps that `input` holds, and reports every instance. `path` is where they came from.
pub fn play(
    models: Vec<Arc<SourceFile>>,
    path: &Path,
    input: impl Read,
    options: &Options,
    report: &mut dyn Report,
) -> Result<(), ScenarioError> {
    // Every instance is reported at the end. Messages are reported as they go, and nothing reads the journal.
    let settings = Settings {
        finished_limit: u64::MAX,
        finished_retention: Millis::MAX,
        journal_limit: 0,
        ..options.settings.clone()
    };
    let mut store = Memory::default();
    let mut partition = Partition::open(&mut store, settings.clone())?;
    let mut now = options.now;
    let mut turn = |play: &mut dyn FnMut(&mut Turn) -> Result<bool, ScenarioError>| {
        let ((goes_on, then), batch) = partition.drive(&mut store, now, |turn| (play(turn), turn.state.now))?;
        store.apply(&batch.writes);
        now = then;
        if options.reload {
            partition = Partition::open(&mut store, settings.clone())?;
        }
        goes_on
    };

    let mut player = Player { path, report, jobs: HashMap::default(), seen: Seen::default() };
    turn(&mut |turn| match player.deploy(turn, models.clone()) {
        Ok(()) => player.catch_up(turn).map(|()| false).map_err(ScenarioError::Output),
        Err(problems) => Err(ScenarioError::Models(problems)),
    })?;
    let mut lines = Lines::new(input, MAX_LINE_BYTES);
    let stride = if options.reload { 1 } else { STRIDE };
    while turn(&mut |turn| player.play_lines(turn, &mut lines, stride))? {}

    let mut told = 0;
    while turn(&mut |turn| {
        let last = turn.state.totals.instances.min(told + STRIDE as u64);
        turn.state.preload_instances(told + 1..=last);
        for id in told + 1..=last {
            turn.state.instance(id).map(|instance| player.report.instance(instance)).transpose()?;
        }
        told = last;
        Ok(told < turn.state.totals.instances)
    })? {}
    Ok(())
}

struct Player<'a> {
    path: &'a Path,
    report: &'a mut dyn Report,
    /// Jobs in the order of their offers, by element id and by type. Those that were withdrawn are dropped when met.
    jobs: HashMap<Text, VecDeque<JobRef>>,
    seen: Seen,
}

impl Player<'_> {
    /// Plays up to `count` lines, and tells whether more may follow.
    fn play_lines(
        &mut self,
        turn: &mut Turn,
        lines: &mut Lines<impl Read>,
        count: usize,
    ) -> Result<bool, ScenarioError> {
        let path = self.path;
        for _ in 0..count {
            let Some((line, text)) = lines.next() else { return Ok(false) };
            let bad = |message| ScenarioError::Step { file: path.display().to_string(), line, message };
            let text = text.map_err(bad)?;
            let step = Step::parse(&text).map_err(bad)?;
            self.report.step(line, &text)?;
            let played = self.play(turn, step)?;
            self.catch_up(turn)?;
            played.map_err(bad)?;
        }
        Ok(true)
    }

    /// The inner error says why the step is bad.
    fn play(&mut self, turn: &mut Turn, step: Step) -> io::Result<Result<(), String>> {
        let command = |turn: &mut Turn, command| turn.take(&Input::Command(command));
        match step {
            Step::Message(input) => drop(turn.take(&input)),
            Step::Start { process, variables } => return self.start(turn, &process, variables),
            Step::Advance(length) => {
                let Some(until) = after(turn.state.now, length) else {
                    return Ok(Err("this moves the clock past the year 9999".into()));
                };
                self.advance(turn, until)?;
            }
            Step::Answer { task, answer } => return Ok(self.answer(turn, &task, answer)),
            Step::ReplayAll { variables } => {
                let holds = turn.state.store.entries(&Index::Holds, None, usize::MAX);
                let instances: indexmap::IndexSet<u64> = holds.iter().map(|hold| hold.2).collect();
                command(
                    turn,
                    Command::Replay {
                        target: Target::Instances(instances.into_iter().collect()),
                        hold: None,
                        variables,
                    },
                );
            }
            Step::Deploy(file) => {
                let files =
                    files::collect(&[self.path.with_file_name(file.as_str())]).map_err(|error| error.to_string());
                return Ok(files.and_then(|files| self.deploy(turn, files)));
            }
            Step::Migrate { process, renames } => return Ok(migrate(turn, &process, renames)),
            Step::Command(order) => drop(command(turn, order)),
            Step::Expect(expectation) => return Ok(expectation.check(&mut turn.state, &mut self.seen)),
        }
        Ok(Ok(()))
    }

    fn deploy(&mut self, turn: &mut Turn, files: Vec<Arc<SourceFile>>) -> Result<(), String> {
        match turn.take(&Input::Command(Command::Deploy { files, at_start: false })) {
            Reply::Refused(problems) => Err(problems),
            _ => Ok(()),
        }
    }

    fn start(&mut self, turn: &mut Turn, process: &str, variables: Json) -> io::Result<Result<(), String>> {
        let name = format_compact!("start.{process}");
        if turn.catalog.directory.named(&name).next().is_none() {
            let versions = &turn.catalog.versions;
            let known: Vec<&str> = versions.each_newest().map(|version| version.process.id.as_str()).collect();
            return Ok(Err(match versions.newest(process) {
                Some(_) => format!("`{process}` has no plain start event; send the message that starts it"),
                None => format!("there is no process `{process}`; {}", files::suggestion(process, &known)),
            }));
        }
        let number = turn.state.totals.messages + 1;
        turn.take(&Input::arrived(Message::new(name, variables), Ok(())));
        // The step is no message, though it is played as one.
        let mut traces = turn.take_trace();
        traces.retain(|trace| !matches!(trace, Trace::Entry { record, .. } if record.number == number));
        self.tell(turn, traces).map(Ok)
    }

    fn answer(&mut self, turn: &mut Turn, task: &str, answer: Answer) -> Result<(), String> {
        let is_open = |turn: &mut Turn, job: &JobRef| {
            turn.state.instance(job.instance).is_some_and(|instance| instance.has_job(job.job))
        };
        let mut offered = std::iter::from_fn(|| self.jobs.get_mut(task)?.pop_front());
        let Some(job) = offered.find(|job| is_open(turn, job)) else {
            let open = self.jobs.iter().filter(|(_, jobs)| jobs.iter().any(|job| is_open(turn, job)));
            let open: std::collections::BTreeSet<&str> = open.map(|(name, _)| name.as_str()).collect();
            let others = if open.is_empty() {
                "none is".into()
            } else {
                format!("these are: {}", Vec::from_iter(open).join(", "))
            };
            return Err(format!("no job `{task}` is open; {others}"));
        };
        turn.take(&Input::Answer { job, answer, message: Arc::new(Message::new("answer", Json::empty_object())) });
        Ok(())
    }

    /// Fires each timer at its own time, and lets lapse what lapses by `until`.
    fn advance(&mut self, turn: &mut Turn, until: Millis) -> io::Result<()> {
        loop {
            let next = turn.next_timer().filter(|due| *due <= until);
            turn.state.now = turn.state.now.max(next.unwrap_or(until));
            turn.take(&Input::Due { until: turn.state.now });
            let traces = turn.take_trace();
            self.tell(turn, traces)?;
            if next.is_none() {
                return Ok(());
            }
        }
    }

    /// A step may leave timers that are due already.
    fn catch_up(&mut self, turn: &mut Turn) -> io::Result<()> {
        self.advance(turn, turn.state.now)
    }

    fn tell(&mut self, turn: &mut Turn, traces: Vec<Trace>) -> io::Result<()> {
        for trace in traces {
            if let Trace::Job { job, job_type, element, .. } = &trace {
                for name in [element].into_iter().chain((job_type != element).then_some(job_type)) {
                    self.jobs.entry(name.clone()).or_default().push_back(*job);
                }
            }
            self.seen.note(&trace);
            self.report.trace(turn, &trace)?;
        }
        Ok(())
    }
}

/// Months and years are those of the calendar, in UTC. A part of a millisecond is rounded up, as a timer's is.
fn after(now: Millis, length: Span) -> Option<Millis> {
    let now = Timestamp::from_millisecond(now).ok()?.to_zoned_datetime(TimeZone::UTC);
    let whole = TimestampRound::new().smallest(Unit::Millisecond).mode(RoundMode::Ceil);
    Some(now.checked_add(length).ok()?.timestamp().round(whole).ok()?.as_millisecond())
}

/// Moves every running instance of a process to its newest version.
fn migrate(turn: &mut Turn, process: &str, renames: Vec<(Text, Text)>) -> Result<(), String> {
    let newest =
        turn.catalog.versions.newest(process).ok_or_else(|| format!("there is no process `{process}`"))?.clone();
    let last = turn.state.totals.instances;
    let is_behind = |id: &u64| {
        turn.state.instance(*id).is_some_and(|found| {
            found.state.is_running()
                && found.version.process_position == newest.process_position
                && found.version.number < newest.number
        })
    };
    let target = Target::Instances((1..=last).filter(is_behind).collect());
    match turn.take(&Input::Command(Command::Migrate { target, to: None, renames })) {
        Reply::Done { refused, .. } => {
            refused.first().map_or(Ok(()), |(id, why)| Err(format!("instance {id} cannot be migrated: {why}")))
        }
        _ => Ok(()),
    }
}
