//! `correlay sources install` and `uninstall`, and what the triggers record.

use super::{Site, count, insert};
use crate::support::{Certificate, Postgres};
use std::{fs, os::unix::fs::PermissionsExt};

fn records(client: &mut postgres::Client) -> Vec<String> {
    let query = "SELECT concat_ws(' ', object, verb, key, data, status) FROM correlay.events ORDER BY id";
    client.query(query, &[]).unwrap().iter().map(|row| row.get(0)).collect()
}

fn stderr(output: &std::process::Output) -> String {
    String::from_utf8_lossy(&output.stderr).replace(['│', '\n'], " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_triggers_record_each_change_with_its_key() {
    let postgres = Postgres::start();
    let mut client = postgres.client();
    client
        .batch_execute(
            "CREATE TABLE lines (a text, b int, c json, PRIMARY KEY (b, a)) PARTITION BY RANGE (b);
             CREATE TABLE lines_all PARTITION OF lines DEFAULT;
             CREATE TABLE notes (x float8)",
        )
        .unwrap();
    let database = format!("database: '{}'", postgres.url());
    let site =
        Site::new(&[&format!("table: public.lines, object: Line, {database}"), &format!("table: NOTES, {database}")]);
    site.install();
    site.install();
    client
        .batch_execute(
            r#"CREATE ROLE app; GRANT ALL ON lines, lines_all, notes TO app; SET ROLE app; SET extra_float_digits = -5;
               INSERT INTO lines_all VALUES ('x,y', 1, '"\u0000"');
               UPDATE lines SET c = c;
               UPDATE lines SET c = '1';
               UPDATE lines SET b = 2;
               DELETE FROM lines;
               INSERT INTO notes VALUES (0.1234567890123456);
               RESET ROLE;
               ALTER TABLE lines RENAME a TO z;
               INSERT INTO lines VALUES ('renamed', 3)"#,
        )
        .unwrap();
    let expected = [
        r#"Line created [1,"x,y"] {"a":"x,y","b":1,"c":"\u0000"} new"#,
        r#"Line updated [1,"x,y"] {"a":"x,y","b":1,"c":1} new"#,
        r#"Line deleted [1,"x,y"] {"a":"x,y","b":1,"c":1} new"#,
        r#"Line created [2,"x,y"] {"a":"x,y","b":2,"c":1} new"#,
        r#"Line deleted [2,"x,y"] {"a":"x,y","b":2,"c":1} new"#,
        r#"NOTES created {"x":0.1234567890123456} new"#,
        r#"Line created [3] {"z":"renamed","b":3,"c":null} new"#,
    ];
    assert_eq!(records(&mut client), expected);

    client.batch_execute("GRANT USAGE ON SCHEMA correlay TO app; SET ROLE app").unwrap();
    let forged = client.batch_execute("SELECT correlay.emit('Line', 'created', '1', '{}')").unwrap_err();
    assert_eq!(forged.code(), Some(&postgres::error::SqlState::INSUFFICIENT_PRIVILEGE));
}

#[test]
fn the_printed_sql_quotes_names_and_needs_no_connection() {
    let postgres = Postgres::start();
    let mut client = postgres.client();
    client.batch_execute(r#"CREATE TABLE "Bob's ""$$; \ Orders" ("the 'id'" int PRIMARY KEY)"#).unwrap();
    let site = Site::new(&[r#"table: 'public.Bob''s "$$; \ Orders', object: 'O''; --', database: '${NOT_SET_HERE}'"#]);
    assert!(stderr(&site.sources(&["install"])).contains("NOT_SET_HERE is not set"));

    client.batch_execute(&String::from_utf8(site.sources(&["install", "--print"]).stdout).unwrap()).unwrap();
    client.batch_execute(r#"INSERT INTO "Bob's ""$$; \ Orders" VALUES (7)"#).unwrap();
    assert_eq!(records(&mut client), [r#"O'; -- created 7 {"the 'id'":7} new"#]);
}

#[test]
fn uninstall_removes_everything_but_records_that_were_not_sent() {
    let postgres = Postgres::start();
    let (site, mut client) = (Site::with_table(&postgres, ""), postgres.client());
    insert(&mut client, 1, 1);
    assert!(stderr(&site.sources(&["uninstall"])).contains("1 of its records are new or failed"));
    insert(&mut client, 2, 2);
    assert_eq!(records(&mut client).len(), 1);

    for _ in 0..2 {
        assert!(site.sources(&["uninstall", "--force"]).status.success());
    }
    assert_eq!(count(&mut client, "pg_namespace WHERE nspname = 'correlay'"), 0);
    assert_eq!(count(&mut client, "entries"), 2);
}

#[test]
fn install_changes_nothing_where_it_cannot_do_everything() {
    let postgres = Postgres::start();
    let mut client = postgres.client();
    let database = format!("database: '{}'", postgres.url());
    let missing = Site::new(&[&format!("table: public.missing, {database}")]).sources(&["install"]);
    assert!(!missing.status.success() && stderr(&missing).contains("no table public.missing"), "{missing:?}");
    assert_eq!(count(&mut client, "pg_namespace WHERE nspname = 'correlay'"), 0);

    client.batch_execute("CREATE TABLE events AS SELECT 1").unwrap();
    let clash = Site::new(&[&format!("object: Row, schema: public, {database}")]);
    assert!(stderr(&clash.sources(&["install"])).contains("already exists"));
    clash.sources(&["uninstall", "--force"]);
    assert_eq!(count(&mut client, "events"), 1);

    let site = Site::with_table(&postgres, "");
    client.batch_execute("UPDATE correlay.event_store SET format = format + 1").unwrap();
    assert!(stderr(&site.sources(&["install"])).contains("newer Correlay"));
}

#[test]
fn sslmode_means_what_it_does_to_libpq() {
    let (postgres, certificate, stranger) = (Postgres::start(), Certificate::issue(), Certificate::issue());
    let mut client = postgres.client();
    let install = |options: &str| {
        let url = postgres.url().replace('@', ":hunter2@");
        let output = Site::new(&[&format!("object: Row, database: '{url}?{options}'")]).sources(&["install"]);
        assert!(!stderr(&output).contains("hunter2"));
        output.status.success()
    };
    assert!(install("sslmode=prefer") && !install("sslmode=require"));

    // The server wants a key that only it can read.
    let data = std::path::PathBuf::from(client.query_one("SHOW data_directory", &[]).unwrap().get::<_, &str>(0));
    for (from, name) in [(&certificate.certificate, "server.crt"), (&certificate.key, "server.key")] {
        let owner = std::os::unix::fs::MetadataExt::uid(&data.metadata().unwrap());
        fs::copy(from, data.join(name)).unwrap();
        fs::set_permissions(data.join(name), fs::Permissions::from_mode(0o600)).unwrap();
        std::os::unix::fs::chown(data.join(name), Some(owner), None).unwrap();
    }
    client.batch_execute("ALTER SYSTEM SET ssl = on").unwrap();
    client.batch_execute("SELECT pg_reload_conf()").unwrap();
    crate::support::eventually("the server speaks TLS", || install("sslmode=require"));
    assert!(install(""));
    assert!(install(&format!("sslmode=verify-full&sslrootcert={}&connect_timeout=9", certificate.authority.display())));
    assert!(!install(&format!("sslrootcert={}&sslmode=verify-full", stranger.authority.display())));
    assert!(!install("sslmode=verify-full"));
}
