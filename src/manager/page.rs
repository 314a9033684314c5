//! Lists come in pages. Each is a walk along an index from where the last page ended, in all partitions at once.

use super::{Error, Manager, Result};
use crate::{Millis, inspect, partition::Turn, store::Entry};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// How many entries a page examines before it ends early, if a filter lets few of them through.
const MOST_EXAMINED: usize = 5000;

/// Which page of a list is wanted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<Cursor>,
    pub limit: Option<usize>,
}

impl Paging {
    pub const DEFAULT_LIMIT: usize = 100;
    pub const MAX_LIMIT: usize = 1000;

    pub fn first(limit: usize) -> Self {
        Self { after: None, limit: Some(limit) }
    }

    pub(super) fn checked_limit(&self) -> Result<usize> {
        match self.limit.unwrap_or(Self::DEFAULT_LIMIT) {
            limit @ 1..=Self::MAX_LIMIT => Ok(limit),
            limit => Err(Error::Invalid(format!("`limit` is {limit}, and must be from 1 to {}", Self::MAX_LIMIT))),
        }
    }
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// `None` on the last page. A page with a `next` may be short, or even empty.
    pub next: Option<Cursor>,
}

/// A place in a list. As text it is safe in a URL.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Cursor(pub(super) Entry);

impl Cursor {
    /// In a list of instances or messages, the id at which it stands.
    pub fn number(self) -> u64 {
        self.0.0
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Entry(first, 0, 0) => write!(f, "{first}"),
            Entry(first, second, third) => write!(f, "{first}-{second}-{third}"),
        }
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match numbers_in(text).as_deref() {
            Some(&[first]) => Ok(Self(Entry(first, 0, 0))),
            Some(&[first, second, third]) => Ok(Self(Entry(first, second, third))),
            _ => {
                Err(Error::Invalid(format!("{text:?} is no place in a list; give what the page before named as next")))
            }
        }
    }
}

/// The numbers in `1-2-3`, unless one is too large: Redis keeps some of them as doubles.
pub(super) fn numbers_in(text: &str) -> Option<Vec<u64>> {
    text.split('-').map(|part| part.parse().ok().filter(|number| *number < 1 << 53)).collect()
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// A moment, which prints and serialises as RFC 3339 text in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, utoipa::ToSchema)]
#[schema(value_type = String, examples("2030-01-31T09:00:00Z"))]
pub struct Moment(pub Millis);

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&inspect::moment(self.0))
    }
}

impl Serialize for Moment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Entries of an index in the list's order, each with its item unless a filter refused it or it has just gone.
pub(super) type Stretch<T> = Vec<(Entry, Option<T>)>;

impl Manager {
    /// A page of an ascending list. `read` gives a partition's next so many entries after a place.
    pub(super) fn page<T>(
        &self,
        paging: Paging,
        read: impl Fn(&mut Turn, Option<Entry>, usize) -> Stretch<T>,
    ) -> Result<Page<T>> {
        self.page_by(paging, Entry::cmp, read)
    }

    pub(super) fn page_by<T>(
        &self,
        paging: Paging,
        order: impl Fn(&Entry, &Entry) -> std::cmp::Ordering,
        read: impl Fn(&mut Turn, Option<Entry>, usize) -> Stretch<T>,
    ) -> Result<Page<T>> {
        let limit = paging.checked_limit()?;
        let (mut items, mut after, mut examined, mut count) = (Vec::new(), paging.after.map(|at| at.0), 0, limit + 1);
        while examined < MOST_EXAMINED {
            let mut stretch: Stretch<T> =
                self.look_at_all(|turn| read(turn, after, count))?.into_iter().flatten().collect();
            stretch.sort_by(|a, b| order(&a.0, &b.0));
            // Only so far is it sure that no partition has entries in between.
            let is_last = stretch.len() < count;
            stretch.truncate(count);
            for (entry, item) in stretch {
                if item.is_some() && items.len() == limit {
                    return Ok(Page { items, next: after.map(Cursor) });
                }
                items.extend(item);
                after = Some(entry);
            }
            if is_last {
                return Ok(Page { items, next: None });
            }
            examined += count;
            count = (count * 4).min(Paging::MAX_LIMIT);
        }
        Ok(Page { items, next: after.map(Cursor) })
    }
}

/// Ids as entries of a list that is in their order.
pub(super) fn numbered(id: u64) -> Entry {
    Entry(id, 0, 0)
}
