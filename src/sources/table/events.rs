//! The queries that a reader makes of an event store.

use super::{Connector, FORMAT};
use crate::{
    feel::Text,
    message::MAX_BODY_BYTES,
    sources::{EventStore, Failure},
};
use postgres::{Client, Row, Statement, error::SqlState, fallible_iterator::FallibleIterator, types::ToSql};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// The most records that one statement reads or prunes. Its snapshot holds up the application's vacuuming.
pub const PASS: usize = 50_000;

/// A queue's statistics are always out of date, so the planner is left no choice but the indexes. And a mark must be
/// on disk before the checkpoint that would repeat it is replaced.
const SESSION: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET enable_sort = off; SET jit = off; SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// A record that waits to be sent.
pub struct Event<'a> {
    pub object: &'a str,
    pub verb: &'a str,
    pub key: Option<&'a str>,
    /// Absent if it is too large to fetch.
    pub data: Option<&'a str>,
    pub mark: Mark,
}

/// What to write on a record once it has taken effect.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub id: i64,
    /// Tells it from a later record with its id, after the database was restored from a backup.
    pub created_at: SystemTime,
    /// Tells it from itself, after an operator has set it to `new` again.
    attempts: i32,
    /// Why it failed.
    pub reason: Option<String>,
    /// Its place among the reader's sources.
    #[serde(skip)]
    pub source: usize,
}

impl<'a> Event<'a> {
    pub fn of(row: &'a Row) -> Result<Self, Failure> {
        let (id, created_at, attempts) = (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        let mark = Mark { id, created_at, attempts, reason: None, source: 0 };
        Ok(Self { object: row.try_get(3)?, verb: row.try_get(4)?, key: row.try_get(5)?, data: row.try_get(6)?, mark })
    }
}

fn connect(store: &EventStore) -> Result<Client, Failure> {
    let mut client = Connector::parse(&store.database).map_err(Failure::Other)?.connect()?;
    client.batch_execute(SESSION)?;
    Ok(client)
}

/// The connection that listens and reads.
pub struct Feed {
    client: Client,
    /// Names the event store, wherever it moves.
    pub identity: Text,
    objects: Vec<String>,
    backlog: Statement,
    unsent: Statement,
}

impl Feed {
    pub fn open(store: &EventStore, objects: Vec<String>) -> Result<Self, Failure> {
        let mut client = connect(store)?;
        let identity = identify(&mut client, store)?;
        client.batch_execute(&store.sql(r#"LISTEN "@schema@""#))?;
        let waiting = store.sql(&waiting(objects.len()));
        let backlog = client.prepare(&format!(
            "SELECT object, count(*), min(created_at) FROM (SELECT object, created_at {waiting} LIMIT 1000000) e
             GROUP BY object"
        ))?;
        let unsent = client.prepare(&format!(
            "SELECT id, created_at, attempts, object, verb, key,
                    CASE WHEN octet_length(data::text) <= {MAX_BODY_BYTES} THEN data::text END
             {waiting} LIMIT {PASS}"
        ))?;
        Ok(Self { client, identity, objects, backlog, unsent })
    }

    /// For each object that has any: how many records wait, and since when.
    pub fn backlog(&mut self) -> Result<Vec<(String, i64, SystemTime)>, Failure> {
        // What these announce is visible to the queries that follow.
        self.client.notifications().iter().count()?;
        let rows = self.client.query(&self.backlog, &[&self.objects])?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?))).collect()
    }

    /// Streams the oldest new records, by status and not from a highest id, so a late commit is never passed over.
    /// They come from one snapshot, which shows no change to a row without the changes before it.
    pub fn unsent(&mut self) -> Result<impl Iterator<Item = Result<Row, Failure>>, Failure> {
        Ok(self.client.query_raw(&self.unsent, [&self.objects])?.iterator().map(|row| Ok(row?)))
    }

    /// Waits up to `time` for a notification.
    pub fn notified(&mut self, time: Duration) -> Result<bool, Failure> {
        Ok(self.client.notifications().timeout_iter(time).next()?.is_some() || self.client.is_closed())
    }
}

/// The new records of the objects in `$1`, by id. A range of the index for each, merged as they are read, passes no
/// record of another object and sorts nothing.
fn waiting(objects: usize) -> String {
    let range = |object| {
        format!(
            r#"(SELECT *, id + 0 AS place FROM "@schema@".events
                WHERE status = 'new' AND object = ($1::text[])[{object}] ORDER BY place)"#
        )
    };
    format!("FROM ({}) e ORDER BY place", (1..=objects).map(range).collect::<Vec<_>>().join(" UNION ALL "))
}

