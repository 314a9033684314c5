use super::*;

#[test]
fn only_what_is_committed_is_sent_however_late() {
    let postgres = Postgres::start();
    // No poll comes within the test, so NOTIFY alone wakes the reader.
    let site = Site::with_table(&postgres, &format!("{COUNTED}, poll: PT1H"));
    let worker = site.serve(Store::Redis);
    let (mut client, mut slow) = (postgres.client(), postgres.client());
    slow.batch_execute("BEGIN; INSERT INTO entries VALUES (3, 3)").unwrap();
    client.batch_execute("BEGIN; INSERT INTO entries VALUES (9, 9); ROLLBACK").unwrap();
    client.batch_execute("BEGIN; SAVEPOINT s; INSERT INTO entries VALUES (8, 8); ROLLBACK TO s; COMMIT").unwrap();
    insert(&mut client, 1, 2);
    assert_exactly(&worker, 2);
    await_marks(&mut client);

    slow.batch_execute("COMMIT").unwrap();
    assert_exactly(&worker, 3);
}

#[test]
fn a_bulk_update_gives_a_message_for_each_row_and_old_records_are_pruned() {
    let postgres = Postgres::start();
    let site = Site::with_table(&postgres, &format!("{COUNTED}, notify: false, poll: PT0.1S, keep: PT0S"));
    let (worker, mut client) = (site.serve(Store::Embedded), postgres.client());
    insert(&mut client, 1, 3_000);
    client.batch_execute("UPDATE entries SET n = n + 3000").unwrap();
    assert_exactly(&worker, 6_000);
    eventually("the records are pruned", || count(&mut client, "correlay.events") == 0);
    assert_eq!(status(&worker)["sent"], 6_000);
}

#[test]
fn changes_and_the_applications_own_events_come_in_order_with_every_digit() {
    let postgres = Postgres::start();
    let mut client = postgres.client();
    client.batch_execute("CREATE TABLE orders (id numeric PRIMARY KEY, total numeric)").unwrap();
    let payload = "'{n: 0, what: envelope.name, key: envelope.key, amount: string(payload.total)}'";
    let common = format!("database: '{}', {COUNTED}, payload: {payload}", postgres.url());
    let site = Site::new(&[&format!("table: orders, object: Order, {common}"), &format!("object: Invoice, {common}")]);
    site.install();
    client
        .batch_execute(
            "INSERT INTO orders VALUES (123456789012345678901234567890, 0.123456789012345678901234567891);
             SELECT correlay.emit('Invoice', 'sent', 'A-1', jsonb_build_object('total', 9007199254740993));
             UPDATE orders SET total = 2;
             DELETE FROM orders",
        )
        .unwrap();
    let worker = site.serve(Store::Redis);
    await_total(&worker, 4);
    let key = "123456789012345678901234567890";
    let expected = json!([
        {"n": 0, "what": "Order.created", "key": key, "amount": "0.123456789012345678901234567891"},
        {"n": 0, "what": "Invoice.sent", "key": "A-1", "amount": "9007199254740993"},
        {"n": 0, "what": "Order.updated", "key": key, "amount": "2"},
        {"n": 0, "what": "Order.deleted", "key": key, "amount": "2"},
    ]);
    assert_eq!(tally(&worker)["first"], expected);
}

#[test]
fn a_record_that_cannot_be_sent_is_marked_and_blocks_nothing() {
    let postgres = Postgres::start();
    let site = Site::with_table(&postgres, &format!("{COUNTED}, when: payload.note != \"skip\""));
    let (worker, mut client) = (site.serve(Store::Redis), postgres.client());
    client
        .batch_execute(
            "INSERT INTO entries VALUES (1, 1, ''), (3, 3, repeat('x', 9000000)), (0, 0, 'skip'), (2, 2, '')",
        )
        .unwrap();
    assert_exactly(&worker, 2);
    await_marks(&mut client);
    assert_eq!(count(&mut client, "correlay.events WHERE status = 'failed' AND key = '3' AND reason ~ '8 MiB'"), 1);
    assert_eq!(count(&mut client, "correlay.events WHERE status = 'done'"), 3);
    assert_eq!(status(&worker)["rejected"], 1);

    client.batch_execute(r#"UPDATE correlay.events SET status = 'new', data = '{"n":3}' WHERE key = '3'"#).unwrap();
    assert_exactly(&worker, 3);
}

/// Sends 1,000 records that lie behind 20,000 which are done and 20,000 of an object that no source names.
fn only_the_records_that_wait_are_read(misleading_statistics: &str) {
    let postgres = Postgres::with_settings(&["autovacuum=off"]);
    let (site, mut client) = (Site::with_table(&postgres, COUNTED), postgres.client());
    insert(&mut client, 2_001, 22_000);
    for statement in misleading_statistics.split(';') {
        client.batch_execute(statement).unwrap();
    }
    client
        .batch_execute(
            "UPDATE correlay.events SET status = 'done';
             INSERT INTO correlay.events (object, verb, data, status)
             SELECT object, 'created', '{}', status
             FROM generate_series(1, 20000), (VALUES ('Row', 'done'), ('Other', 'new')) kinds (object, status)",
        )
        .unwrap();
    // A session's counts are sure to be published only once it has ended.
    drop(client);
    let mut client = postgres.client();
    let others = "pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    let rows_read = |client: &mut postgres::Client| -> i64 {
        eventually("the other sessions are gone", || count(client, others) == 0);
        let query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'events'";
        client.query_one(query, &[]).unwrap().get(0)
    };
    let before = rows_read(&mut client);

    let mut worker = site.serve(Store::Embedded);
    for last in (100..=1_000).step_by(100) {
        insert(&mut client, last - 99, last);
        await_total(&worker, last);
    }
    assert!(worker.terminate().success());
    let read = rows_read(&mut client) - before;
    assert!((1_000..10_000).contains(&read), "{read} rows were read");
}

