//! The SQL that sets up an event store, and that takes it away.

use super::{Connector, FORMAT};
use crate::sources::{EventStore, Failure, TableSource};
use postgres_protocol::escape::escape_literal;

/// One transaction. Running it again does no harm.
pub struct Script<'a> {
    store: &'a EventStore,
    pub sql: String,
}

impl<'a> Script<'a> {
    pub fn install(store: &'a EventStore, sources: &[&TableSource]) -> Self {
        let mut body = store.sql(include_str!("install.sql")).replace("@format@", &FORMAT.to_string());
        for source in sources {
            if let Some(table) = &source.table {
                let (table, object) = (escape_literal(table), escape_literal(&source.object));
                body += &format!("\nSELECT \"{}\".watch({table}, {object}, {});\n", store.schema, source.notify);
            }
        }
        Self::transaction(store, &body)
    }

    /// Records that were not sent stay, unless `force` is given.
    pub fn uninstall(store: &'a EventStore, force: bool) -> Self {
        Self::transaction(store, &store.sql(include_str!("uninstall.sql")).replace("@force@", &force.to_string()))
    }

    /// While we wait for a table's lock, the application's writes wait behind us, so we give up soon.
    fn transaction(store: &'a EventStore, body: &str) -> Self {
        let settings = "SET LOCAL lock_timeout = '5s';\nSET LOCAL client_min_messages = warning;";
        Self { store, sql: format!("BEGIN;\n{settings}\n\n{body}\nCOMMIT;\n") }
    }

    /// Gives the server's warnings.
    pub fn run(&self) -> Result<Vec<String>, Failure> {
        let (warn, warnings) = std::sync::mpsc::channel();
        let mut connector = Connector::parse(&self.store.database).map_err(Failure::Other)?;
        connector.config.notice_callback(move |notice| drop(warn.send(notice.message().to_owned())));
        connector.connect()?.batch_execute(&self.sql)?;
        Ok(warnings.try_iter().collect())
    }
}

impl EventStore {
    /// Fills in the schema, whose name has no character that could end a quotation.
    pub(super) fn sql(&self, template: &str) -> String {
        template.replace("@schema@", &self.schema)
    }
}
