//! Table and folder sources, through `correlay serve`.

mod deadline;
mod example;
mod folder;
mod install;
mod table;
mod torn_commits;

use crate::support::{Postgres, Scratch, Worker, amqp_url, correlay, eventually, namespace, redis_url};
use serde_json::{Value, json};
use std::{fs, path::PathBuf, process::Output};

/// Makes every row an `Entry` for `tally.bpmn`. The random id takes away the duplicate window's protection, so a row
/// that is sent twice is counted twice.
const COUNTED: &str = r#"name: '"Entry"', id: uuid()"#;

#[derive(Clone, Copy)]
enum Store {
    Redis,
    Embedded,
}

/// A folder of models: `tally.bpmn` and some sources.
struct Site {
    folder: Scratch,
    namespace: String,
}

impl Site {
    /// Each source is the inside of a YAML mapping.
    fn new(sources: &[&str]) -> Self {
        let folder = Scratch::default();
        let entries: String = sources.iter().map(|source| format!("- {{{source}}}\n")).collect();
        fs::write(folder.join("test.sources.yaml"), format!("sources:\n{entries}")).unwrap();
        fs::write(folder.join("tally.bpmn"), include_str!("tally.bpmn")).unwrap();
        fs::create_dir(folder.join("drop")).unwrap();
        Self { folder, namespace: namespace() }
    }

    /// Creates the table `entries`, and installs a source for it with `settings`.
    fn with_table(postgres: &Postgres, settings: &str) -> Self {
        postgres.client().batch_execute("CREATE TABLE entries (id int PRIMARY KEY, n int, note text)").unwrap();
        let site = Self::new(&[&format!("table: entries, object: Row, database: '{}', {settings}", postgres.url())]);
        site.install();
        site
    }

    fn sources(&self, arguments: &[&str]) -> Output {
        correlay().arg("sources").args(arguments).arg(&*self.folder).output().unwrap()
    }

    fn install(&self) {
        let output = self.sources(&["install"]);
        assert!(output.status.success(), "{output:?}");
    }

    fn serve(&self, store: Store) -> Worker {
        let folder = self.folder.to_string_lossy().into_owned();
        let mut arguments = vec![folder, "--amqp".into(), amqp_url(), "--namespace".into(), self.namespace.clone()];
        if let Store::Redis = store {
            arguments.extend(["--redis".into(), redis_url()]);
        }
        Worker::serve(arguments)
    }

    fn dropped(&self, path: &str) -> PathBuf {
        self.folder.join("drop").join(path)
    }
}

fn get(worker: &Worker, path: &str) -> Value {
    let body = ureq::get(worker.url(path)).call().and_then(|mut response| response.body_mut().read_to_string());
    body.map_or(Value::Null, |body| serde_json::from_str(&body).unwrap())
}

/// The variables of the one instance of `tally.bpmn`.
fn tally(worker: &Worker) -> Value {
    get(worker, "/instances?tag=tally")[0]["variables"].clone()
}

#[track_caller]
fn await_total(worker: &Worker, at_least: u64) {
    eventually(&format!("{at_least} entries are counted"), || tally(worker)["total"].as_u64() >= Some(at_least));
}

/// The entries with `n` from 1 to `last` have each come once, in order.
#[track_caller]
fn assert_exactly(worker: &Worker, last: u64) {
    eventually(&format!("entry {last} is counted"), || tally(worker)["last"] == last);
    let tally = tally(worker);
    assert_eq!((&tally["total"], &tally["disorder"]), (&json!(last), &json!(0)));
}

/// The first source's status in the monitor.
fn status(worker: &Worker) -> Value {
    get(worker, "/monitor")["sources"][0].clone()
}

fn count(client: &mut postgres::Client, from: &str) -> i64 {
    client.query_one(&format!("SELECT count(*) FROM {from}"), &[]).unwrap().get(0)
}

fn insert(client: &mut postgres::Client, from: u64, to: u64) {
    client.batch_execute(&format!("INSERT INTO entries SELECT n, n FROM generate_series({from}, {to}) n")).unwrap();
}

#[track_caller]
fn await_marks(client: &mut postgres::Client) {
    eventually("every record is marked", || count(client, "correlay.events WHERE status = 'new'") == 0);
}
