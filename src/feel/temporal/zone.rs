//! Offsets and named time zones. Zones come from the bundled database, so every machine gives the same answer.

use std::{
    fmt,
    sync::{LazyLock, OnceLock},
};

use jiff::{
    Timestamp,
    tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase},
};

use super::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    /// No zone was given.
    Local,
    /// Seconds east of UTC.
    Offset(i32),
    /// A place in `ZONES`.
    Named(u16),
}

const MAX_OFFSET: i64 = 18 * 3600;

/// Every name, sorted, with its rules once they are needed.
static ZONES: LazyLock<Vec<(String, OnceLock<TimeZone>)>> = LazyLock::new(|| {
    let mut names: Vec<String> = TimeZoneDatabase::bundled().available().map(|name| name.as_str().into()).collect();
    names.sort();
    names.into_iter().map(|name| (name, OnceLock::new())).collect()
});

impl Zone {
    pub(crate) const UTC: Self = Self::Offset(0);

    pub(crate) fn from_offset(seconds: i64) -> Option<Self> {
        (-MAX_OFFSET..=MAX_OFFSET).contains(&seconds).then_some(Self::Offset(seconds as i32))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        ZONES.binary_search_by(|(known, _)| known.as_str().cmp(name)).ok().map(|at| Self::Named(at as u16))
    }

    /// Reads what follows a time: nothing, `Z`, an offset, or `@` and a name.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let sign = match text.as_bytes() {
            [] => return Some(Self::Local),
            [b'Z' | b'z'] => return Some(Self::UTC),
            [b'@', ..] => return Self::named(&text[1..]),
            [b'+', ..] => 1,
            [b'-', ..] => -1,
            _ => return None,
        };
        let mut reader = Reader(&text[1..]);
        let (hours, minutes) = (reader.two_digits()?, reader.part(':')?);
        let seconds = if reader.0.is_empty() { 0 } else { reader.part(':')? };
        let total = i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds);
        Self::from_offset(sign * total).filter(|_| minutes < 60 && seconds < 60 && reader.0.is_empty())
    }

    pub(crate) fn name(self) -> Option<&'static str> {
        match self {
            Self::Named(at) => Some(&ZONES[usize::from(at)].0),
            _ => None,
        }
    }

    /// The offset when the wall clock shows `local` seconds since 1970. In a gap or a fold, the offset before it.
    #[inline]
    pub(super) fn offset_at_local(self, local: i64) -> Option<i32> {
        match self {
            Self::Local => None,
            Self::Offset(seconds) => Some(seconds),
            Self::Named(at) => {
                match rules(at).to_ambiguous_timestamp(TimeZone::UTC.to_datetime(near(local))).offset() {
                    AmbiguousOffset::Unambiguous { offset }
                    | AmbiguousOffset::Gap { before: offset, .. }
                    | AmbiguousOffset::Fold { before: offset, .. } => Some(offset.seconds()),
                }
            }
        }
    }

    /// The offset at an instant, in seconds since 1970.
    pub(super) fn offset_at_instant(self, instant: i64) -> i32 {
        match self {
            Self::Local => 0,
            Self::Offset(seconds) => seconds,
            Self::Named(at) => rules(at).to_offset(near(instant)).seconds(),
        }
    }
}

fn rules(at: u16) -> &'static TimeZone {
    let (name, rules) = &ZONES[usize::from(at)];
    rules.get_or_init(|| TimeZoneDatabase::bundled().get(name).unwrap_or(TimeZone::UTC))
}

/// The nearest instant that jiff can hold.
fn near(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Local => Ok(()),
            Self::Offset(0) => f.write_str("Z"),
            Self::Offset(seconds) => {
                let (sign, size) = (if seconds < 0 { '-' } else { '+' }, seconds.abs());
                write!(f, "{sign}{:02}:{:02}", size / 3600, size / 60 % 60)?;
                if size % 60 == 0 { Ok(()) } else { write!(f, ":{:02}", size % 60) }
            }
            Self::Named(_) => write!(f, "@{}", self.name().unwrap_or_default()),
        }
    }
}
