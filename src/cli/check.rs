//! `correlay check`: loads models, and says how their messages will be matched.

use crate::{
    console::counted,
    correlate::Plan,
    files::{self, FileKind, Problem, Problems, SourceFile},
    model::{self, Element, Kind, MessageEvent, Process},
    partition, sources,
};
use comfy_table::{Table, presets::NOTHING};
use miette::IntoDiagnostic;
use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

const MAX_WARNINGS_SHOWN: usize = 100;

/// Loads models, shows how each message event is matched, and warns of likely mistakes.
#[derive(clap::Args)]
pub struct Args {
    /// Files, or folders of *.bpmn, *.rules.yaml and *.sources.yaml.
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// Exit with 1 on a warning too.
    #[arg(long)]
    strict: bool,
}

pub fn run(args: Args) -> miette::Result<ExitCode> {
    let files = files::collect(&args.models)?;
    let catalog = match (partition::validate(&files), sources::load(&files)) {
        (Ok(catalog), Ok(_)) => catalog,
        (models, sources) => {
            return Err(Problems(
                [models.err(), sources.err()].into_iter().flatten().flat_map(|found| found.0).collect(),
            )
            .into());
        }
    };
    let processes: Vec<_> = catalog.versions.each_newest().map(|version| &version.process).collect();
    let ids: BTreeSet<_> = processes.iter().map(|process| process.id.as_str()).collect();

    let mut out = io::stdout().lock();
    let mut warnings = Vec::new();
    for version in catalog.versions.each_newest() {
        let process = &version.process;
        describe(&mut out, process, catalog.placement.of(version)).into_diagnostic()?;
        let mut found = model::warnings(process, &ids);
        found.extend(scans(process));
        found.sort_by_key(|warning| warning.span.start);
        warnings.append(&mut found);
    }
    let in_use: BTreeSet<_> = processes.iter().map(|process| &process.file.name).collect();
    warnings.extend(files.iter().filter(|file| !in_use.contains(&file.name) && is_idle(file)).map(|file| {
        Problem::new(file, 0..0, "no process in this file is run").with_help("remove isExecutable=\"false\" to run one")
    }));
    for warning in warnings.iter().take(MAX_WARNINGS_SHOWN) {
        note!("warning: {warning}\n   help: {}", warning.help.as_deref().unwrap_or_default());
    }
    let (loaded, warned) = (counted(processes.len() as u64, "process"), counted(warnings.len() as u64, "warning"));
    writeln!(out, "{} checked: {loaded} can run, with {warned}.", counted(files.len() as u64, "file"))
        .into_diagnostic()?;
    Ok(if args.strict && !warnings.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn describe(out: &mut impl Write, process: &Process, place: &partition::Place) -> io::Result<()> {
    writeln!(out, "Process {} ({}:{})", process.id, process.file.name, process.file.line_at(process.span.start))?;
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(["EVENT", "MESSAGE", "PLAN"]);
    if let Some(start) = process.plain_start() {
        table.add_row([process.element(start).id.as_str(), &format!("start.{}", process.id), "starts an instance"]);
    }
    for (element, event) in message_events(process) {
        let name =
            event.name.as_constant().map_or_else(|| format!("={}", event.name.source()), |name| name.to_plain_text());
        let plan = match (Plan::of(event), &element.kind, element.parent) {
            (plan, Kind::Start { .. }, None) if plan.is_tagged() => "starts an instance, one for each tag".into(),
            (_, Kind::Start { .. }, None) => "starts an instance".into(),
            (plan, ..) => plan.to_string(),
        };
        table.add_row([element.id.as_str(), &name, &plan]);
    }
    if !table.is_empty() {
        writeln!(out, "{}", table.trim_fmt())?;
    }
    writeln!(out, " With several partitions: {place}.\n")
}

fn message_events(process: &Process) -> impl Iterator<Item = (&Element, &MessageEvent)> {
    process.elements.iter().filter_map(|element| Some((element, element.message_event()?)))
}

fn scans(process: &Process) -> impl Iterator<Item = Problem> {
    message_events(process).filter(|(_, event)| Plan::of(event).is_scan()).map(|(element, _)| {
        let message = format!(
            "`{}`: each message is a scan: its dataFilter is tried on every instance that waits here",
            element.id
        );
        Problem::new(&process.file, element.span.clone(), message)
            .with_help("add a tagFilter, or an equality such as `customer = payload.customer and …`")
    })
}

/// Whether all of a model file's processes are left out.
fn is_idle(file: &Arc<SourceFile>) -> bool {
    file.kind() == FileKind::Model && model::load(file).is_ok_and(|processes| processes.is_empty())
}
