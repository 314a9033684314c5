//! `correlay publish` and `correlay request`.

use super::{
    client::Server,
    route::Route,
    show::{self, Item},
    step::{Fields, Step},
};
use crate::{
    amqp::{Address, Client, Names},
    files::Lines,
    partition::Input,
    scenario::message_step,
};
use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};
use ureq::http::Method;

/// A batch ends with the line that takes it past either of these.
const BATCH_MESSAGES: usize = 2000;
const BATCH_BYTES: usize = 4 << 20;
/// With a batch before it, a line still fits in a request.
const MOST_LINE_BYTES: usize = 32 << 20;

/// Publishes a message, or a file of them: to RabbitMQ with --amqp, else to the server.
#[derive(clap::Args)]
pub struct Args {
    /// The message's name.
    #[arg(required_unless_present = "input")]
    name: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// JSON Lines of `message` steps, as in a scenario; `-` is standard input.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "fields"])]
    input: Option<PathBuf>,
    /// RabbitMQ, as amqp://USER:PASSWORD@HOST:5672/VHOST. It confirms, but tells no outcome.
    #[arg(long, env = "CORRELAY_AMQP", value_name = "URL", hide_env_values = true)]
    amqp: Option<String>,
    /// With --amqp: that of the server.
    #[arg(long, env = "CORRELAY_NAMESPACE", value_name = "NAME", default_value = "correlay")]
    namespace: String,
    #[command(flatten)]
    server: Server,
}

/// A step as it was written, and as it was read.
type Line = (String, Input);

enum Way<'a> {
    Http(&'a Server),
    Amqp(tokio::runtime::Runtime, Box<Client>),
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (way, mut outcomes) = (self.way()?, BTreeMap::<String, usize>::new());
        let mut send = |lines: &[Line]| {
            let Some(records) = way.send(lines)? else {
                *outcomes.entry("confirmed by the broker".into()).or_default() += lines.len();
                return Ok(());
            };
            match (self.server.json, &self.input) {
                (true, _) => show::json_lines(&records)?,
                (false, None) => show::lines(records.iter().map(in_words))?,
                (false, Some(_)) => records.iter().for_each(|it| *outcomes.entry(it.text("outcome")).or_default() += 1),
            }
            Ok(())
        };
        let sent = match &self.input {
            Some(path) => read_batches(path, &mut send),
            None => {
                let step = Step { message: self.name.as_deref().unwrap_or_default(), fields: &self.fields };
                let text = serde_json::to_string(&step).into_diagnostic()?;
                let input = message_step(&text).map_err(|problem| miette!(problem))?;
                send(&[(text, input)])
            }
        };
        match self.server.json {
            true if outcomes.is_empty() => {}
            true => show::json_lines(&[serde_json::json!({"confirmed": outcomes.values().sum::<usize>()})])?,
            false => show::lines(outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")))?,
        }
        if let Way::Amqp(runtime, client) = way {
            // All that was sent is confirmed, so nothing is lost if this fails.
            let _ = runtime.block_on(client.close());
        }
        sent
    }

    fn way(&self) -> Result<Way<'_>> {
        let Some(url) = &self.amqp else { return Ok(Way::Http(&self.server)) };
        let address = Address::parse(url).map_err(|problem| miette!(problem))?;
        let names = Names::new(&self.namespace).map_err(|problem| miette!(problem))?;
        let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
        let client = runtime.block_on(Client::connect(&address, names))?;
        Ok(Way::Amqp(runtime, Box::new(client)))
    }
}

impl Way<'_> {
    /// The records, which a broker cannot give.
    fn send(&self, lines: &[Line]) -> Result<Option<Vec<Item>>> {
        match self {
            Self::Http(server) => {
                let steps: Vec<&str> = lines.iter().map(|(text, _)| text.as_str()).collect();
                server
                    .send(Method::POST, &Route::new(&["messages"]), &format!("[{}]", steps.join(",")))?
                    .parse()
                    .map(Some)
            }
            Self::Amqp(runtime, client) => {
                let messages = lines.iter().filter_map(|(_, input)| input.outside_message().map(AsRef::as_ref));
                Ok(runtime.block_on(client.publish(messages)).map(|()| None)?)
            }
        }
    }
}

