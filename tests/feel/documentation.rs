//! Runs the examples of docs/feel.md: every table row whose last two columns are an example and its result.

use crate::{check, json};

const PAGE: &str = include_str!("../../docs/feel.md");

fn code(cell: &str) -> &str {
    let inside = |open, close| cell.strip_circumfix(open, close);
    inside("`` ", " ``").or_else(|| inside("`", "`")).unwrap_or(cell)
}

fn examples() -> Vec<(&'static str, &'static str)> {
    let rows = PAGE.lines().filter(|line| line.starts_with("| ") && !line.ends_with("| Example | Result |"));
    let last_two = |row: &'static str| {
        let mut cells = row.strip_suffix(" |").unwrap().rsplit("| ").map(|cell| code(cell.trim()));
        let result = cells.next().unwrap();
        (cells.next().unwrap(), result)
    };
    rows.map(last_two).collect()
}

#[test]
fn every_example_gives_its_result() {
    let scope = PAGE.split_once("```json").and_then(|(_, rest)| rest.split_once("```")).unwrap().0;
    check(&json(scope), &examples());
}

#[test]
fn every_function_has_an_example() {
    let examples = examples();
    let shown = |name: &&str| examples.iter().any(|(source, _)| source.contains(&format!("{name}(")));
    assert_eq!(correlay::feel::function_names().filter(|name| !shown(name)).collect::<Vec<_>>(), [""; 0]);
}
