//! When a timer is due: durations, dates, repeating intervals and cron.

use super::Timer;
use crate::{
    Millis,
    feel::{Text, Value},
};
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Year},
};
use jiff::{
    Span, Timestamp, ZonedDateTime,
    fmt::temporal::{DateTimeParser, SpanParser},
    tz::{OffsetConflict, TimeZone},
};
use serde::{Deserialize, Serialize};

const DAY: Millis = 86_400_000;

/// A timer's value, understood. It is relative to the moment at which the timer is set, which the caller keeps.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule(Form);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Form {
    After(Period),
    At(Millis),
    Every { period: Period, start: Option<Box<ZonedDateTime>>, times: Option<u64> },
    Cron { pattern: Text, zone: Text },
}

/// Months and days follow the calendar of a time zone; the rest is exact.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Period {
    months: i64,
    days: i64,
    millis: Millis,
}

impl Schedule {
    /// Reads the value that `timer`'s expression gave.
    pub fn parse(timer: &Timer, value: &Value) -> Result<Self, String> {
        let text = value.as_str().map(str::trim);
        let (form, wanted) = match timer {
            Timer::Duration(_) => (
                value.to_span().or_else(|| span(text?)).map(|span| Form::After(span.into())),
                "an ISO 8601 duration, such as PT15M or P7D",
            ),
            Timer::Date(_) => (
                value
                    .to_timestamp()
                    .or_else(|| Some(parse_moment(text?)?.timestamp()))
                    .map(|at| Form::At(at.as_millisecond())),
                "an ISO 8601 date and time, such as 2030-01-31T09:00:00Z",
            ),
            Timer::Cycle(_) => (
                match text {
                    Some(text) if text.starts_with('@') || text.contains(' ') => Some(cron(text)?),
                    Some(text) => repeating(text),
                    None => value.to_span().and_then(|span| every(span, None, None)),
                },
                "a cycle with a period above zero, such as R3/PT10M, R/2030-01-31T09:00:00Z/P1D or the cron text 0 9 * * MON-FRI",
            ),
        };
        form.map(Self).ok_or_else(|| format!("{} is not {wanted}", value.describe()))
    }

    /// When the timer is first due, never before `set_at`. As in Camunda, a date or a cycle's start that has
    /// passed is due at once.
    pub fn first(&self, set_at: Millis) -> Option<Millis> {
        let due = match &self.0 {
            Form::After(period) => period.add_to(&utc(set_at)?, 1)?,
            Form::At(moment) => *moment,
            Form::Every { times: Some(0), .. } => return None,
            Form::Every { start: Some(start), .. } => start.timestamp().as_millisecond(),
            Form::Every { .. } | Form::Cron { .. } => self.next(set_at, set_at)?,
        };
        Some(due.max(set_at))
    }

    /// The first point of a cycle's grid after `now`. Points that were missed are skipped, and count as repetitions.
    pub fn next(&self, set_at: Millis, now: Millis) -> Option<Millis> {
        match &self.0 {
            Form::After(_) | Form::At(_) => None,
            Form::Every { period, start, times } => {
                let (origin, first) = match start {
                    Some(start) => ((**start).clone(), (period.first_after(start, set_at) - 1).max(0)),
                    None => (utc(set_at)?, 1),
                };
                let point = period.first_after(&origin, now).max(first);
                times.is_none_or(|times| point.abs_diff(first) < times).then(|| period.add_to(&origin, point))?
            }
            Form::Cron { pattern, zone } => {
                // Cron counts whole seconds.
                let now = Timestamp::from_second(now.div_euclid(1000)).ok()?.to_zoned_datetime(time_zone(zone)?);
                let next = parse_cron(pattern).ok()?.find_next_occurrence(&now, false).ok()?;
                Some(next.timestamp().as_millisecond())
            }
        }
    }
}

impl From<Span> for Period {
    fn from(span: Span) -> Self {
        let seconds = i64::from(span.get_hours()) * 3600 + span.get_minutes() * 60 + span.get_seconds();
        Self {
            months: i64::from(span.get_years()) * 12 + i64::from(span.get_months()),
            days: i64::from(span.get_weeks()) * 7 + i64::from(span.get_days()),
            millis: seconds * 1000
                + span.get_milliseconds()
                + span.get_microseconds() / 1000
                + span.get_nanoseconds() / 1_000_000,
        }
    }
}

