//! A message, and JSON, as options of a command.

use crate::{
    feel::Json,
    message::{MAX_BODY_BYTES, parse_body},
};
use serde::Serialize;
use std::{collections::BTreeMap, fs::File, io::Read};

/// The fields of a `message` step, apart from its name.
#[derive(clap::Args, Serialize)]
#[group(id = "fields")]
pub struct Fields {
    /// The body: JSON, or @FILE, or @- for standard input [default: {}].
    #[arg(long, value_name = "JSON", value_parser = json)]
    payload: Option<Json>,
    /// A second message with this name and id is a duplicate [default: none, so none is].
    #[arg(long)]
    id: Option<String>,
    /// The correlation key of a Camunda subscription [default: what the subscription's expression gives for the payload].
    #[arg(long)]
    key: Option<String>,
    /// How long it may be buffered, such as PT1H [default: the event's TTL, else the server's].
    #[arg(long, value_name = "DURATION")]
    ttl: Option<String>,
    /// A header; may be given several times.
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = pair)]
    #[serde(serialize_with = "as_object")]
    headers: Vec<(String, String)>,
    /// Makes it a request, whose reply goes to this queue, or to `sent --reply-to` without a broker.
    #[arg(long, value_name = "ADDRESS")]
    reply_to: Option<String>,
    /// What the reply will bear.
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
}

#[derive(Serialize)]
pub struct Step<'a> {
    pub message: &'a str,
    #[serde(flatten)]
    pub fields: &'a Fields,
}

fn as_object<S: serde::Serializer>(pairs: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    (!pairs.is_empty()).then(|| pairs.iter().cloned().collect::<BTreeMap<_, _>>()).serialize(serializer)
}

/// JSON, or `@` and a file that holds it.
pub fn json(text: &str) -> Result<Json, String> {
    let source: Box<dyn Read> = match text.strip_prefix('@') {
        Some("-") => Box::new(std::io::stdin()),
        Some(path) => Box::new(File::open(path).map_err(|error| error.to_string())?),
        None => Box::new(text.as_bytes()),
    };
    let mut bytes = Vec::new();
    if source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?
        > MAX_BODY_BYTES
    {
        return Err(format!("it is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20));
    }
    parse_body(&bytes.into(), None).map_err(|rejection| rejection.detail)
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no `=`")
}
