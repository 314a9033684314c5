use super::*;
use std::io::Write;

fn site(settings: &str) -> Site {
    Site::new(&[&format!("folder: drop, columns: {{n: number}}, {COUNTED}, {settings}")])
}

/// Puts a whole file in the folder at once.
fn put(site: &Site, name: &str, text: impl AsRef<[u8]>) {
    fs::write(site.dropped(".upload"), text).unwrap();
    fs::rename(site.dropped(".upload"), site.dropped(name)).unwrap();
}

#[track_caller]
fn await_file(site: &Site, path: &str) -> String {
    crate::support::eventually_some(&format!("{path} is there"), || fs::read_to_string(site.dropped(path)).ok())
}

fn sigkill_in_mid_file_neither_loses_nor_repeats(store: Store) {
    // Enough for the kill to fall within the file: four chunks, or more where they take no time.
    const ROWS: u64 = if cfg!(debug_assertions) { 8000 } else { 100_000 };
    let site = site("settle: PT0S");
    put(&site, "big.csv", (1..=ROWS).fold("n;note\r\n".to_owned(), |text, n| text + &format!("{n};\"a\r\nb\"\r\n")));
    let mut worker = site.serve(store);
    await_total(&worker, 1);
    worker.kill();
    assert!(!site.dropped("done/big.csv").exists(), "the file was finished before the kill");
    // Of the same name, and yet another file.
    put(&site, "big.csv", format!("n\n{}\n", ROWS + 1));
    worker.restart();
    await_total(&worker, ROWS / 2);
    worker.restart();
    assert_exactly(&worker, ROWS + 1);
    eventually("both files are done", || fs::read_dir(site.dropped("done")).unwrap().count() == 2);
}

#[test]
fn sigkill_in_mid_file_neither_loses_nor_repeats_on_redis() {
    sigkill_in_mid_file_neither_loses_nor_repeats(Store::Redis);
}

#[test]
fn sigkill_in_mid_file_neither_loses_nor_repeats_on_the_embedded_store() {
    sigkill_in_mid_file_neither_loses_nor_repeats(Store::Embedded);
}

#[test]
fn a_file_that_is_still_being_written_is_not_taken() {
    let site = site("settle: PT0.2S");
    let mut slow = fs::File::create(site.dropped("slow.jsonl")).unwrap();
    write!(slow, "{{\"n\":2}}\n{{\"n\"").unwrap();
    fs::write(site.dropped("upload.csv.part"), "n\n9\n").unwrap();
    let worker = site.serve(Store::Embedded);
    // This one is younger, so `slow` has rested for long enough by the time that it is done.
    put(&site, "quick.jsonl", "{\"n\":1}");
    await_file(&site, "done/quick.jsonl");
    assert!(site.dropped("slow.jsonl").exists());

    writeln!(slow, ":3}}").unwrap();
    drop(slow);
    assert_exactly(&worker, 3);
    assert!(site.dropped("upload.csv.part").exists());
}

#[test]
fn bad_rows_and_files_are_reported_and_kept() {
    let site = site("settle: PT0S");
    let worker = site.serve(Store::Redis);
    put(&site, "headless.csv", "7,x\n8,y\n");
    assert_eq!(await_file(&site, "failed/headless.csv"), "7,x\n8,y\n");
    assert!(await_file(&site, "failed/headless.csv.errors").starts_with("headless.csv:1: this may not be the header"));

    let text = "Title\n\nn,note\n1,a\nthree,b\n2,c\n";
    put(&site, "rows.csv", text);
    assert_eq!(await_file(&site, "done/rows.csv"), text);
    assert!(await_file(&site, "failed/rows.csv.errors").starts_with("rows.csv:5: \"three\" in the column `n`"));
    assert!(worker.log().contains("rows.csv:5"));
    assert_eq!((&status(&worker)["sent"], &status(&worker)["rejected"]), (&json!(2), &json!(2)));

    put(&site, "mended.csv", await_file(&site, "failed/rows.csv").replace("three", "3"));
    assert_exactly(&worker, 3);
}

#[test]
fn a_verb_names_the_message() {
    let site = Site::new(&["folder: drop, object: Refund, verb: lower case(payload.action), key: payload.id"]);
    fs::write(site.dropped("a.csv"), "id,action\n007,Deleted\n").unwrap();
    let output = site.sources(&["preview", "--file", site.dropped("a.csv").to_str().unwrap()]);
    let step = json!({"message": "Refund.deleted", "id": "a.csv:2", "key": "007", "payload": {"id": "007", "action": "Deleted"}});
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), step);
}

#[test]
fn the_metrics_the_status_and_the_console_tell_how_a_source_is_doing() {
    for store in [Store::Embedded, Store::Redis] {
        let site = site("settle: PT0S");
        put(&site, "rows.csv", "n\n1\n2\nthree\n");
        let worker = site.serve(store);
        let text = |path| ureq::get(worker.url(path)).call().unwrap().body_mut().read_to_string().unwrap();
        eventually("all rows are counted", || status(&worker)["sent"] == 2 && status(&worker)["rejected"] == 1);
        let (source, metrics) = (status(&worker)["source"].take(), text("/metrics"));
        for (name, value) in [("sent_total", 2), ("rejected_total", 1), ("faults_total", 0), ("failing", 0)] {
            assert!(metrics.contains(&format!("correlay_source_{name}{{source={source}}} {value}\n")), "{metrics}");
        }
        let table = correlay().args(["status", "--server", &worker.url("")]).output().unwrap().stdout;
        for shown in [String::from_utf8(table).unwrap(), text("/ui/")] {
            assert!(shown.contains(source.as_str().unwrap()), "{shown}");
        }
    }
}