impl Period {
    /// Always counted from the origin, so that a cycle that began on the 31st comes back to it after February.
    fn add_to(self, origin: &ZonedDateTime, times: i64) -> Option<Millis> {
        let calendar = Span::new().try_months(self.months.checked_mul(times)?).ok()?;
        let calendar = calendar.try_days(self.days.checked_mul(times)?).ok()?;
        origin.checked_add(calendar).ok()?.timestamp().as_millisecond().checked_add(self.millis.checked_mul(times)?)
    }

    /// How many periods from `origin` first lead past `moment`.
    fn first_after(self, origin: &ZonedDateTime, moment: Millis) -> i64 {
        let elapsed = moment.saturating_sub(origin.timestamp().as_millisecond());
        let mut count = (elapsed / self.mean_length().max(1) - 2).max(0);
        while self.add_to(origin, count).is_some_and(|point| point <= moment) {
            count += 1;
        }
        count
    }

    fn mean_length(self) -> Millis {
        // 400 years have 4,800 months and 146,097 days.
        self.months * (146_097 * DAY / 4800) + self.days * DAY + self.millis
    }
}

fn span(text: &str) -> Option<Span> {
    SpanParser::new().parse_span(text).ok()
}

fn utc(moment: Millis) -> Option<ZonedDateTime> {
    Some(Timestamp::from_millisecond(moment).ok()?.to_zoned_datetime(TimeZone::UTC))
}

fn time_zone(name: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(name).ok()
}

/// A date and time with an offset, a zone (`[Europe/Berlin]`, or FEEL's `@Europe/Berlin`), both, or neither for UTC.
pub fn parse_moment(text: &str) -> Option<ZonedDateTime> {
    let text = &text.split_once('@').map_or_else(|| text.into(), |(local, zone)| format!("{local}[{zone}]"));
    // Camunda's own example gives Berlin its summer offset in January; there too the offset fixes the instant.
    let parser = DateTimeParser::new().offset_conflict(OffsetConflict::AlwaysOffset);
    if text.ends_with(']') {
        return parser.parse_zoned_datetime(text).ok();
    }
    let zone = parser.parse_pieces(text).ok()?.to_numeric_offset().map_or(TimeZone::UTC, TimeZone::fixed);
    parser.parse_datetime(text.trim_end_matches(['Z', 'z'])).ok()?.to_zoned_datetime(zone).ok()
}

/// `R[times]/[start/]period`, where a zone's name in the start may hold slashes too.
fn repeating(text: &str) -> Option<Form> {
    let (times, rest) = text.strip_prefix(['R', 'r'])?.split_once('/')?;
    let times = if matches!(times, "" | "-1") { None } else { Some(times.parse().ok()?) };
    match rest.rsplit_once('/') {
        Some((start, period)) => every(span(period)?, Some(parse_moment(start)?), times),
        None => every(span(rest)?, None, times),
    }
}

fn every(period: Span, start: Option<ZonedDateTime>, times: Option<u64>) -> Option<Form> {
    let period = Period::from(period);
    (period.mean_length() > 0).then(|| Form::Every { period, start: start.map(Box::new), times })
}

/// Five fields, or six with the seconds first. A zone may follow them, or lead as `CRON_TZ=…`.
fn cron(text: &str) -> Result<Form, String> {
    let mut fields: Vec<_> = text.split_whitespace().collect();
    let zone = match fields.as_slice() {
        [first, ..] if first.contains("TZ=") => fields.remove(0).rsplit('=').next(),
        [_, .., last]
            if time_zone(last).is_some()
                || last.split_once('/').is_some_and(|(_, city)| city.starts_with(char::is_alphabetic)) =>
        {
            fields.pop()
        }
        _ => None,
    };
    let (pattern, zone) = (fields.join(" "), zone.unwrap_or("UTC"));
    time_zone(zone).ok_or_else(|| format!("the time zone `{zone}` is unknown; write one such as Europe/Berlin"))?;
    parse_cron(&pattern).map_err(|error| format!("`{pattern}` is not cron text of 5 or 6 fields: {error}"))?;
    let schedule = Schedule(Form::Cron { pattern: pattern.as_str().into(), zone: zone.into() });
    schedule.first(0).ok_or_else(|| format!("the cron text `{pattern}` matches no day"))?;
    Ok(schedule.0)
}

fn parse_cron(pattern: &str) -> Result<Cron, croner::errors::CronError> {
    // Six fields are Spring's dialect, which Camunda uses: there the day of the month and of the week must both match.
    let is_spring = pattern.split(' ').count() == 6;
    let builder = CronParser::builder().year(Year::Disallowed).sloppy_ranges(true).dom_and_dow(is_spring);
    builder.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern)
}
