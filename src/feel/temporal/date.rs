//! Days of the proleptic Gregorian calendar.

use std::fmt;

use super::Reader;

/// A day of the calendar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date {
    pub(crate) year: i32,
    pub(crate) month: u8,
    pub(crate) day: u8,
}

const MAX_YEAR: u64 = 999_999_999;
/// The calendar repeats, weekdays included, every 400 years.
const CYCLE_YEARS: i64 = 400;
const CYCLE_DAYS: i64 = 146_097;
/// Days from 0000-03-01 to 1970-01-01. A year counted from March has its leap day last.
const EPOCH_SHIFT: i64 = 719_468;

impl Date {
    pub(crate) fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        let valid = year.unsigned_abs() <= MAX_YEAR && (1..=12).contains(&month);
        (valid && (1..=month_length(year, month)).contains(&day)).then_some(Self {
            year: year as i32,
            month: month as u8,
            day: day as u8,
        })
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut reader = Reader(text);
        Self::read(&mut reader).filter(|_| reader.0.is_empty())
    }

    pub(super) fn read(reader: &mut Reader) -> Option<Self> {
        let sign = if reader.take('-').is_some() { -1 } else { 1 };
        let digits = reader.digits();
        if digits.len() < 4 || (digits.len() > 4 && digits.starts_with('0')) {
            return None;
        }
        let year: i64 = digits.parse().ok()?;
        Self::new(sign * year, reader.part('-')?.into(), reader.part('-')?.into())
    }

    /// Days since 1970-01-01.
    pub(crate) fn days(self) -> i64 {
        let year = i64::from(self.year) - i64::from(self.month <= 2);
        let (cycle, year) = (year.div_euclid(CYCLE_YEARS), year.rem_euclid(CYCLE_YEARS));
        let in_year = days_before_month((i64::from(self.month) + 9) % 12) + i64::from(self.day) - 1;
        cycle * CYCLE_DAYS + days_before_year(year) + in_year - EPOCH_SHIFT
    }

    pub(crate) fn from_days(days: i64) -> Option<Self> {
        let days = days.checked_add(EPOCH_SHIFT)?;
        let (cycle, day) = (days.div_euclid(CYCLE_DAYS), days.rem_euclid(CYCLE_DAYS));
        let guess = day / 365;
        let year = if days_before_year(guess) > day { guess - 1 } else { guess };
        let in_year = day - days_before_year(year);
        let month = (5 * in_year + 2) / 153;
        let year = cycle * CYCLE_YEARS + year + i64::from(month >= 10);
        Self::new(year, (month + 2) % 12 + 1, in_year - days_before_month(month) + 1)
    }

    /// Months since the start of year zero.
    fn months(self) -> i64 {
        i64::from(self.year) * 12 + i64::from(self.month) - 1
    }

    /// A day that the new month lacks becomes that month's last.
    pub(crate) fn plus_months(self, months: i64) -> Option<Self> {
        let months = self.months().checked_add(months)?;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
        Self::new(year, month, month_length(year, month).min(self.day.into()))
    }

    /// Whole months, counted towards zero.
    pub(crate) fn months_until(self, other: Self) -> i64 {
        match other.months() - self.months() {
            months if months > 0 && other.day < self.day => months - 1,
            months if months < 0 && other.day > self.day => months + 1,
            months => months,
        }
    }

    pub(crate) fn last_of_month(self) -> Self {
        Self { day: month_length(self.year.into(), self.month.into()) as u8, ..self }
    }

    /// Monday is 1.
    pub(crate) fn weekday(self) -> i64 {
        (self.days() + 3).rem_euclid(7) + 1
    }

    pub(crate) fn day_of_year(self) -> i64 {
        self.days() - Self { month: 1, day: 1, ..self }.days() + 1
    }

    /// The ISO week, which belongs to the year of its Thursday.
    pub(crate) fn week_of_year(self) -> Option<i64> {
        Some((Self::from_days(self.days() + 4 - self.weekday())?.day_of_year() + 6) / 7)
    }
}

fn days_before_year(year_of_cycle: i64) -> i64 {
    year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100 + year_of_cycle / 400
}

fn days_before_month(months_since_march: i64) -> i64 {
    (153 * months_since_march + 2) / 5
}

fn month_length(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.year < 0 { "-" } else { "" };
        write!(f, "{sign}{:04}-{:02}-{:02}", self.year.abs(), self.month, self.day)
    }
}
