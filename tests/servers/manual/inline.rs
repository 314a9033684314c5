//! The commands that stand in tables and in running text. The parser must take each, and each that is whole is run.
//!
//! In a synopsis, a word in capitals stands for a value, brackets mark what may be left out, and `|` parts choices.

use super::{ROOT, other_pages, terminal::Terminal};
use clap::error::ErrorKind;
use regex::Regex;
use std::{collections::BTreeSet, fs, path::Path};

/// The first two are long, and the block in `docs/benchmark.md` and `tests/servers/bench.rs` run them. The last is the
/// Docker image's.
const NOT_RUN_HERE: [&str; 3] = ["bench", "bench all --count 100000", "serve /models"];

/// Each command outside a block, without the word `correlay`.
fn mentions() -> BTreeSet<String> {
    let (spans, grammar) = (Regex::new(r"(?s)```.*?```|`([^`]+)`").unwrap(), correlay::cli::command());
    let mut found = BTreeSet::new();
    for page in other_pages().chain([Path::new(ROOT).join("README.md")]) {
        // Only on the page of the commands is a word such as `status` sure to be one.
        let is_command = |span: &&str| {
            let (name, rest) = span.split_once(' ').unwrap_or((span, ""));
            grammar.find_subcommand(name).is_some_and(|command| {
                let goes_on = rest.starts_with("--") || command.has_subcommands() && !rest.is_empty();
                goes_on || page.ends_with("docs/commands.md")
            })
        };
        for span in spans.captures_iter(&fs::read_to_string(&page).unwrap()).filter_map(|found| found.get(1)) {
            let span = span.as_str().replace('\n', " ").replace("\\|", "|");
            found.extend(span.strip_prefix("correlay ").or(Some(span.as_str()).filter(is_command)).map(String::from));
        }
    }
    found
}

/// Each choice, once with all that may be left out and once with none of it.
fn forms(synopsis: &str) -> BTreeSet<String> {
    let choice =
        Regex::new(r"^(?<before>(?:[a-z]+ )+)(?:(?<words>[a-z]+(?:\|[a-z]+)+)(?<after>.*)|(?<parts>.+ \| .+))$")
            .unwrap();
    let choices = match choice.captures(synopsis) {
        Some(found) => {
            let [before, words, after, parts] =
                ["before", "words", "after", "parts"].map(|name| found.name(name).map_or("", |part| part.as_str()));
            [words, parts].concat().split('|').map(|one| [before, one.trim(), after].concat()).collect()
        }
        None => vec![synopsis.to_owned()],
    };
    let optional = Regex::new(r" \[(.*?)\]").unwrap();
    choices.iter().flat_map(|one| [" $1", ""].map(|kept| optional.replace_all(one, kept).into_owned())).collect()
}

/// A value in the place of a word that stands for one.
fn value(word: &str) -> Option<&'static str> {
    Some(match word.trim_end_matches('…') {
        "" => "--all",
        "COMMAND" => "serve",
        "FILTER" => "--tag=a",
        "SHELL" => "bash",
        "R" => "expired",
        "N=V" | "OLD=NEW" => "a=b",
        "PT1H" => return None,
        word if word.starts_with(char::is_uppercase) => "1",
        _ => return None,
    })
}

fn parse(form: &str) -> Result<(), clap::Error> {
    let words = form.split(' ').map(|word| value(word).unwrap_or(word));
    match correlay::cli::command().try_get_matches_from(["correlay"].into_iter().chain(words)) {
        Err(error) if error.kind() != ErrorKind::DisplayHelp => Err(error),
        _ => Ok(()),
    }
}

fn has_placeholder(form: &str) -> bool {
    form.split(' ').any(|word| value(word).is_some())
}

#[test]
fn the_parser_takes_every_synopsis_and_knows_every_name() {
    let all = Vec::from_iter(mentions().iter().flat_map(|mention| forms(mention)));
    for form in &all {
        let Err(error) = parse(form) else { continue };
        // What changes instances is shown without them. A name, or one with an option, need not be a whole command.
        let lacks_only_instances = parse(&format!("{form} --all")).is_ok();
        let lacks_something = error.to_string().contains("a value is required")
            || matches!(
                error.kind(),
                ErrorKind::MissingRequiredArgument
                    | ErrorKind::MissingSubcommand
                    | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            );
        assert!(lacks_only_instances || lacks_something && !has_placeholder(form), "`{form}`: {error}");
    }
    assert!(all.len() > 80, "only {all:?} were found");
}

#[test]
fn every_whole_command_works() {
    let mut whole = BTreeSet::from_iter(mentions().iter().flat_map(|mention| forms(mention)));
    whole.retain(|form| !has_placeholder(form) && parse(form).is_ok() && !NOT_RUN_HERE.contains(&form.as_str()));
    let mut terminal = Terminal::open();
    for preparation in [
        "correlay serve examples/order",
        r#"for id in $(seq 12); do correlay publish OrderPlaced --payload "{\"order\": {\"id\": $id}}"; done"#,
        "export CORRELAY_AMQP=amqp://localhost CORRELAY_REDIS=redis://localhost",
    ] {
        terminal.run(preparation, &[]);
    }
    for command in &whole {
        println!("correlay {command}");
        terminal.run(&format!("correlay {command}"), &[]);
    }
    assert!(whole.len() > 15, "only {whole:?} were found");
}
