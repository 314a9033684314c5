//! Times of day, alone and with a date.

use std::fmt;

use super::{Date, DaysAndTime, NANOS_PER_SECOND, Reader, SECONDS_PER_DAY, Zone, write_fraction};

/// A time of day, with or without a zone. `==` is FEEL's `is`: the same fields and the same zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    /// Seconds since midnight.
    pub(crate) second: u32,
    pub(crate) nano: u32,
    pub(crate) zone: Zone,
}

/// A date and a time of day, with or without a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateTime {
    pub(crate) date: Date,
    second: u32,
    nano: u32,
    zone: Zone,
    /// Whether this is the second time that its named zone shows this hour, after the clocks went back.
    repeated: bool,
}

/// A time with a named zone and no date takes the zone's offset on this day, 2025-01-01.
const REFERENCE_DAY: i64 = 20_089;

impl Time {
    pub(crate) fn new(hour: i64, minute: i64, nanos: i128, zone: Zone) -> Option<Self> {
        let valid = (0..24).contains(&hour) && (0..60).contains(&minute) && (0..60 * NANOS_PER_SECOND).contains(&nanos);
        valid.then(|| Self {
            second: (hour * 3600 + minute * 60) as u32 + (nanos / NANOS_PER_SECOND) as u32,
            nano: (nanos % NANOS_PER_SECOND) as u32,
            zone,
        })
    }

    pub(crate) fn midnight(zone: Zone) -> Self {
        Self { second: 0, nano: 0, zone }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Some(Self::read(text.trim_prefix('T'))?.0)
    }

    /// Also says whether the text was `24:00:00`, the midnight that ends a day.
    fn read(text: &str) -> Option<(Self, bool)> {
        let mut reader = Reader(text);
        let (hour, minute) = (reader.two_digits()?, reader.part(':')?);
        // DMN demands the seconds, but ISO 8601 and Camunda do not.
        let has_seconds = reader.0.starts_with(':');
        let second = if has_seconds { reader.part(':')? } else { 0 };
        let nano = match has_seconds.then(|| reader.take('.')).flatten() {
            Some(()) => reader.0.starts_with(|c: char| c.is_ascii_digit()).then(|| reader.nanos())?,
            None => 0,
        };
        let zone = Zone::parse(reader.0)?;
        match (hour, minute, second, nano) {
            (24, 0, 0, 0) => Some((Self::midnight(zone), true)),
            (..24, ..60, ..60, _) => {
                let second = u32::from(hour) * 3600 + u32::from(minute) * 60 + u32::from(second);
                Some((Self { second, nano, zone }, false))
            }
            _ => None,
        }
    }

    pub(crate) fn offset(self) -> Option<i32> {
        self.zone.offset_at_local(REFERENCE_DAY * SECONDS_PER_DAY)
    }

    /// Nanoseconds since midnight UTC, or since the local midnight, and whether there is a zone.
    pub(crate) fn position(self) -> (i128, bool) {
        position(self.second.into(), self.nano, self.offset())
    }

    /// Wraps around midnight.
    pub(crate) fn plus(self, duration: DaysAndTime) -> Self {
        let nanos = position(self.second.into(), self.nano, None).0 + duration.nanos();
        let nanos = nanos.rem_euclid(i128::from(SECONDS_PER_DAY) * NANOS_PER_SECOND);
        Self { second: (nanos / NANOS_PER_SECOND) as u32, nano: (nanos % NANOS_PER_SECOND) as u32, ..self }
    }
}

#[inline]
fn position(local: i64, nano: u32, offset: Option<i32>) -> (i128, bool) {
    (i128::from(local - i64::from(offset.unwrap_or(0))) * NANOS_PER_SECOND + i128::from(nano), offset.is_some())
}

impl DateTime {
    pub(crate) fn new(date: Date, time: Time) -> Self {
        Self { date, second: time.second, nano: time.nano, zone: time.zone, repeated: false }
    }

    /// A date counts as its first moment in UTC.
    pub(crate) fn start_of(date: Date) -> Self {
        Self::new(date, Time::midnight(Zone::UTC))
    }

    /// Reads ISO 8601 text, with `@Europe/Paris` or `+02:00[Europe/Paris]` for a named zone. A date is its midnight.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((fixed, name)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) {
            return Self::parse(fixed)?.in_zone(Zone::named(name)?);
        }
        let mut reader = Reader(text);
        let date = Date::read(&mut reader)?;
        if reader.0.is_empty() {
            return Some(Self::new(date, Time::midnight(Zone::Local)));
        }
        reader.take('T')?;
        let (time, next_day) = Time::read(reader.0)?;
        Some(Self::new(if next_day { Date::from_days(date.days() + 1)? } else { date }, time))
    }

    /// The instant, in nanoseconds since 1970, on the clocks of `zone`.
    pub(crate) fn at_instant(nanos: i128, zone: Zone) -> Option<Self> {
        let instant = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND)).ok()?;
        let offset = zone.offset_at_instant(instant);
        let local = instant.checked_add(offset.into())?;
        Some(Self {
            date: Date::from_days(local.div_euclid(SECONDS_PER_DAY))?,
            second: local.rem_euclid(SECONDS_PER_DAY) as u32,
            nano: nanos.rem_euclid(NANOS_PER_SECOND) as u32,
            zone,
            repeated: zone.offset_at_local(local).is_some_and(|first| first != offset),
        })
    }

    pub(crate) fn time(self) -> Time {
        Time { second: self.second, nano: self.nano, zone: self.zone }
    }

    fn local_seconds(self) -> i64 {
        self.date.days() * SECONDS_PER_DAY + i64::from(self.second)
    }

    pub(crate) fn offset(self) -> Option<i32> {
        let later = if self.repeated { SECONDS_PER_DAY } else { 0 };
        self.zone.offset_at_local(self.local_seconds() + later)
    }

    /// Nanoseconds since 1970, in UTC or on the local clock, and whether there is a zone.
    pub(crate) fn position(self) -> (i128, bool) {
        position(self.local_seconds(), self.nano, self.offset())
    }

    pub(crate) fn plus(self, duration: DaysAndTime) -> Option<Self> {
        Self::at_instant(self.position().0 + duration.nanos(), self.zone)
    }

    pub(crate) fn plus_months(self, months: i64) -> Option<Self> {
        Some(Self::new(self.date.plus_months(months)?, self.time()))
    }

    /// The same instant in another zone. A value without a zone keeps its clock time.
    pub(crate) fn in_zone(self, zone: Zone) -> Option<Self> {
        match self.position() {
            (nanos, true) => Self::at_instant(nanos, zone),
            (_, false) => Some(Self { zone, ..self }),
        }
    }

    /// With a named zone replaced by its offset, since ISO 8601 has no zone names.
    pub(crate) fn with_fixed_offset(self) -> Self {
        Self { zone: self.offset().map_or(Zone::Local, Zone::Offset), repeated: false, ..self }
    }

    /// The instant, if jiff can hold it. A value without a zone is read as UTC.
    pub fn to_timestamp(self) -> Option<jiff::Timestamp> {
        let nanos = self.position().0;
        let second = nanos.div_euclid(NANOS_PER_SECOND).try_into().ok()?;
        jiff::Timestamp::new(second, nanos.rem_euclid(NANOS_PER_SECOND) as i32).ok()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:02}:{:02}:{:02}", self.second / 3600, self.second / 60 % 60, self.second % 60)?;
        write_fraction(f, self.nano)?;
        self.zone.fmt(f)
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}T{}", self.date, self.time())
    }
}
