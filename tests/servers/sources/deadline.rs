//! What reached a source during an outage beats a deadline that passed meanwhile.

use super::*;

const PAID: u64 = 5000;

/// Bills `PAID` and 0, of which `pay` pays only the first.
fn a_payment_beats_its_deadline(site: &Site, pay: impl FnOnce()) {
    fs::write(site.folder.join("deadline.bpmn"), include_str!("deadline.bpmn")).unwrap();
    let mut worker = site.serve(Store::Embedded);
    let post = |worker: &Worker, path: &str, body: &str| drop(ureq::post(worker.url(path)).send(body).unwrap());
    // So that the deadlines pass in the outage, however slow the test is.
    post(&worker, "/scheduler/pause", "");
    for n in [PAID, 0] {
        post(&worker, "/messages", &json!({"message": "Bill", "payload": {"n": n}}).to_string());
    }
    worker.kill();
    pay();
    worker.restart();
    post(&worker, "/scheduler/resume", "");
    for (n, end) in [(PAID, "paid"), (0, "overdue")] {
        let ended = || get(&worker, &format!("/instances?tag=Bill+{n}&state=completed"))[0]["completed"].clone();
        eventually("the bill has ended", || !ended().is_null());
        assert_eq!(ended()[end], 1, "{}", ended());
    }
}

#[test]
fn a_row_of_a_table_beats_its_deadline() {
    let postgres = Postgres::start();
    a_payment_beats_its_deadline(&Site::with_table(&postgres, ""), || insert(&mut postgres.client(), 1, PAID));
}

#[test]
fn a_row_of_a_file_beats_its_deadline() {
    let site = Site::new(&["folder: drop, object: Row, settle: PT2S"]);
    a_payment_beats_its_deadline(&site, || fs::write(site.dropped("a.csv"), format!("n\n{PAID}\n")).unwrap());
}