#[test]
fn only_the_records_that_wait_are_read_when_the_statistics_say_that_all_wait() {
    only_the_records_that_wait_are_read("ANALYZE correlay.events");
}

#[test]
fn only_the_records_that_wait_are_read_when_the_statistics_say_that_there_are_none() {
    only_the_records_that_wait_are_read(
        "DELETE FROM correlay.events; VACUUM (ANALYZE, TRUNCATE false) correlay.events",
    );
}

/// Makes 5,000 records, and a worker that has committed a chunk of them but cannot mark it until the client is gone.
fn stuck_between_commit_and_mark(postgres: &Postgres, store: Store) -> (Site, Worker, postgres::Client) {
    let (site, mut locker) = (Site::with_table(postgres, COUNTED), postgres.client());
    insert(&mut locker, 1, 5_000);
    locker.batch_execute("BEGIN; SELECT FROM correlay.events WHERE key = '2500' FOR UPDATE").unwrap();
    let worker = site.serve(store);
    await_total(&worker, 2_500);
    let mut client = postgres.client();
    eventually("the mark waits", || count(&mut client, "pg_stat_activity WHERE wait_event_type = 'Lock'") == 1);
    assert!(status(&worker)["backlog"].as_u64() > Some(0) && status(&worker)["lag_ms"].as_u64() > Some(0));
    (site, worker, locker)
}

/// Ends the workers' sessions, so that a mark that waits is never made.
fn end_sessions(client: &mut postgres::Client) {
    let sessions = "pg_stat_activity WHERE application_name = 'correlay'";
    client.batch_execute(&format!("SELECT pg_terminate_backend(pid) FROM {sessions}")).unwrap();
    eventually("the sessions are gone", || count(client, sessions) == 0);
}

fn sigkill_neither_loses_nor_repeats(store: Store) {
    let postgres = Postgres::start();
    let (_site, mut worker, locker) = stuck_between_commit_and_mark(&postgres, store);
    worker.kill();
    end_sessions(&mut postgres.client());
    drop(locker);
    worker.restart();
    await_marks(&mut postgres.client());
    assert_exactly(&worker, 5_000);
}

#[test]
fn sigkill_neither_loses_nor_repeats_on_redis() {
    sigkill_neither_loses_nor_repeats(Store::Redis);
}

#[test]
fn sigkill_neither_loses_nor_repeats_on_the_embedded_store() {
    sigkill_neither_loses_nor_repeats(Store::Embedded);
}

#[test]
fn a_crash_of_the_database_neither_loses_nor_repeats() {
    let mut postgres = Postgres::start();
    let (_site, worker, _locker) = stuck_between_commit_and_mark(&postgres, Store::Redis);
    postgres.kill();
    eventually("the monitor shows the failure", || status(&worker)["state"] == "failing");
    postgres.restart();
    insert(&mut postgres.client(), 5_001, 5_100);
    await_marks(&mut postgres.client());
    assert_exactly(&worker, 5_100);
    assert_eq!(status(&worker)["state"], "reading");
}

#[test]
fn a_standby_takes_over_and_the_frozen_worker_does_no_harm() {
    let postgres = Postgres::start();
    let (site, first, locker) = stuck_between_commit_and_mark(&postgres, Store::Redis);
    let second = site.serve(Store::Redis);
    assert_eq!(status(&second)["state"], "standby");
    // The first has read its next chunk, and will offer it when it wakes.
    first.freeze();
    drop(locker);
    let mut client = postgres.client();
    await_marks(&mut client);
    first.thaw();
    eventually("the first stands by", || status(&first)["state"] == "standby");
    insert(&mut client, 5_001, 5_100);
    await_marks(&mut client);
    assert_exactly(&second, 5_100);
}

#[test]
fn what_is_not_installed_is_reported_until_it_is() {
    let postgres = Postgres::start();
    let (site, mut client) = (Site::with_table(&postgres, COUNTED), postgres.client());
    site.sources(&["uninstall"]);
    let mut worker = site.serve(Store::Embedded);
    worker.await_log("run `correlay sources install`");
    site.install();
    insert(&mut client, 1, 1);
    assert_exactly(&worker, 1);

    client.batch_execute("ALTER TABLE entries DISABLE TRIGGER ALL").unwrap();
    eventually("the monitor says so", || status(&worker)["problem"].to_string().contains("no trigger"));
    assert!(worker.terminate().success());
}
