//! The README and the tutorial do what they say. Their `sh` blocks are run in order; a `text` block is what the command
//! before it prints, with `…` for what is left out; and a `python` block is the file that the words before it name.

use crate::support::{Port, Process, Scratch, amqp_url, correlay, eventually, namespace, redis_url};
use regex::Regex;
use std::{fs, path::Path, process::Command};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// What sets up the machine, or is being run already.
const LEFT_OUT: [&str; 4] = ["cargo ", "sudo ", "redis-cli CONFIG", "tests/run"];

/// Follows a page in an empty folder, with each of `replacements` made in its blocks. Gives how many commands ran.
fn follow(page: &str, replacements: &[(&str, &str)]) -> usize {
    let (folder, port) = (Scratch::default(), Port::free());
    std::os::unix::fs::symlink(Path::new(ROOT).join("examples"), folder.join("examples")).unwrap();
    let binary = Path::new(correlay().get_program()).parent().unwrap().to_owned();
    let path =
        format!("{}:{ROOT}/examples/workers/python/.venv/bin:{}", binary.display(), std::env::var("PATH").unwrap());
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(&*folder).env_clear().env("PATH", &path);
        shell.env("CORRELAY_LISTEN", format!("127.0.0.1:{port}"));
        shell
    };

    let text = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let (blocks, file_name) =
        (Regex::new(r"(?s)(.*?)```(\w+)\n(.*?)```").unwrap(), Regex::new(r"`(\w+\.py)`").unwrap());
    let (mut servers, mut commands, mut printed) = (Vec::new(), Vec::new(), String::new());
    for (_, [words, language, block]) in blocks.captures_iter(&text).map(|found| found.extract()) {
        let block = replacements.iter().fold(block.to_string(), |block, (from, to)| block.replace(from, to));
        match language {
            "python" => fs::write(folder.join(&file_name.captures(words).unwrap()[1]), block).unwrap(),
            "sh" => {
                let lines = block.lines().flat_map(|line| line.split(" && "));
                for line in lines.filter(|line| !LEFT_OUT.iter().any(|start| line.starts_with(start))) {
                    commands.push(line.to_string());
                    if line.starts_with("correlay serve") {
                        let mut server = Process::spawn(&mut shell(line), folder.join("serve.log"));
                        let ready = if line.contains("--amqp") { "connected to the broker" } else { "listening on" };
                        server.until("it serves", |server| server.log().contains(ready));
                        servers.push(server);
                        continue;
                    }
                    // What was published may still be on its way to the worker.
                    eventually(&format!("`{line}` succeeds"), || {
                        let output = shell(line).output().unwrap();
                        printed = String::from_utf8_lossy(&output.stdout).into();
                        assert!(output.status.success() || line.contains(" why "), "{line}: {output:?}");
                        output.status.success()
                    });
                }
            }
            "text" => eventually(&format!("`{}` prints {block}", commands.last().unwrap()), || {
                let holds = block.split(['…', '\n']).all(|part| printed.contains(part.trim()));
                if !holds {
                    printed = String::from_utf8_lossy(&shell(commands.last().unwrap()).output().unwrap().stdout).into();
                }
                holds
            }),
            _ => {}
        }
    }
    commands.len()
}

#[test]
fn the_readme_works() {
    assert!(follow("README.md", &[]) >= 5);
}

#[test]
fn the_tutorial_works() {
    let (namespace, redis) = (namespace(), redis_url());
    let replacements = [
        ("amqp://localhost", &*amqp_url()),
        ("redis://localhost", &format!("{redis} --namespace {namespace}")),
        ("redis-cli GET '{correlay", &format!("redis-cli -u {redis} GET '{{{namespace}")),
        ("\"correlay.", &format!("\"{namespace}.")),
    ];
    assert!(follow("docs/tutorial.md", &replacements) >= 8);
}
