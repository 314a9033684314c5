//! The docs and the code agree with each other.

#[path = "../../examples/embedded.rs"]
mod embedded;

use crate::support::correlay;
use correlay::Correlay;
use regex::Regex;
use std::{
    fs,
    path::{Path, PathBuf},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each file under `folder` with this extension, and its text.
fn files(folder: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let ours = paths.filter(|path| !["node_modules", ".venv"].iter().any(|foreign| path.ends_with(foreign)));
    let within = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => files(&path, extension),
        Some(found) if found == extension => vec![(path.clone(), fs::read_to_string(path).unwrap())],
        _ => Vec::new(),
    };
    ours.flat_map(within).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let readme = Path::new(ROOT).join("README.md");
    let others =
        ["docs", "examples", "docker"].into_iter().flat_map(|folder| files(&Path::new(ROOT).join(folder), "md"));
    others.chain([(readme.clone(), fs::read_to_string(readme).unwrap())]).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([\w./-]*)(#[\w-]+)?\)").unwrap();
    let anchor = |line: &str| format!("#{}", line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-"));
    for (page, text) in pages() {
        for found in link.captures_iter(&text) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{}: {}", page.display(), &found[0]);
            if let Some(wanted) = found.get(2) {
                let target = fs::read_to_string(target).unwrap();
                let mut headings = target.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|line| anchor(line) == wanted.as_str()), "{}: {}", page.display(), &found[0]);
            }
        }
    }
}

#[test]
fn every_command_and_option_says_what_it_does() {
    let (mut commands, mut silent) = (vec![correlay::cli::command()], Vec::new());
    while let Some(command) = commands.pop() {
        let options = command.get_arguments().filter(|option| option.get_help().is_none());
        silent.extend(options.map(|option| format!("{command} {}", option.get_id())));
        silent.extend(command.get_about().is_none().then(|| command.to_string()));
        commands.extend(command.get_subcommands().cloned());
    }
    assert_eq!(silent, [""; 0]);
}

#[test]
fn imports_run_down_the_table_of_layers() {
    let table = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = table.split("## Layers").nth(1).unwrap().lines().take_while(|line| !line.starts_with("## "));
    let rows: Vec<&str> = rows.filter_map(|line| line.strip_prefix("| `")?.split(" | ").next()).collect();
    let depth = |folder: &str| rows.iter().position(|row| row.split('`').any(|name| name == folder));
    // `crate::name`, or a name that begins a line or follows a comma directly within `crate::{…}`.
    let (import, nested) =
        (Regex::new(r"(?s)\bcrate::(\w+|\{.*?\};)").unwrap(), Regex::new(r"::(\{[^{}]*\}|\w+)").unwrap());
    for entry in fs::read_dir(Path::new(ROOT).join("src")).unwrap().map(Result::unwrap).filter(|it| it.path().is_dir())
    {
        let folder = entry.file_name().into_string().unwrap();
        let own = depth(&folder).unwrap_or_else(|| panic!("the table lacks `{folder}`"));
        for (file, code) in files(&entry.path(), "rs") {
            for found in import.captures_iter(&code) {
                let mut names = found[1].to_string();
                while nested.is_match(&names) {
                    names = nested.replace_all(&names, "").into();
                }
                for name in names
                    .split(|character: char| !character.is_alphanumeric())
                    .filter(|name| !["", &folder].contains(name))
                {
                    assert!(depth(name).is_none_or(|other| other > own), "{} imports `{name}`", file.display());
                }
            }
        }
    }
}

#[test]
fn init_writes_a_model_that_runs_and_overwrites_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let shop = folder.path().join("my café");
    let (scenario, shop) = (shop.join("scenario.jsonl"), shop.to_str().unwrap());
    assert!(correlay(folder.path(), &["init", shop]).status.success());
    assert!(correlay(folder.path(), &["run", shop, "--input", scenario.to_str().unwrap()]).status.success());

    fs::write(&scenario, "mine").unwrap();
    assert_eq!(correlay(folder.path(), &["init", shop]).status.code(), Some(1));
    assert_eq!(fs::read_to_string(scenario).unwrap(), "mine");
}

#[test]
fn the_embedding_example_runs() {
    embedded::main().unwrap();
}

#[test]
fn an_embedded_store_is_kept_and_has_one_user_at_a_time() {
    let data = tempfile::tempdir().unwrap();
    let open = || Correlay::open([Path::new(ROOT).join("examples/order")], data.path());
    let order = correlay::Message::new("OrderPlaced", &serde_json::json!({"order": {"id": 1}})).unwrap().with_id("1");
    let first = open().unwrap();
    assert_eq!(first.publish(order.clone()).unwrap().outcome, correlay::Outcome::Started);
    assert!(open().is_err());
    drop(first);
    assert_eq!(open().unwrap().publish(order).unwrap().outcome, correlay::Outcome::Duplicate);
}
