//! The commands in the docs are run, page by page, and do what the pages say.
//!
//! `page.rs` says how a page is read, and `terminal.rs` where its commands run. `inline.rs` has those outside blocks.

mod inline;
mod page;
mod terminal;

use page::Step;
use std::{
    fs,
    path::{Path, PathBuf},
};
use terminal::Terminal;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Needs a Docker engine.
const EXEMPT_PAGE: &str = "docker/README.md";
/// A command that holds one of these is not run.
const EXEMPT_COMMANDS: [&str; 5] = [
    // They build and test the project, as is happening now.
    "cargo ",
    "tests/run",
    // They install from the network. `tests/run` and `tests/install-workers` install the same.
    "apt-get install",
    "python3 -m venv",
    "pip install",
];

/// Gives how many commands ran.
fn follow(page: &Path) -> usize {
    let (mut terminal, mut commands) = (None, 0);
    for step in page::steps(&fs::read_to_string(page).unwrap()) {
        match step {
            Step::Run { command, .. } if EXEMPT_COMMANDS.iter().any(|exempt| command.contains(exempt)) => {}
            Step::Run { command, prints } => {
                println!("{}: {command}", page.display());
                terminal.get_or_insert_with(Terminal::open).run(&command, &prints);
                commands += 1;
            }
            Step::Save { name, text } => terminal.get_or_insert_with(Terminal::open).save(&name, &text),
        }
    }
    commands
}

#[test]
fn the_readme_works() {
    assert!(follow(&Path::new(ROOT).join("README.md")) >= 5);
}

/// All but the README at the top.
fn other_pages() -> impl Iterator<Item = PathBuf> {
    let within = |folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let pages = within("docs").chain(within("docker")).chain(within("examples").map(|folder| folder.join("README.md")));
    pages.filter(|page| page.is_file() && page.extension().is_some_and(|extension| extension == "md"))
}

#[test]
fn the_other_pages_work() {
    let commands: usize = other_pages().filter(|page| !page.ends_with(EXEMPT_PAGE)).map(|page| follow(&page)).sum();
    assert!(commands >= 60, "only {commands} commands were found");
}
