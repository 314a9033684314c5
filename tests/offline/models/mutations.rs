//! A damaged model, rule file or scenario is refused at a place in it, or is checked, drawn and played. Nothing panics.

use crate::support::{START, mutation};
use correlay::{
    draw::{self, Overlay},
    files::SourceFile,
    model,
    partition::{self, Settings},
    scenario::{self, Narration, Options},
};
use fastrand::Rng;
use miette::GraphicalReportHandler;
use std::{collections::BTreeSet, fs, path::Path};

/// The name and the text of each of an example's files, with its scenario last.
fn example(name: &str) -> Vec<(String, String)> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)).unwrap();
    let read =
        |entry: fs::DirEntry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
    let mut files: Vec<_> = folder.map(Result::unwrap).map(read).collect();
    files.sort_by_key(|(name, _)| (name.ends_with(".jsonl"), name.clone()));
    files
}

fn damaged(rng: &mut Rng, name: &str, text: &str) -> Vec<u8> {
    let mut text = text.to_string();
    for _ in 0..rng.u8(1..3) {
        let keeps_form = name.ends_with(".bpmn") && rng.u8(..5) > 0;
        text = if keeps_form { mutation::xml(rng, &text) } else { mutation::text(rng, &text) };
    }
    if rng.u8(..6) == 0 && !text.is_empty() { mutation::bytes(rng, &text) } else { text.into() }
}

/// Does what `check`, `draw` and `run` do, and tells whether the files loaded.
fn use_files(files: &[(&str, Vec<u8>)], reload: bool) -> bool {
    let ((_, steps), models) = files.split_last().unwrap();
    let decoded = models.iter().map(|(name, bytes)| SourceFile::from_bytes(*name, bytes));
    let Ok(models) = decoded.collect::<Result<Vec<_>, _>>() else { return false };
    let catalog = match partition::validate(&models) {
        Ok(catalog) => catalog,
        Err(problems) => {
            assert!(problems.0.iter().all(|problem| problem.span.start <= problem.file.text.len()), "{problems}");
            GraphicalReportHandler::new().render_report(&mut String::new(), &problems).unwrap();
            return false;
        }
    };
    for version in catalog.versions.each_newest() {
        model::warnings(&version.process, &BTreeSet::new());
        roxmltree::Document::parse(&draw::svg(&version.process, &Overlay::default())).unwrap();
    }
    // An expectation that fails would end the scenario.
    let lines = steps.split_inclusive(|byte| *byte == b'\n');
    let acts: Vec<u8> = lines.filter(|line| !line.starts_with(br#"{"expect""#)).flatten().copied().collect();
    let options = Options { now: START, settings: Settings { loop_limit: 500, ..Settings::default() }, reload };
    for steps in [steps, &acts] {
        let played =
            scenario::play(models.clone(), Path::new("steps"), &steps[..], &options, &mut Narration(Vec::new()));
        match played {
            Ok(()) => break,
            Err(error) => assert!(error.to_string().starts_with("steps:"), "{error}"),
        }
    }
    true
}

#[test]
fn damaged_examples_are_refused_or_run() {
    let examples = ["order", "job-posting", "parcels", "exceptions"].map(example);
    let tried = mutation::seeds(150).map(|seed| {
        let mut rng = Rng::with_seed(seed);
        let example = rng.choice(&examples).unwrap();
        let mut files: Vec<(&str, Vec<u8>)> =
            example.iter().map(|(name, text)| (&**name, text.clone().into())).collect();
        let victim = if rng.bool() { 0 } else { rng.usize(..files.len()) };
        files[victim].1 = damaged(&mut rng, &example[victim].0, &example[victim].1);
        use_files(&files, rng.bool())
    });
    let (loaded, refused): (Vec<bool>, Vec<bool>) = tried.partition(|loaded| *loaded);
    assert!(loaded.len() > 30 && refused.len() > 30, "{} loaded, {} refused", loaded.len(), refused.len());
}
