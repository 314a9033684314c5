//! What a page tells its reader to do.
//!
//! - Each line of an `sh` block is a command, and ` && ` parts two. A block within `<!-- -->` is run too, though no
//!   reader sees it: it stands in for the system that a recipe assumes.
//! - What a command prints is shown by lines that begin with `# `, or by a `text` block right after its own.
//!   `…` stands for what is left out.
//! - The block after the words "Save this as `NAME`" is that file.

use regex::Regex;

pub enum Step {
    /// Each of `prints` is a part of its output.
    Run {
        command: String,
        prints: Vec<String>,
    },
    Save {
        name: String,
        text: String,
    },
}

pub fn steps(page: &str) -> Vec<Step> {
    let blocks = Regex::new(r"(?s)(.*?)```(\w+)\n(.*?)```").unwrap();
    let file_name = Regex::new(r"Save this as `(.+?)`").unwrap();
    let mut steps = Vec::new();
    for (_, [words, language, block]) in blocks.captures_iter(page).map(|found| found.extract()) {
        match (language, file_name.captures(words)) {
            (_, Some(name)) => steps.push(Step::Save { name: name[1].into(), text: block.into() }),
            ("text", _) if words.trim().is_empty() => expect(&mut steps, block),
            ("sh", _) => {
                for line in block.replace("\\\n", "").lines().filter(|line| !line.is_empty()) {
                    let run = |command: &str| Step::Run { command: command.into(), prints: Vec::new() };
                    match line.strip_prefix("# ") {
                        Some(output) => expect(&mut steps, output),
                        None => steps.extend(line.split(" && ").map(run)),
                    }
                }
            }
            _ => assert!(!["bash", "shell", "console"].contains(&language), "mark this as `sh`:\n{block}"),
        }
    }
    steps
}

fn expect(steps: &mut [Step], output: &str) {
    let Some(Step::Run { prints, .. }) = steps.last_mut() else { panic!("no command prints {output}") };
    prints.extend(output.split(['…', '\n']).map(|part| part.trim().to_owned()));
}
