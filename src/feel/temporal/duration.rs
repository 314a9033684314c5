//! The two kinds of duration, which never mix because a month has no fixed length.

use std::fmt;

use jiff::SignedDuration;

use super::{NANOS_PER_SECOND, Reader, SECONDS_PER_DAY, write_fraction};

/// An exact length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DaysAndTime(pub SignedDuration);

/// A count of months.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct YearsAndMonths(pub i64);

/// Reads the sign and the `P`.
fn open(text: &str) -> Option<(i64, Reader<'_>)> {
    let mut reader = Reader(text);
    let sign = if reader.take('-').is_some() { -1 } else { 1 };
    reader.take('P')?;
    (!reader.0.is_empty()).then_some((sign, reader))
}

/// Adds up the amounts of those `units` that come next, in their order. None on overflow.
fn amounts(reader: &mut Reader, units: &[(char, i64)]) -> Option<i64> {
    let mut total = 0i64;
    for &(letter, size) in units {
        let mut ahead = Reader(reader.0);
        if let (Ok(count), Some(())) = (ahead.digits().parse::<i64>(), ahead.take(letter)) {
            total = total.checked_add(count.checked_mul(size)?)?;
            reader.0 = ahead.0;
        }
    }
    Some(total)
}

impl DaysAndTime {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (sign, mut reader) = open(text)?;
        let days = amounts(&mut reader, &[('W', 7 * SECONDS_PER_DAY), ('D', SECONDS_PER_DAY)])?;
        let mut nanos = i128::from(days) * NANOS_PER_SECOND;
        if !reader.0.is_empty() {
            reader.take('T').filter(|()| !reader.0.is_empty())?;
            nanos += i128::from(amounts(&mut reader, &[('H', 3600), ('M', 60)])?) * NANOS_PER_SECOND;
        }
        if !reader.0.is_empty() {
            nanos += i128::from(reader.digits().parse::<i64>().ok()?) * NANOS_PER_SECOND;
            nanos += reader.take('.').map_or(0, |()| reader.nanos().into());
            reader.take('S').filter(|()| reader.0.is_empty())?;
        }
        Self::from_nanos(i128::from(sign) * nanos)
    }

    #[inline]
    pub(crate) fn from_nanos(nanos: i128) -> Option<Self> {
        // Division of an `i128` is slow, and 292 years fit an `i64`.
        if let Ok(nanos) = i64::try_from(nanos) {
            return Some(Self(SignedDuration::from_nanos(nanos)));
        }
        let seconds = i64::try_from(nanos / NANOS_PER_SECOND).ok()?;
        Some(Self(SignedDuration::new(seconds, (nanos % NANOS_PER_SECOND) as i32)))
    }

    pub(crate) fn nanos(self) -> i128 {
        self.0.as_nanos()
    }
}

impl YearsAndMonths {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (sign, mut reader) = open(text)?;
        let months = amounts(&mut reader, &[('Y', 12), ('M', 1)])?;
        reader.0.is_empty().then_some(Self(sign * months))
    }
}

fn write_amount(f: &mut fmt::Formatter<'_>, count: u64, letter: char) -> fmt::Result {
    if count == 0 { Ok(()) } else { write!(f, "{count}{letter}") }
}

impl fmt::Display for DaysAndTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, nanos) = (self.0.as_secs().unsigned_abs(), self.0.subsec_nanos().unsigned_abs());
        let (days, seconds) = (seconds / SECONDS_PER_DAY as u64, seconds % SECONDS_PER_DAY as u64);
        f.write_str(if self.0.is_negative() { "-P" } else { "P" })?;
        write_amount(f, days, 'D')?;
        if days > 0 && seconds == 0 && nanos == 0 {
            return Ok(());
        }
        f.write_str("T")?;
        write_amount(f, seconds / 3600, 'H')?;
        write_amount(f, seconds / 60 % 60, 'M')?;
        if seconds > 0 && seconds % 60 == 0 && nanos == 0 {
            return Ok(());
        }
        write!(f, "{}", seconds % 60)?;
        write_fraction(f, nanos)?;
        f.write_str("S")
    }
}

impl fmt::Display for YearsAndMonths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0 < 0 { "-P" } else { "P" })?;
        write_amount(f, self.0.unsigned_abs() / 12, 'Y')?;
        if self.0 == 0 { f.write_str("0M") } else { write_amount(f, self.0.unsigned_abs() % 12, 'M') }
    }
}
