//! What became of messages: the journal, the buffer, and the answer to "why?".

use super::{Cursor, Error, Manager, Moment, Page, Paging, Result, page::numbered};
use crate::{
    correlate::{Evidence, buffer::Buffered},
    feel::{Json, Text},
    inspect::{self, MessageAccount, TagAccount},
    message::{Message, Outcome},
    partition::{Input, MessageRecord, Turn},
    state::names,
    store::{Entry, JournalEntry},
};
use serde::Serialize;
use utoipa::ToSchema;

/// A list leaves out a body that is larger than this.
const LISTED_BODY_BYTES: usize = 4096;

/// A message that the store keeps.
#[derive(Debug, Serialize, ToSchema)]
pub struct MessageView {
    /// The internal id.
    pub number: u64,
    pub id: Option<String>,
    pub name: String,
    pub key: Option<String>,
    /// The size of the body. A list leaves out `payload`, `body` and `headers` past 4 KiB.
    pub bytes: usize,
    #[schema(value_type = Value)]
    pub payload: Option<Json>,
    /// The body as it was sent, unless it is just the payload.
    pub body: Option<String>,
    #[schema(value_type = Value)]
    pub headers: Option<Json>,
}

/// A message that waits for its instance.
#[derive(Debug, Serialize, ToSchema)]
pub struct BufferedView {
    #[serde(flatten)]
    pub message: MessageView,
    pub arrived: Moment,
    /// When its TTL ends for the last of the processes.
    pub expires: Moment,
    /// The processes that it waits for.
    pub processes: Vec<String>,
    /// The tags that it seeks.
    pub tags: Vec<String>,
}

/// An entry of the journal. A message has one for its arrival, and one for each later change.
#[derive(Debug, Serialize, ToSchema)]
pub struct JournalLine {
    #[serde(flatten)]
    pub record: MessageRecord,
    pub at: Moment,
    /// One of our own processes threw it.
    pub thrown: bool,
}

impl MessageView {
    pub(super) fn of(number: u64, message: &Message, whole: bool) -> Self {
        let (bytes, text) = (message.body().len(), |text: &Option<Text>| text.as_ref().map(Text::to_string));
        let fits = |bytes: usize| whole || bytes <= LISTED_BODY_BYTES;
        Self {
            number,
            id: text(&message.id),
            name: message.name.to_string(),
            key: text(&message.key),
            bytes,
            payload: fits(bytes).then(|| message.payload.clone()),
            body: message
                .original
                .body
                .as_ref()
                .filter(|_| fits(bytes))
                .map(|body| String::from_utf8_lossy(body).into()),
            headers: message.headers.clone().filter(|headers| fits(headers.as_str().len())),
        }
    }
}

impl BufferedView {
    /// One for each number, unless that message has left the buffer.
    pub(super) fn load_all(turn: &mut Turn, numbers: &[u64]) -> Vec<Option<Self>> {
        turn.state.store.preload(numbers.iter().copied().map(names::buffered));
        numbers.iter().map(|number| Self::load(turn, *number, false)).collect()
    }

    fn load(turn: &mut Turn, number: u64, whole: bool) -> Option<Self> {
        let held = Buffered::load(&mut turn.state, number)?;
        let screening = held.screen(&mut turn.state, &turn.catalog.directory);
        let tags: indexmap::IndexSet<_> = screening.verdicts.iter().flat_map(|verdict| verdict.tags()).collect();
        let process = |position| turn.catalog.versions.each_newest().nth(position).map(|it| it.process.id.to_string());
        Some(Self {
            message: MessageView::of(number, &held.message, whole),
            arrived: Moment(held.arrived),
            expires: Moment(held.holders.iter().map(|holder| holder.expires).max()?),
            processes: held.holders.iter().filter_map(|holder| process(holder.process)).collect(),
            tags: tags.into_iter().map(Text::to_string).collect(),
        })
    }
}

impl JournalLine {
    pub(super) fn of(JournalEntry { number, id, name, outcome, evidence }: JournalEntry) -> Self {
        let Evidence { at, of, thrown, reason, detail, .. } = serde_json::from_slice(&evidence).unwrap_or_default();
        let (number, id) = (of.unwrap_or(number), Some(id).filter(|id| !id.is_empty()));
        Self { record: MessageRecord { number, id, name, outcome, reason, detail }, at: Moment(at), thrown }
    }
}

/// All the accounts of the messages with this id, oldest first. `seek` gives a page of [`Manager::seek_message`],
/// however it comes by it.
pub fn seek_to_the_end<T, E: From<Error>>(
    id: &str,
    seek: impl Fn(Option<Cursor>) -> std::result::Result<Page<T>, E>,
) -> std::result::Result<Vec<T>, E> {
    let Page { items: mut accounts, mut next } = seek(None)?;
    while next.is_some() {
        let older = seek(next)?;
        accounts.splice(..0, older.items);
        next = older.next;
    }
    if accounts.is_empty() { Err(Error::unknown_message(id).into()) } else { Ok(accounts) }
}

impl Manager {
    /// The most journal entries that one search reads.
    pub const JOURNAL_STRETCH: usize = 20_000;