/// Sends all that comes before a bad line, so that the error says exactly where to go on.
fn read_batches(path: &Path, send: &mut dyn FnMut(&[Line]) -> Result<()>) -> Result<()> {
    let name = path.display();
    let (source, size): (Box<dyn Read>, _) = match path.to_str() {
        Some("-") => (Box::new(io::stdin().lock()), None),
        _ => {
            let file = File::open(path).into_diagnostic().wrap_err_with(|| format!("{name} cannot be read"))?;
            let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
            (Box::new(file), size)
        }
    };
    let progress = show::progress(size);
    let source = if size.is_some() { Box::new(progress.wrap_read(source)) } else { source };
    let mut lines = Lines::new(source, MOST_LINE_BYTES);
    let (mut batch, mut bytes, mut published, mut last) = (Vec::new(), 0, 0, 0);
    loop {
        let read = lines.next().map(|(number, text)| {
            let line = text.and_then(|text| message_step(&text).map(|input| (text, input)));
            let line = line.map_err(|problem| format!("{name}:{number}: {problem}"))?;
            (bytes, last) = (bytes + line.0.len(), number);
            batch.push(line);
            Ok::<_, String>(())
        });
        // A pipe may now stay silent for long, and what has come must not wait for it.
        let is_dry = size.is_none() && lines.is_dry();
        if !batch.is_empty()
            && (read != Some(Ok(())) || is_dry || batch.len() >= BATCH_MESSAGES || bytes >= BATCH_BYTES)
        {
            match progress.suspend(|| send(&batch)) {
                Err(error) if error.is::<show::ReaderGone>() => {
                    bail!("the output was closed after line {last} of {name}");
                }
                sent => sent.wrap_err_with(|| format!("{name} is published only up to line {published}"))?,
            }
            progress.inc(if size.is_none() { batch.len() as u64 } else { 0 });
            (batch, bytes, published) = (Vec::new(), 0, last);
        }
        match read {
            None => return Ok(()),
            Some(Ok(())) => {}
            Some(Err(problem)) => return Err(miette!(help = "the lines before it are published", "{problem}")),
        }
    }
}

/// A `message` record.
pub fn in_words(record: &Item) -> String {
    let more = |field, before, after| {
        Some(record.text(field)).filter(|it| !it.is_empty()).map(|it| format!("{before}{it}{after}"))
    };
    let (name, number, outcome) = (record.text("name"), record.text("number"), record.text("outcome"));
    let why: String = [more("reason", " (", ")"), more("detail", ": ", "")].into_iter().flatten().collect();
    format!("{name} (#{number}) is {outcome}{why}")
}

/// Publishes a message as a request, and prints its reply.
#[derive(clap::Args)]
pub struct Request {
    /// The message's name.
    name: String,
    #[command(flatten)]
    fields: Fields,
    /// How long to wait for the reply, up to 60.
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    wait: u32,
    #[command(flatten)]
    server: Server,
}

impl Request {
    pub fn run(self) -> Result<()> {
        let step = Step { message: &self.name, fields: &self.fields };
        let exchange: Item = self.server.post(&Route::new(&["requests"]).with("wait", self.wait), &step)?.parse()?;
        let reply: Option<Item> = exchange.get("reply");
        if self.server.json {
            show::json_lines(&[&exchange])?;
        } else {
            let told = reply.iter().map(|reply| format!("{} {}", reply.text("name"), reply.text("payload")));
            show::lines([in_words(&exchange.get("request"))].into_iter().chain(told))?;
        }
        if reply.is_none() {
            let help = format!("`correlay sent --reply-to {}` shows one that comes later", exchange.text("reply_to"));
            bail!(help = help, "no reply has come");
        }
        Ok(())
    }
}
