//! One entry of a `sources` list: its keys, and the checks that make a source of it.

use super::{variables::Environment, *};
use crate::{
    feel::{Expression, Options},
    sources::table::Connector,
};
use serde_saphyr::{Location, Spanned};
use std::{collections::BTreeMap, path::Path};

/// AMQP's limit on the names of exchanges and queues, and on patterns.
const MAX_NAME_BYTES: usize = 255;
/// Leaves room in PostgreSQL's 63 bytes for the name of the trigger, which is made from it.
const MAX_SCHEMA_BYTES: usize = 50;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub sources: Option<Vec<Spanned<Entry>>>,
}

type Setting = Option<Spanned<String>>;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Exchange,
    Queue,
    Table,
    Folder,
}

/// Declares each key once, with the kinds of source that take it.
macro_rules! keys {
    ($($key:ident: $type:ty = [$($kind:ident),*],)*) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct Entry { $(#[serde(default, deserialize_with = "present")] $key: Option<Spanned<$type>>,)* }

        impl Entry {
            /// The first key that has no meaning for `kind`.
            fn stray(&self, kind: Kind) -> Option<(&'static str, Location)> {
                $(if let Some(value) = &self.$key && ![$(Kind::$kind),*].contains(&kind) {
                    return Some((stringify!($key), value.referenced));
                })*
                None
            }
        }
    };
}

keys! {
    exchange: String = [Exchange],
    pattern: String = [Exchange],
    queue: String = [Queue],
    table: String = [Table],
    database: String = [Table],
    schema: String = [Table],
    notify: bool = [Table],
    poll: String = [Table],
    keep: String = [Table],
    folder: String = [Folder],
    settle: String = [Folder],
    encoding: String = [Folder],
    delimiter: String = [Folder],
    header: std::num::NonZeroU64 = [Folder],
    decimal: String = [Folder],
    date_format: String = [Folder],
    columns: BTreeMap<String, ColumnType> = [Folder],
    verb: String = [Folder],
    object: String = [Table, Folder],
    when: String = [Exchange, Queue, Table, Folder],
    name: String = [Exchange, Queue, Table, Folder],
    id: String = [Exchange, Queue, Table, Folder],
    key: String = [Exchange, Queue, Table, Folder],
    payload: String = [Exchange, Queue, Table, Folder],
}

/// A key that is written needs a value: `pattern: #` is a comment in YAML, and `when:` alone would pass everything.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<Spanned<T>>, D::Error> {
    let Spanned { value, referenced, defined } = Spanned::<Option<T>>::deserialize(from)?;
    let value = value.ok_or_else(|| {
        serde::de::Error::custom("this key has no value; give it one or remove it, and put a `#` in quotes")
    })?;
    Ok(Some(Spanned::new(value, referenced, defined)))
}

/// Checks `entry` and adds it to `sources`.
pub fn add(
    sources: &mut Sources,
    file: &Arc<SourceFile>,
    entry: &Spanned<Entry>,
    environment: Environment,
) -> Result<(), Problem> {
    let mut reader = Reader { sources, file, entry: &entry.value, start: entry.referenced, environment };
    let entry = reader.entry;
    let kind = match entry {
        Entry { exchange: Some(_), .. } => Kind::Exchange,
        Entry { queue: Some(_), .. } => Kind::Queue,
        Entry { folder: Some(_), .. } => Kind::Folder,
        Entry { table: Some(_), .. } | Entry { database: Some(_), .. } => Kind::Table,
        _ => return Err(reader.whole("this source needs one of `exchange`, `queue`, `table` or `folder`")),
    };
    if let Some((key, at)) = entry.stray(kind) {
        let kind = format!("{kind:?}").to_lowercase();
        let problem = reader.at(&at, format!("`{key}` has no meaning for this {kind} source"));
        return Err(problem.with_help("remove it, or begin another source with `-`"));
    }
    match kind {
        Kind::Exchange | Kind::Queue => reader.broker(),
        Kind::Table => reader.table(),
        Kind::Folder => reader.folder(),
    }
}