    /// Newest first.
    pub fn journal(&self, outcome: Option<Outcome>, name: Option<&str>, paging: Paging) -> Result<Page<JournalLine>> {
        let passes = |entry: &JournalEntry| {
            outcome.is_none_or(|wanted| wanted == entry.outcome) && name.is_none_or(|wanted| wanted == entry.name)
        };
        self.page_by(
            paging,
            |a, b| b.cmp(a),
            |turn, after, count| {
                let from = after.map_or(turn.state.totals.messages, |entry| entry.0.saturating_sub(1));
                let entries = turn.state.store.journal(from, count).into_iter();
                entries.map(|entry| (numbered(entry.number), passes(&entry).then(|| JournalLine::of(entry)))).collect()
            },
        )
    }

    /// The next to expire first; with a `tag`, the oldest that seek it.
    pub fn buffer(&self, tag: Option<&str>, paging: Paging) -> Result<Page<BufferedView>> {
        self.page(paging, |turn, after, count| {
            let (entries, numbers): (Vec<_>, Vec<_>) = match tag {
                Some(tag) => {
                    let from = after.map_or(0, |entry| entry.0 + 1);
                    let numbers =
                        inspect::buffered_with_tags(&mut turn.state, &turn.catalog, &[tag.into()], from, count);
                    numbers.into_iter().map(|number| (numbered(number), number)).unzip()
                }
                None => turn.state.store.entries(&names::EXPIRY, after, count).into_iter().map(|at| (at, at.1)).unzip(),
            };
            entries.into_iter().zip(BufferedView::load_all(turn, &numbers)).collect()
        })
    }

    /// One buffered message, whole, by its internal id.
    pub fn buffered_message(&self, number: u64) -> Result<BufferedView> {
        let found = self
            .holder(names::buffered, number)?
            .look(&self.0.settings, |turn| BufferedView::load(turn, number, true))?;
        found.ok_or_else(|| Error::NotFound(format!("message #{number} is not in the buffer")))
    }

    /// All that is known of the messages with this id, oldest first, if an index leads to them: by a duplicate mark,
    /// or by the internal id in the form `#12`.
    pub fn why_message(&self, id: &str) -> Result<Vec<MessageAccount>> {
        if id.is_empty() {
            return Err(Error::Invalid(
                "the id is empty; name a message that has none by its number, as in #12".into(),
            ));
        }
        let found = self.look_at_all(|turn| inspect::why_message(&mut turn.state, &turn.catalog, id))?;
        let mut accounts: Vec<MessageAccount> = found.into_iter().flatten().collect();
        accounts.sort_by_key(MessageAccount::arrival);
        if accounts.is_empty() { Err(Error::unknown_message(id)) } else { Ok(accounts) }
    }

    /// As [`Self::why_message`]; but where no index leads to the id, each page searches a further stretch of the
    /// journals, one partition after the other and from their newest entries down.
    pub fn seek_message(&self, id: &str, after: Option<Cursor>) -> Result<Page<MessageAccount>> {
        if after.is_none() {
            match self.why_message(id) {
                Err(Error::NotFound(_)) if inspect::internal_id(id).is_none() => {}
                found => return found.map(|items| Page { items, next: None }),
            }
        }
        let (mut from, first) = after.map_or((None, 0), |Cursor(at)| (Some(at.0), at.1 as usize));
        let (mut page, mut budget) = (Page { items: Vec::new(), next: None }, Self::JOURNAL_STRETCH);
        for (partition, shard) in self.0.shards.iter().enumerate().skip(first) {
            let next = shard.look(&self.0.settings, |Turn { state, catalog, .. }| {
                let (numbers, next) = inspect::seek(state, id, from.unwrap_or(state.totals.messages), &mut budget);
                page.items.extend(numbers.into_iter().rev().filter_map(|it| inspect::why_number(state, catalog, it)));
                next
            })?;
            (page.next, from) = (next.map(|entry| Cursor(Entry(entry, partition as u64, 0))), None);
            if page.next.is_some() {
                break;
            }
        }
        page.items.sort_by_key(MessageAccount::arrival);
        let is_unknown = after.is_none() && page.next.is_none() && page.items.is_empty();
        if is_unknown { Err(Error::unknown_message(id)) } else { Ok(page) }
    }

    /// Who carries a tag and where they wait, and the buffered messages that seek it.
    pub fn why_tag(&self, tag: &str) -> Result<TagAccount> {
        let mut all = TagAccount { tag: tag.into(), ..TagAccount::default() };
        for part in self.look_at_all(|turn| inspect::why_tag(&mut turn.state, &turn.catalog, tag))? {
            all.carriers.extend(part.carriers);
            all.more_carriers |= part.more_carriers;
            all.more_buffered |= part.more_buffered;
            all.finished.extend(part.finished);
            all.buffered.extend(part.buffered);
            all.dead.extend(part.dead);
        }
        Ok(TagAccount { lines: all.tell(), ..all })
    }

    /// What a message would do if it came now. Nothing is changed.
    pub fn dry_run(&self, input: &Input) -> Result<MessageAccount> {
        let try_in = |(partition, input): (usize, Input)| {
            self.0.shards[partition].look(&self.0.settings, |turn| inspect::why_dry_run(turn, &input))
        };
        let accounts =
            self.destinations(&*self.catalog()?, input)?.into_iter().map(try_in).collect::<Result<Vec<_>>>()?;
        let account = accounts.into_iter().min_by_key(|account| account.as_ref().map(|it| it.outcome)).flatten();
        let most = self.0.settings.slice;
        account.ok_or_else(|| {
            Error::Refused(format!("it would reach more than {most} waits, which is where a dry run stops"))
        })
    }
}
