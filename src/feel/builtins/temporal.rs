//! Functions that make dates, times and durations, and that ask about the calendar.

use super::{Builtin, Call, builtin};
use crate::feel::{
    Date, DateTime, Number, Time, Value, YearsAndMonths,
    temporal::{NANOS_PER_SECOND, Zone},
};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("date", "from", |call| match call.single(0) {
        Value::Text(_) => parse(call, Date::parse, "2026-03-01").map(Value::Date),
        _ => call.date(0).map(Value::Date),
    }),
    builtin("date", "year, month, day", |call| {
        Date::new(whole(call, 0)?, whole(call, 1)?, whole(call, 2)?).map(Value::Date)
    }),
    builtin("time", "from", |call| match call.single(0) {
        Value::Time(time) => Some(Value::Time(*time)),
        Value::DateTime(moment) => Some(Value::Time(moment.time())),
        Value::Date(_) => Some(Value::Time(Time::midnight(Zone::UTC))),
        _ => parse(call, Time::parse, "10:30:00").map(Value::Time),
    }),
    builtin("time", "hour, minute, second, offset?", time_from_parts),
    builtin("date and time", "from", |call| match call.single(0) {
        Value::DateTime(moment) => Some(Value::DateTime(*moment)),
        Value::Date(date) => Some(Value::DateTime(DateTime::start_of(*date))),
        _ => parse(call, DateTime::parse, "2026-03-01T10:30:00Z").map(Value::DateTime),
    }),
    builtin("date and time", "date, time | date, timezone", |call| match (call.single(0), call.single(1)) {
        (_, Value::Time(time)) => Some(Value::DateTime(DateTime::new(call.date(0)?, *time))),
        (Value::DateTime(moment), Value::Text(name)) => {
            let zone = Zone::named(name).or_else(|| Zone::parse(name).filter(|zone| *zone != Zone::Local));
            moment.in_zone(zone.or_else(|| call.needs("a time zone", call.any(1)))?).map(Value::DateTime)
        }
        _ => None,
    }),
    builtin("duration", "from", |call| match call.single(0) {
        duration @ (Value::DaysAndTime(_) | Value::YearsAndMonths(_)) => Some(duration.clone()),
        _ => parse(call, Value::duration, "P1DT2H"),
    }),
    builtin("years and months duration", "from, to", |call| {
        Some(Value::YearsAndMonths(YearsAndMonths(call.date(0)?.months_until(call.date(1)?))))
    }),
    builtin("now", "", |call| now(call).map(Value::DateTime)),
    builtin("today", "", |call| Some(Value::Date(now(call)?.date))),
    builtin("day of week", "date", |call| Some(Value::text(WEEKDAYS[call.date(0)?.weekday() as usize - 1]))),
    builtin("month of year", "date", |call| Some(Value::text(MONTHS[usize::from(call.date(0)?.month) - 1]))),
    builtin("day of year", "date", |call| Some(call.date(0)?.day_of_year().into())),
    builtin("week of year", "date", |call| Some(call.date(0)?.week_of_year()?.into())),
    builtin("last day of month", "date", |call| Some(Value::Date(call.date(0)?.last_of_month()))),
];

#[inline]
fn parse<T>(call: &mut Call, parse: impl Fn(&str) -> Option<T>, example: &str) -> Option<T> {
    parse(call.text(0)?).or_else(|| call.needs(&format!("text such as \"{example}\""), call.any(0)))
}

fn whole(call: &mut Call, at: usize) -> Option<i64> {
    call.number(at)?.to_i64()
}

fn time_from_parts(call: &mut Call) -> Option<Value> {
    let zone = match call.single(3) {
        Value::Null => Zone::Local,
        Value::DaysAndTime(offset) => Zone::from_offset(offset.0.as_secs())?,
        other => return call.needs("a duration as the offset", other),
    };
    let nanos = call.number(2)?.times(&Number::scaled(NANOS_PER_SECOND, 0))?.truncated()?;
    Time::new(whole(call, 0)?, whole(call, 1)?, nanos, zone).map(Value::Time)
}

fn now(call: &Call) -> Option<DateTime> {
    DateTime::at_instant(i128::from(call.machine.env.now) * 1_000_000, Zone::UTC)
}
