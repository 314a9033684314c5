//! The commands that talk to a running server. `docs/commands.md` is their manual.

mod act;
mod bulk;
mod client;
mod dead;
mod deploy;
mod jobs;
mod listing;
mod lists;
mod publish;
mod route;
mod show;
mod status;
mod step;
mod why;

use miette::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Publish(publish::Args),
    Request(publish::Request),
    Start(deploy::Start),
    Deploy(deploy::Args),
    Status(status::Args),
    Why(why::Args),
    Processes(lists::Processes),
    Instances(lists::Instances),
    Instance(lists::Instance),
    History(lists::History),
    Journal(lists::Journal),
    Buffer(lists::Buffer),
    Holds(lists::Holds),
    Schedule(lists::Schedule),
    Dead(dead::Args),
    Jobs(jobs::Args),
    Sent(jobs::Sent),
    Replay(act::Replay),
    /// Terminates instances, and those that they called.
    Cancel(act::Plain),
    /// Suspends instances: their messages are buffered, and their timers and job answers wait.
    Suspend(act::Plain),
    /// Lets suspended instances continue.
    Resume(act::Plain),
    Raise(act::Raise),
    Set(act::Set),
    Migrate(act::Migrate),
    /// Pauses or resumes the intake of messages.
    Intake(status::Switch),
    /// Pauses or resumes the firing of timers.
    Scheduler(status::Switch),
}

pub fn run(command: Command) -> Result<ExitCode> {
    let result = match command {
        Command::Publish(args) => args.run(),
        Command::Request(args) => args.run(),
        Command::Start(args) => args.run(),
        Command::Deploy(args) => args.run(),
        Command::Status(args) => args.run(),
        Command::Why(args) => args.run(),
        Command::Processes(args) => args.run(),
        Command::Instances(args) => args.run(),
        Command::Instance(args) => args.run(),
        Command::History(args) => args.run(),
        Command::Journal(args) => args.run(),
        Command::Buffer(args) => args.run(),
        Command::Holds(args) => args.run(),
        Command::Schedule(args) => args.run(),
        Command::Dead(args) => args.run(),
        Command::Jobs(args) => args.run(),
        Command::Sent(args) => args.run(),
        Command::Replay(args) => args.run(),
        Command::Cancel(args) => args.run("cancel", "cancelled"),
        Command::Suspend(args) => args.run("suspend", "suspended"),
        Command::Resume(args) => args.run("resume", "resumed"),
        Command::Raise(args) => args.run(),
        Command::Set(args) => args.run(),
        Command::Migrate(args) => args.run(),
        Command::Intake(args) => args.run("intake"),
        Command::Scheduler(args) => args.run("scheduler"),
    };
    match result {
        Err(error) if !error.is::<show::ReaderGone>() => Err(error),
        _ => Ok(ExitCode::SUCCESS),
    }
}