fn identify(client: &mut Client, store: &EventStore) -> Result<Text, Failure> {
    let query = store.sql(r#"SELECT format, current_database() || ':' || id FROM "@schema@".event_store"#);
    let found = match client.query_opt(&query, &[]) {
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => None,
        found => found?,
    };
    let refusal = |why| Err(Failure::Other(format!("the event store `{}` {why}", store.schema)));
    match found {
        None => refusal("is not in the database; run `correlay sources install`"),
        Some(row) if row.try_get::<_, i32>(0)? > FORMAT => refusal("was installed by a newer Correlay; use that one"),
        Some(row) => Ok(format!("table:{}", row.try_get::<_, &str>(1)?).into()),
    }
}

/// The connection that writes, while the other is in the middle of a result.
pub struct Ledger {
    client: Client,
    settle: Statement,
    prune: Statement,
    watched: Statement,
}

impl Ledger {
    pub fn open(store: &EventStore) -> Result<Self, Failure> {
        let mut client = connect(store)?;
        // `width_bucket` finds a record's place among the ids. A join with the marks would read the whole table
        // whenever the statistics say that it is empty.
        let settle = client.prepare(&store.sql(
            r#"UPDATE "@schema@".events
               SET status = CASE WHEN id = ANY($4::bigint[]) THEN 'failed' ELSE 'done' END,
                   reason = ($5::text[])[array_position($4::bigint[], id)], attempts = attempts + 1, settled_at = now()
               WHERE id = ANY($1::bigint[])
               AND created_at = ($2::timestamptz[])[width_bucket(id, $1::bigint[])]
               AND attempts = ($3::integer[])[width_bucket(id, $1::bigint[])]"#,
        ))?;
        let prune = client.prepare(&store.sql(&format!(
            r#"DELETE FROM "@schema@".events WHERE ctid = ANY(ARRAY(
                 SELECT ctid FROM "@schema@".events
                 WHERE status = 'done' AND object = $1 AND settled_at < now() - make_interval(secs => $2)
                 LIMIT {PASS}))"#
        )))?;
        let watched = client.prepare(&store.sql(
            r#"SELECT EXISTS (
                 SELECT FROM pg_trigger WHERE tgname = '_@schema@_capture' AND tgenabled <> 'D'
                 AND position(convert_to($1, getdatabaseencoding()) || decode('00', 'hex') IN tgargs) = 1)"#,
        ))?;
        Ok(Self { client, settle, prune, watched })
    }

    /// Doing it twice changes nothing, so a worker that has lost the lease may still do it.
    pub fn settle(&mut self, marks: &[Mark]) -> Result<(), Failure> {
        let mut marks: Vec<_> = marks.iter().collect();
        marks.sort_by_key(|mark| mark.id);
        let ids: Vec<_> = marks.iter().map(|mark| mark.id).collect();
        let times: Vec<_> = marks.iter().map(|mark| mark.created_at).collect();
        let attempts: Vec<_> = marks.iter().map(|mark| mark.attempts).collect();
        let (failed, reasons): (Vec<_>, Vec<_>) =
            marks.iter().filter_map(|mark| Some((mark.id, storable(mark.reason.as_ref()?)))).unzip();
        let columns: [&(dyn ToSql + Sync); 5] = [&ids, &times, &attempts, &failed, &reasons];
        Ok(self.client.execute(&self.settle, &columns).map(drop)?)
    }

    /// Deletes records that have been done for longer than `keep`, and tells whether more may be left.
    pub fn prune(&mut self, object: &str, keep: Duration) -> Result<bool, Failure> {
        Ok(self.client.execute(&self.prune, &[&object, &keep.as_secs_f64()])? == PASS as u64)
    }

    /// Whether some table has our trigger for `object`.
    pub fn is_watched(&mut self, object: &str) -> Result<bool, Failure> {
        Ok(self.client.query_one(&self.watched, &[&object])?.try_get(0)?)
    }
}

/// A reason may quote anything, and text that the database's encoding refuses would block every record behind it.
fn storable(reason: &str) -> String {
    reason.replace(|c| !matches!(c, ' '..='~'), "?")
}