struct Reader<'a> {
    sources: &'a mut Sources,
    file: &'a Arc<SourceFile>,
    entry: &'a Entry,
    start: Location,
    environment: Environment<'a>,
}

impl Reader<'_> {
    fn broker(&mut self) -> Result<(), Problem> {
        let entry = self.entry;
        let short = |name: &str| match name.len() {
            ..=MAX_NAME_BYTES => Ok(name.to_owned()),
            _ => Err(format!("this is longer than the broker's limit of {MAX_NAME_BYTES} bytes")),
        };
        let pattern = self.setting(&entry.pattern, short)?.unwrap_or_else(|| "#".into());
        let origin = match self.setting(&entry.exchange, short)? {
            Some(name) => Origin::Exchange { name, pattern },
            None => Origin::Queue(self.setting(&entry.queue, short)?.unwrap_or_default()),
        };
        if self.sources.broker.iter().any(|other| other.origin == origin) {
            return Err(self.twice("these messages"));
        }
        let mapping = self.mapping(None)?;
        self.sources.broker.push(BrokerSource { origin, mapping });
        Ok(())
    }

    fn table(&mut self) -> Result<(), Problem> {
        let entry = self.entry;
        let unset = self.sources.unset.len();
        let (Some(url), Some(written)) = (self.text(&entry.database)?, &entry.database) else {
            return Err(self.whole("a table source needs `database`").with_help("add `database: ${DATABASE_URL}`"));
        };
        let database = Secret(url);
        if self.sources.unset.len() == unset {
            Connector::parse(&database).map_err(|cause| self.at(&written.referenced, cause))?;
        }
        let schema = self.literal(&entry.schema, schema)?.unwrap_or_else(|| "correlay".into());
        let store = EventStore { database, schema };
        let table = self.text(&entry.table)?;
        let object = self.object(table.as_deref().and_then(|table| table.rsplit('.').next()))?;
        for other in self.sources.tables.iter().filter(|other| other.store == store) {
            if other.object == object {
                return Err(self.twice(&format!("the object `{object}` of this database")));
            } else if table.is_some() && other.table == table {
                return Err(self.twice("this table"));
            }
        }
        let source = TableSource {
            store,
            table,
            object,
            notify: entry.notify.as_ref().is_none_or(|notify| notify.value),
            poll: self.duration(&entry.poll, 1)?.max(Duration::from_millis(10)),
            keep: self.duration(&entry.keep, 86_400)?,
            mapping: self.mapping(None)?,
        };
        self.sources.tables.push(source);
        Ok(())
    }

    fn folder(&mut self) -> Result<(), Problem> {
        let entry = self.entry;
        let beside = Path::new(&self.file.name).parent().unwrap_or(Path::new(""));
        let path = beside.join(self.text(&entry.folder)?.unwrap_or_default());
        if self.sources.folders.iter().any(|other| other.path == path) {
            return Err(self.twice("this folder"));
        }
        if let (Some(verb), Some(_)) = (&entry.verb, &entry.name) {
            return Err(self.at(&verb.referenced, "`name` sets the whole name, so `verb` would do nothing: keep one"));
        }
        let object = self.object(path.file_name().and_then(|name| name.to_str()))?;
        let mapping = self.mapping(self.expression(&entry.verb)?.map(|verb| (object.clone(), verb)))?;
        let format = FileFormat {
            encoding: self.literal(&entry.encoding, |label| {
                Encoding::for_label_no_replacement(label.as_bytes())
                    .ok_or(format!("`{label}` is not an encoding, such as utf-8, utf-16le or windows-1252"))
            })?,
            delimiter: self.literal(&entry.delimiter, |text| match text.as_bytes() {
                b"tab" | b"\\t" => Ok(b'\t'),
                &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
                _ => Err("a delimiter is one character, such as \";\", or the word tab".into()),
            })?,
            header: entry.header.as_ref().map(|line| line.value.get()),
            decimal: self.literal(&entry.decimal, |text| match text {
                "." => Ok('.'),
                "," => Ok(','),
                _ => Err("the decimal mark is \".\" or \",\"".into()),
            })?,
            date_format: self.literal(&entry.date_format, date_format)?,
            columns: entry.columns.iter().flat_map(|columns| columns.value.clone()).collect(),
            read: mapping.fields_read(),
        };
        let settle = self.duration(&entry.settle, 5)?;
        self.sources.folders.push(FolderSource { path, object, settle, format, mapping });
        Ok(())
    }

    fn object(&mut self, default: Option<&str>) -> Result<Text, Problem> {
        let object = self.text(&self.entry.object)?;
        let missing = || self.whole("this source needs `object`, which begins the names of its messages");
        object.as_deref().or(default).map(Text::from).ok_or_else(missing)
    }

    fn mapping(&self, verb: Option<(Text, Expression)>) -> Result<Arc<Mapping>, Problem> {
        let entry = self.entry;
        Ok(Arc::new(Mapping {
            when: self.expression(&entry.when)?,
            name: self.expression(&entry.name)?,
            verb,
            id: self.expression(&entry.id)?,
            key: self.expression(&entry.key)?,
            payload: self.expression(&entry.payload)?,
        }))
    }

    fn expression(&self, setting: &Setting) -> Result<Option<Expression>, Problem> {
        self.literal(setting, |text| {
            let text = text.trim();
            Expression::compile(text.trim_prefix('='), &Options::default()).map_err(|error| {
                error.help.map_or_else(|| error.message.clone(), |help| format!("{} ({help})", error.message))
            })
        })
    }

    fn duration(&self, setting: &Setting, default_seconds: u64) -> Result<Duration, Problem> {
        let millis = self.literal(setting, files::parse_duration)?;
        Ok(millis.map_or(Duration::from_secs(default_seconds), |millis| Duration::from_millis(millis.unsigned_abs())))
    }

    fn text(&mut self, setting: &Setting) -> Result<Option<String>, Problem> {
        self.setting(setting, |text| Ok(text.to_owned()))
    }

    /// Reads a setting that may name variables.
    fn setting<T>(
        &mut self,
        setting: &Setting,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        let mut unset = Vec::new();
        let value = self.literal(setting, |text| {
            let (text, names) = variables::expand(text, self.environment)?;
            unset = names;
            if text.trim().is_empty() { Err("this setting is empty".into()) } else { read(text.trim()) }
        })?;
        for (name, setting) in unset.iter().zip(setting.iter().cycle()) {
            let problem = self.at(&setting.referenced, format!("the environment variable {name} is not set"));
            self.sources.unset.push(problem.with_help(format!("set it, or write `${{{name}:-default}}`")));
        }
        Ok(value)
    }

    fn literal<T>(
        &self,
        setting: &Setting,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Problem> {
        setting.as_ref().map(|text| read(&text.value).map_err(|cause| self.at(&text.referenced, cause))).transpose()
    }

    fn twice(&self, what: &str) -> Problem {
        self.whole(&format!("another source already reads {what}")).with_help("join the two")
    }

    fn whole(&self, message: &str) -> Problem {
        self.at(&self.start, message)
    }

    fn at(&self, location: &Location, message: impl Into<String>) -> Problem {
        Problem::new(self.file, files::yaml_span(location), message)
    }
}

fn schema(name: &str) -> Result<String, String> {
    let plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if plain && (1..=MAX_SCHEMA_BYTES).contains(&name.len()) {
        Ok(name.to_owned())
    } else {
        Err(format!("a schema's name has up to {MAX_SCHEMA_BYTES} small letters, digits and `_`"))
    }
}

/// A format is whole if a date survives being written and read with it.
fn date_format(format: &str) -> Result<String, String> {
    let date = jiff::civil::date(2024, 12, 31);
    let back = jiff::fmt::strtime::format(format, date).and_then(|text| jiff::civil::Date::strptime(format, text));
    match back {
        Ok(back) if back == date => Ok(format.to_owned()),
        _ => Err("a date format names the day, month and year, as in \"%d.%m.%Y\"".into()),
    }
}
